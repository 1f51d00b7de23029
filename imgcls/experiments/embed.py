"""`imgcls embed`: a pretrained network's vectors in an .npz file, for imgcls or any other tool."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from imgcls.config.load import load_config
from imgcls.config.overrides import Overrides
from imgcls.core.errors import ConfigError
from imgcls.core.samples import Samples
from imgcls.data.dataset import SPLITS, TRAIN, Skipped
from imgcls.data.load import groups_of, load_dataset
from imgcls.data.notices import NoLabelsError, refuse_unreadable
from imgcls.data.readers.source import read_source
from imgcls.data.settings import DEFAULT_IMAGE_SIZE, DataSettings
from imgcls.features.embedding import Embedding
from imgcls.features.table import feature_table, fit_features
from imgcls.support.files import whole_file
from imgcls.support.own_files import replacing, require_replaceable

Columns = dict[str, NDArray[Any]]


def embed(data: str | Path, file: str | Path, overrides: Overrides, skip_unreadable: bool) -> dict[str, Any]:
    """Write `features` and `paths`, and `labels`, `groups` and `split` if there are any."""
    path = Path(file).expanduser()
    config = load_config(
        {"data": {"source": data}, "features": ["embedding"], "model": "majority"}, overrides
    )
    others = [key for key in config.document.overridden if key.partition(".")[0] not in ("data", "features")]
    if others or not all(isinstance(feature, Embedding) for feature in config.features):
        raise ConfigError(
            f"--set {min(others, default='features')}: this command takes only settings under data and "
            "features.embedding, such as features.embedding.size."
        )
    if path.suffix.lower() != ".npz":
        raise ConfigError(f"The file to write comes last, and its name must end in .npz, unlike {path}.")
    require_replaceable(path)
    with config.placing_errors():
        skipping = {"skip_unreadable": skip_unreadable or config.data.skip_unreadable}
        samples, columns, skipped = _rows(config.data.model_copy(update=skipping))
        if not samples.are_images:
            raise ConfigError(f"{data} holds vectors already. Give images.")
        features = [feature.resolved(samples.shape) for feature in config.features]
        vectors = feature_table(features, fit_features(features, samples, 0), [samples], keep="vectors").raw()

    arrays: dict[str, Any] = {"features": vectors, **columns}
    with replacing(path), whole_file(path) as partial, partial.open("wb") as opened:
        np.savez(opened, **arrays)
    return {
        "file": str(path),
        "images": len(vectors),
        "width": vectors.shape[1],
        "arrays": list(arrays),
        "features": [feature.model_dump(mode="json") for feature in features],
        "skipped": [list(entry) for entry in skipped],
    }


def _rows(settings: DataSettings) -> tuple[Samples, Columns, Skipped]:
    """Every row in the source's order, or only those that the counts in `settings` choose."""
    if (settings.train, settings.validation, settings.test) == (None, None, None):
        try:
            found = read_source(settings)
        except NoLabelsError:
            return _unlabelled_rows(settings)
        rows, splits, skipped = (
            np.arange(len(found.labels)),
            found.splits,
            found.unreadable + found.unlabelled,
        )
        refuse_unreadable(
            found.unreadable, len(rows), settings.source, settings.skip_unreadable, "--skip-unreadable"
        )
        groups, _ = groups_of(found, settings)
    else:
        dataset = load_dataset(settings)
        parts = [dataset.train, dataset.validation, dataset.test]
        rows, splits = (
            np.concatenate(parts),
            np.arange(len(parts), dtype=np.int8).repeat(list(map(len, parts))),
        )
        found, groups, skipped = dataset.found, dataset.groups[rows], dataset.skipped
    columns = {
        "paths": np.array([found.name_of(row) for row in rows.tolist()]),
        "labels": np.array(found.classes)[found.labels[rows]],
    }
    # Vectors no longer show which images are copies or look-alikes, so the file has to say it.
    if found.given_groups is not None or len(np.unique(groups)) < len(groups):
        columns["groups"] = groups
    if (splits != TRAIN).any():
        columns["split"] = np.array(SPLITS)[splits]
    return found.samples.select(rows), columns, skipped


def _unlabelled_rows(settings: DataSettings) -> tuple[Samples, Columns, Skipped]:
    from imgcls.data.images.survey import first_guess
    from imgcls.data.readers.unlabelled import load_unlabelled

    source, shape = Path(settings.source), (DEFAULT_IMAGE_SIZE, DEFAULT_IMAGE_SIZE, 3)
    decoding = replace(first_guess(settings, full_size=True), range=settings.range)
    samples, names, skipped = load_unlabelled([source], shape, settings.skip_unreadable, decoding, settings)
    within = source if source.is_dir() else source.parent
    paths = (
        Path(name).relative_to(within) if Path(name).is_relative_to(within) else Path(name) for name in names
    )
    return samples, {"paths": np.array([path.as_posix() for path in paths])}, skipped

"""The audit as a manifest: a sheet to correct, which also freezes the split and the groups."""

import os
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import numpy as np

from imgcls.core.errors import ConfigError
from imgcls.data.dataset import SPLITS, TRAIN, Collection, Dataset
from imgcls.data.readers.source import list_files
from imgcls.data.settings import DataSettings
from imgcls.data.splits import group_keys
from imgcls.experiments.audit.findings import Audit
from imgcls.support.own_files import replacing, require_replaceable
from imgcls.support.tables import Table

_COLUMNS = ("path", "label", "split", "group", "suggested_label", "problem")


def require_writable(path: Path) -> None:
    if path.suffix.lower() != ".csv":
        raise ConfigError(f"--manifest needs a name that ends in .csv, unlike {path}.")
    require_replaceable(path)


def require_files(found: Collection, source: str) -> None:
    if found.samples.files is None or not all(isinstance(file, str) for file in found.samples.files):
        raise ConfigError(f"--manifest lists image files, and {source} has none. Leave it out.")


def write_manifest(path: Path, audit: Audit, dataset: Dataset, settings: DataSettings) -> None:
    """Suspects come first. A file that cannot be used has no label, so that reading the sheet skips it."""
    found, listing = audit.found, list_files(Path(settings.source).expanduser().absolute(), settings)
    root, home = Path(listing.folder).resolve(), path.parent.resolve()

    def relative(name: str) -> str:
        file = os.path.join(root, name)  # noqa: PTH118
        with suppress(ValueError):  # no path leads to another drive
            file = os.path.relpath(file, home)
        return file.replace(os.sep, "/")

    # What the source holds out stays as it says, even a validation split that serves for testing.
    splits = found.splits.copy()
    for split, rows in enumerate(dataset.splits.values()):
        splits[rows[found.splits[rows] == TRAIN]] = split
    given = dict(zip(listing.names, listing.groups or (), strict=False))
    groups = _group_names(dataset)
    kinds: dict[int, dict[str, None]] = defaultdict(dict)
    for problem in audit.problems:
        for row in problem.rows:
            kinds[row][problem.kind] = None
    suggested = {p.rows[0]: found.classes[p.suggested] for p in audit.problems if p.suggested is not None}

    lines = [
        [
            relative(name := found.name_of(row)),
            found.classes[found.labels[row]],
            SPLITS[splits[row]],
            given.get(name) or groups[row],
            suggested.get(row, ""),
            "; ".join(kinds.get(row, ())),
        ]
        for row in dict.fromkeys([*suggested, *range(len(splits))])
    ]
    listed = dict(zip(listing.names, zip(listing.labels, listing.splits, strict=True), strict=True))
    for problem in audit.problems:
        if name := problem.left_out or "":
            label, held = listed.get(name, ("", None))
            side = "" if held is None else SPLITS[held]
            lines.append([relative(name), "", side, given.get(name, ""), label, problem.kind])
    with replacing(path):
        Table(_COLUMNS, lines).write_csv(path)


def _group_names(dataset: Dataset) -> list[str]:
    """By content, so that they never clash between sheets.

    Look-alikes that the source itself has put in two splits get none. A name would declare them one object,
    and the held-out ones would no longer be scored; without one, they are found to be alike again.
    """
    groups, splits = dataset.groups, dataset.found.splits
    divided = np.bincount(groups, splits != splits[groups]) > 0
    only_alike = np.bincount(groups, dataset.copies != dataset.copies[groups]) > 0
    keys, nameless = group_keys(dataset.found, groups).tolist(), (divided & only_alike)[groups].tolist()
    return ["" if skipped else f"g{key:016x}" for key, skipped in zip(keys, nameless, strict=True)]

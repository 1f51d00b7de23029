"""`imgcls export`: a run as one ONNX file, from the raw picture to calibrated probabilities."""

import shlex
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np
import onnx
from numpy.typing import NDArray

from imgcls.core.errors import ConfigError, ImgclsError
from imgcls.data.dataset import Dataset
from imgcls.data.images.pictures import picture_of
from imgcls.data.readers.unlabelled import samples_from_arrays
from imgcls.evaluation.calibration import Calibration
from imgcls.experiments.all_rows import calibrated_on_folds
from imgcls.experiments.export.assembly import assemble, decoding_of, obstacle
from imgcls.experiments.run_data import run_data
from imgcls.features.embedding.runtime import open_session
from imgcls.pipeline import Pipeline
from imgcls.rundir import Baseline, Run, find_run
from imgcls.support.files import whole_file
from imgcls.support.own_files import replacing, require_replaceable
from imgcls.support.progress import say

_LARGEST_FILE = 2**31 - 2**20  # of any Protocol Buffers message
_CHECKED_IMAGES = 32
_TOLERANCE = 0.01
_ALLOWED_SHARE = 0.25  # a grey level of rounding can swap two neighbours, while a fault spoils most answers


class _Check(NamedTuple):
    images: int
    same_label: int
    largest_difference: float
    """Between two probabilities."""


def export(run: str | Path, file: str | Path) -> dict[str, Any]:
    """Write `file`, once it has been seen to give the run's own answers."""
    if (path := Path(file).expanduser()).suffix.lower() != ".onnx":
        raise ConfigError(f"The file to write comes last, and its name must end in .onnx, unlike {path}.")
    require_replaceable(path)
    saved = find_run(run)
    pipeline = Pipeline.load(saved)
    if reason := obstacle(pipeline):
        raise ImgclsError(f"{saved.path} cannot be exported: {reason}. {_alternative(saved, path)}")
    _require_room(saved, sum(np.asarray(array).nbytes for array in pipeline.fitted.arrays.values()))
    dataset = _own_data(saved, pipeline)
    if dataset and not pipeline.calibration:
        pipeline = calibrated_on_folds(pipeline, dataset)

    model = assemble(pipeline, cast(Calibration, pipeline.calibration))
    _require_room(saved, sum(tensor.ByteSize() for tensor in model.graph.initializer))
    with replacing(path), whole_file(path) as partial:
        partial.write_bytes(model.SerializeToString())
        onnx.checker.check_model(partial, full_check=True)
        check = _compare(partial, pipeline, dataset)
    return {
        "run": str(saved.path),
        "file": str(path),
        "bytes": path.stat().st_size,
        "classes": list(pipeline.classes),
        "decoding": decoding_of(pipeline),
        "check": check._asdict() | {"own_images": dataset is not None},
    }


def _alternative(run: Run, path: Path) -> str:
    baseline = Baseline.holding(run)
    for other in baseline.runs() if baseline else []:
        if other.record.model != "majority" and not obstacle(Pipeline.load(other, checked=False)):
            command = shlex.join(["imgcls", "export", str(other.path), str(path)])
            return f"The best run of its baseline that can be exported is {other.path.name}: {command}"
    return "Train on images with `features: [embedding]` or `features: [pixels]`, and export that run."


def _require_room(run: Run, size: int) -> None:
    if size > _LARGEST_FILE:
        raise ImgclsError(
            f"{run.path} needs {size / 1e9:.1f} GB, and an ONNX file holds 2.1 GB. "
            "Train on fewer rows or narrower features, or use a linear model."
        )


def _own_data(run: Run, pipeline: Pipeline) -> Dataset | None:
    """None if it is gone, and the run can do without it."""
    try:
        dataset = run_data(run, pipeline.decoding).dataset
        if np.unique(dataset.labels[dataset.train]).size != len(pipeline.classes):
            raise ImgclsError(f"The training images of {run.path} are gone or changed. Put them back.")
    except ImgclsError as failure:
        if not pipeline.calibration:
            raise ImgclsError(
                f"The probabilities must first be calibrated on the run's data. {failure}"
            ) from None
        say("The run's images cannot be read, so the file is checked on made-up pictures.")
        return None
    return dataset


def _compare(file: Path, pipeline: Pipeline, dataset: Dataset | None) -> _Check:
    session, differences, same = open_session(file), [], 0
    as_files = replace(pipeline.decoding, full_size=True)
    for picture in _own_pictures(dataset) if dataset else _made_up_pictures():
        (found,) = session.run(None, {"image": picture})
        prediction = pipeline.predict(samples_from_arrays([picture], pipeline.shape, as_files))
        differences.append(float(np.abs(found - pipeline.probabilities(prediction.scores)).max()))
        same += int(found.argmax() == prediction.labels[0])
    count = len(differences)
    wrong = count - min(same, sum(difference <= _TOLERANCE for difference in differences))
    if wrong > _ALLOWED_SHARE * count:
        raise ImgclsError(
            f"The exported model differs from the run on {wrong} of {count} images, so no file was written. "
            "This is a fault in imgcls: please report it."
        )
    return _Check(count, same, max(differences))


def _own_pictures(dataset: Dataset) -> Iterator[NDArray[np.uint8]]:
    """Unseen rows first: on its training rows, a k-NN never needs a second neighbour."""
    rng = np.random.default_rng(0)
    rows = np.concatenate(
        [rng.permutation(part) for part in (dataset.test, dataset.validation, dataset.train)]
    )
    samples = dataset.samples.select(rows[:_CHECKED_IMAGES])
    return (np.asarray(picture_of(samples, position)) for position in range(len(samples)))


def _made_up_pictures() -> Iterator[NDArray[np.uint8]]:
    rng = np.random.default_rng(0)
    for down, across in rng.integers(1, 50, (_CHECKED_IMAGES, 2)):
        yield rng.integers(256, size=(7, 7, 3), dtype=np.uint8).repeat(down, axis=0).repeat(across, axis=1)

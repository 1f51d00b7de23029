"""Scoring a fitted pipeline's answers on labelled rows."""

from datetime import UTC, datetime
from typing import Any

import numpy as np
from numpy.typing import NDArray

from imgcls.data.dataset import Dataset
from imgcls.evaluation.answers import Answers
from imgcls.evaluation.metrics import Metric
from imgcls.evaluation.scores import Evaluation, Split
from imgcls.models.base import Prediction
from imgcls.pipeline import Pipeline
from imgcls.support.cache import content_key

_NEIGHBOURS_KEPT = 10


def evaluation_of(
    pipeline: Pipeline,
    prediction: Prediction,
    dataset: Dataset,
    rows: NDArray[np.intp],
    *,
    metric: Metric,
    source: str,
    split: Split,
    seconds: float,
    overlap: tuple[NDArray[np.bool_], NDArray[np.bool_]],
) -> Evaluation:
    """Labels are matched by name. A class that the model never saw follows its own, and is always wrong.

    `overlap` marks the rows that repeat training rows, and those that look like them.
    """
    present, positions = np.unique(dataset.labels[rows], return_inverse=True)
    names = [dataset.classes[label] for label in present]
    numbers = {name: number for number, name in enumerate(dict.fromkeys([*pipeline.classes, *names]))}
    answers = Answers(
        rows=rows,
        ids=dataset.samples.ids[rows],
        originals=dataset.samples.select(rows).source_ids,
        truth=np.array([numbers[name] for name in names])[positions],
        predicted=prediction.labels,
        score=prediction.scores[np.arange(len(rows)), prediction.labels],
        groups=dataset.groups[rows],
        repeated=overlap[0],
        lookalike=overlap[1],
        neighbours=None if prediction.neighbours is None else prediction.neighbours[:, :_NEIGHBOURS_KEPT],
        distances=None if prediction.distances is None else prediction.distances[:, :_NEIGHBOURS_KEPT],
    )
    if (probabilities := pipeline.probabilities(prediction.scores)) is not None:
        answers = answers.with_probabilities(probabilities)
    return Evaluation(
        answers,
        classes=list(numbers),
        unknown_classes=list(numbers)[len(pipeline.classes) :],
        metric=metric,
        source=source,
        split=split,
        fingerprint=_fingerprint(answers.originals, names, positions),
        skipped=dataset.skipped,
        seconds=seconds,
        time=datetime.now(UTC),
    )


def _fingerprint(ids: NDArray[Any], names: list[str], positions: NDArray[Any]) -> str:
    """Equal for the same images under the same class names, in whatever order they come."""
    labels = np.argsort(np.argsort(names))[positions]
    order = np.lexsort((labels, ids))
    return content_key(ids[order], labels[order].astype(np.int64), *sorted(names))

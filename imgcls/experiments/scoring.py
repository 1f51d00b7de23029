"""Scoring a fitted pipeline on labelled rows."""

from datetime import UTC, datetime
from typing import Any

import numpy as np
from numpy.typing import NDArray

from imgcls.data.dataset import Dataset
from imgcls.evaluation import metrics
from imgcls.experiments.result_tables import class_table, confusion_table
from imgcls.pipeline import Pipeline
from imgcls.rundir import Evaluation, Run
from imgcls.support.cache import content_key
from imgcls.support.stopwatch import Stopwatch
from imgcls.support.tables import Table

_NEIGHBOURS_KEPT = 10


def score(
    pipeline: Pipeline, dataset: Dataset, rows: NDArray[np.intp], source: str, split: str
) -> Evaluation:
    """Labels are matched by name. A class that the model never saw follows its own, and is always wrong."""
    samples, stopwatch = dataset.samples.select(rows), Stopwatch()
    with stopwatch.stage("predict"):
        prediction = pipeline.predict(samples)

    present, positions = np.unique(dataset.labels[rows], return_inverse=True)
    names = [dataset.classes[label] for label in present]
    numbers = {name: number for number, name in enumerate(dict.fromkeys([*pipeline.classes, *names]))}
    classes = list(numbers)
    truth = np.array([numbers[name] for name in names])[positions]
    right = prediction.labels == truth
    ids = dataset.samples.ids[rows]
    # Through groups, so that a training image saved in another format, or its patient, counts too.
    trained_groups = dataset.groups[np.isin(dataset.samples.ids, pipeline.training_ids)]
    repeated = np.isin(dataset.groups[rows], trained_groups)
    confusion = metrics.confusion_matrix(truth, prediction.labels, len(classes))
    per_class = metrics.class_scores(confusion, classes)

    summary = metrics.accuracy_summary(right) | {
        "balanced_accuracy": metrics.balanced_accuracy(per_class),
        "repeats": int(repeated.sum()),
        "without_repeats": metrics.accuracy_summary(right[~repeated])
        if 0 < repeated.sum() < len(rows)
        else None,
        "unknown_classes": classes[len(pipeline.classes) :],
        "classes": classes,
        "per_class": per_class,
        "confusion": confusion.tolist(),
        "source": source,
        "split": split,
        "fingerprint": _fingerprint(samples.source_ids, names, positions),
        "skipped": [list(entry) for entry in dataset.skipped],
        "seconds": stopwatch.seconds["predict"],
        "time": datetime.now(UTC).isoformat(),
    }
    arrays = {
        "ids": ids,
        "originals": samples.source_ids,
        "truth": truth,
        "predicted": prediction.labels,
        "score": prediction.scores[np.arange(len(rows)), prediction.labels],
        "repeated": repeated,
        "rows": rows,
    }
    if prediction.neighbours is not None and prediction.distances is not None:
        arrays["neighbours"] = prediction.neighbours[:, :_NEIGHBOURS_KEPT]
        arrays["distances"] = prediction.distances[:, :_NEIGHBOURS_KEPT]
    return Evaluation(summary, arrays)


def save_evaluation(run: Run, name: str, evaluation: Evaluation, dataset: Dataset) -> None:
    summary = evaluation.summary
    classes = summary["classes"]
    columns = (evaluation.arrays[key].tolist() for key in ("rows", "truth", "predicted", "score", "repeated"))
    predictions = Table(
        ["path", "label", "predicted", "score", "correct", "repeats_training_image"],
        [
            (dataset.name_of(row), classes[truth], classes[predicted], score, truth == predicted, repeated)
            for row, truth, predicted, score, repeated in zip(*columns, strict=True)
        ],
    )
    tables = {"per_class": class_table(summary), "confusion": confusion_table(summary)}
    run.save_evaluation(name, evaluation, tables, predictions)


def _fingerprint(ids: NDArray[Any], names: list[str], positions: NDArray[Any]) -> str:
    """Equal for the same images under the same class names, in whatever order they come."""
    labels = np.argsort(np.argsort(names))[positions]
    order = np.lexsort((labels, ids))
    return content_key(ids[order], labels[order].astype(np.int64), *sorted(names))

"""Scores of predicted labels against true ones."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

Metric = Literal["accuracy", "balanced_accuracy", "macro_f1"]

METRIC_NAMES: dict[Metric, str] = {
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced accuracy",
    "macro_f1": "macro F1",
}


def is_imbalanced(labels: NDArray[np.int64]) -> bool:
    """Whether the largest class has over twice the rows of the smallest that occurs."""
    counts = np.bincount(labels)
    return bool(counts.max() > 2 * counts[counts > 0].min())


def balanced_weights(labels: NDArray[np.int64]) -> NDArray[np.float64]:
    """A weight for each row, with a mean of 1, under which every class that occurs counts alike."""
    counts = np.bincount(labels)
    return np.asarray(len(labels) / (np.count_nonzero(counts) * counts[labels]))


@dataclass(frozen=True)
class ClassCounts:
    """For each class, or for each fold and class: its right answers, its rows, and the answers naming it."""

    correct: NDArray[np.int64]
    total: NDArray[np.int64]
    predicted: NDArray[np.int64]

    @classmethod
    def of(cls, truth: NDArray[Any], predicted: NDArray[Any], class_count: int) -> "ClassCounts":
        columns = (truth[truth == predicted], truth, predicted)
        return cls(*(np.bincount(column, minlength=class_count) for column in columns))

    @classmethod
    def stacked(cls, folds: list["ClassCounts"]) -> "ClassCounts":
        return cls(*map(np.stack, zip(*(vars(fold).values() for fold in folds), strict=True)))

    def score(self, metric: Metric) -> float:
        """Over several folds, the mean. A class's own score is first averaged over the folds that hold it."""
        if metric == "accuracy":
            return float(np.mean(self.correct.sum(axis=-1) / self.total.sum(axis=-1)))
        rows = np.atleast_2d(
            self.total if metric == "balanced_accuracy" else (self.total + self.predicted) / 2
        )
        sums = np.divide(self.correct, rows, out=np.zeros(rows.shape), where=rows > 0).sum(axis=0)
        folds = np.count_nonzero(rows, axis=0)
        return float(np.mean(sums[folds > 0] / folds[folds > 0]))


def confusion_matrix(truth: NDArray[Any], predicted: NDArray[Any], class_count: int) -> NDArray[Any]:
    """Counts, with a row for each true class and a column for each predicted one."""
    return np.bincount(truth * class_count + predicted, minlength=class_count**2).reshape(class_count, -1)


def confused_pairs(truth: NDArray[Any], predicted: NDArray[Any]) -> NDArray[np.int64]:
    """Each kind of mistake as (true class, answer, count), the commonest first."""
    pairs, counts = np.unique(np.stack([truth, predicted], 1)[truth != predicted], axis=0, return_counts=True)
    return np.column_stack([pairs, counts])[np.argsort(-counts, kind="stable")]

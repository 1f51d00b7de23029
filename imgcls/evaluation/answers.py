"""A model's answers on labelled rows. Every score, threshold and suspect label is worked out from these."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from imgcls.evaluation.metrics import ClassCounts, Metric, balanced_weights
from imgcls.evaluation.significance import Interval, lead_interval
from imgcls.kernels.selection import top_classes

MANY_CLASSES = 256
"""Past this, nothing is kept for every pair of classes, or for every image and class."""
_LIKELIEST_KEPT = 10


@dataclass(frozen=True)
class HeldOut:
    """Answers on training or validation rows by models that were not fitted on them."""

    rows: NDArray[np.intp]
    """The rows of the data set."""
    truth: NDArray[np.int64]
    """Positions in the model's classes, as `predicted` are; −1 for a class with no training rows."""
    predicted: NDArray[np.int64]
    scores: NDArray[np.floating[Any]]
    """Rows × classes."""
    groups: NDArray[np.int64]
    folds: NDArray[np.int64]

    @property
    def right(self) -> NDArray[np.bool_]:
        return np.asarray(self.truth == self.predicted)

    def score(self, metric: Metric) -> float:
        """The mean over the folds, as a sweep reports it."""
        classes = self.scores.shape[1] + 1
        folds = (self.folds == fold for fold in np.unique(self.folds))
        counts = [ClassCounts.of(self.truth[rows] % classes, self.predicted[rows], classes) for rows in folds]
        return ClassCounts.stacked(counts).score(metric)

    def lead_over(self, other: "HeldOut", metric: Metric) -> Interval:
        """The 95% interval of the lead on the rows that both hold out."""
        _, ours, theirs = np.intersect1d(self.rows, other.rows, return_indices=True)
        weights = None if metric == "accuracy" else balanced_weights(self.truth[ours] + 1)
        return lead_interval(self.right[ours], other.right[theirs], self.groups[ours], weights)


@dataclass(frozen=True)
class Answers:
    """A finished model's answers. Every array has an entry for each image; docs/runs.md lays them out."""

    rows: NDArray[np.intp]
    ids: NDArray[np.uint64]
    originals: NDArray[np.uint64]
    truth: NDArray[np.int64]
    predicted: NDArray[np.int64]
    score: NDArray[np.floating[Any]]
    groups: NDArray[np.int64]
    repeated: NDArray[np.bool_]
    """Whether the image is a copy of a training image, or shares a named group with one."""
    lookalike: NDArray[np.bool_]
    """Whether it only looks like a training image."""
    probability: NDArray[np.float32] | None = None
    """The calibrated probability of the answer."""
    probabilities: NDArray[np.float32] | None = None
    """Of every class; or, past `MANY_CLASSES`, of the classes in `likeliest`."""
    likeliest: NDArray[np.int32] | None = None
    neighbours: NDArray[np.int64] | None = None
    distances: NDArray[np.float64] | None = None

    @property
    def right(self) -> NDArray[np.bool_]:
        return np.asarray(self.truth == self.predicted)

    def select(self, chosen: NDArray[Any]) -> "Answers":
        return Answers(**{name: column[chosen] for name, column in self.arrays().items()})

    def arrays(self) -> dict[str, NDArray[Any]]:
        return {name: column for name, column in vars(self).items() if column is not None}

    def with_probabilities(self, probabilities: NDArray[np.float32]) -> "Answers":
        probability, likeliest = probabilities[np.arange(len(self.rows)), self.predicted], None
        if probabilities.shape[1] > MANY_CLASSES:
            likeliest = top_classes(probabilities, _LIKELIEST_KEPT)
            probabilities = np.take_along_axis(probabilities, likeliest, axis=1)
        return replace(self, probability=probability, probabilities=probabilities, likeliest=likeliest)

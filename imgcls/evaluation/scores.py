"""What a model's answers on some labelled images come to."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from imgcls.data.dataset import Skipped
from imgcls.evaluation.answers import MANY_CLASSES, Answers
from imgcls.evaluation.calibration import calibration_error
from imgcls.evaluation.metrics import ClassCounts, Metric, balanced_weights, confusion_matrix
from imgcls.evaluation.significance import Interval, grouped_interval

Split = Literal["validation", "test", "other"]


@dataclass(frozen=True)
class Estimate:
    """A score with its 95% interval, beside what always answering with the commonest class would get."""

    metric: Literal["accuracy", "balanced_accuracy"]
    value: float
    interval: Interval
    majority: float

    @classmethod
    def of(
        cls, metric: Metric, truth: NDArray[np.int64], right: NDArray[np.bool_], groups: NDArray[np.int64]
    ) -> "Estimate":
        """Macro F1 has no interval of its own, so balanced accuracy stands in for it."""
        labels = np.unique(truth, return_inverse=True)[1]
        weights = None if metric == "accuracy" else balanced_weights(labels)
        return cls(
            "accuracy" if metric == "accuracy" else "balanced_accuracy",
            float(np.average(right, weights=weights)),
            grouped_interval(right, groups, weights),
            float(np.bincount(labels).max() / len(labels) if weights is None else 1 / (labels.max() + 1)),
        )

    @property
    def beats_majority(self) -> bool | None:
        """Whether the whole interval lies above that. None if the images are all of one class."""
        return None if self.majority == 1 else self.interval[0] > self.majority


@dataclass(frozen=True)
class ClassScore:
    """None where there is nothing to divide by."""

    name: str
    correct: int
    total: int
    recall: float | None
    precision: float | None
    f1: float | None

    def as_dict(self) -> dict[str, Any]:
        return {"class" if key == "name" else key: value for key, value in vars(self).items()}


@dataclass(frozen=True)
class Scores:
    answers: Answers
    classes: Sequence[str]
    metric: Metric
    """The one that the run chose by, and that leads."""

    @property
    def correct(self) -> int:
        return int(self.answers.right.sum())

    @property
    def total(self) -> int:
        return len(self.answers.rows)

    @property
    def groups(self) -> int:
        return len(np.unique(self.answers.groups))

    @cached_property
    def accuracy(self) -> Estimate:
        return Estimate.of("accuracy", self.answers.truth, self.answers.right, self.answers.groups)

    @cached_property
    def balanced_accuracy(self) -> Estimate:
        return Estimate.of("balanced_accuracy", self.answers.truth, self.answers.right, self.answers.groups)

    @property
    def leading(self) -> Estimate:
        return self.accuracy if self.metric == "accuracy" else self.balanced_accuracy

    @property
    def macro_f1(self) -> float:
        return self._counts.score("macro_f1")

    @property
    def calibration_error(self) -> float | None:
        probability = self.answers.probability
        return None if probability is None else calibration_error(probability, self.answers.right)

    @cached_property
    def per_class(self) -> list[ClassScore]:
        columns = (column.tolist() for column in vars(self._counts).values())
        return [
            ClassScore(
                name,
                correct,
                total,
                recall=correct / total if total else None,
                precision=correct / predicted if predicted else None,
                f1=2 * correct / (total + predicted) if total + predicted else None,
            )
            for name, correct, total, predicted in zip(self.classes, *columns, strict=True)
        ]

    @property
    def weakest_first(self) -> list[ClassScore]:
        """The classes that occur, by recall."""
        return sorted((row for row in self.per_class if row.total), key=lambda row: (row.recall, -row.total))

    @property
    def untested_classes(self) -> list[str]:
        return [row.name for row in self.per_class if not row.total]

    @property
    def confusion(self) -> NDArray[np.int64] | None:
        if len(self.classes) > MANY_CLASSES:
            return None
        return confusion_matrix(self.answers.truth, self.answers.predicted, len(self.classes))

    @cached_property
    def _counts(self) -> ClassCounts:
        return ClassCounts.of(self.answers.truth, self.answers.predicted, len(self.classes))

    def brief(self) -> dict[str, Any]:
        return {
            "correct": self.correct,
            "total": self.total,
            "groups": self.groups,
            "accuracy": self.accuracy.value,
            "interval": list(self.accuracy.interval),
            "balanced_accuracy": self.balanced_accuracy.value,
            "balanced_interval": list(self.balanced_accuracy.interval),
            "macro_f1": self.macro_f1,
            "calibration_error": self.calibration_error,
        }


@dataclass(frozen=True)
class Evaluation:
    """One scoring of a run's model."""

    answers: Answers
    classes: Sequence[str]
    """The model's classes, and then `unknown_classes`."""
    unknown_classes: Sequence[str]
    """Classes that the model never saw. Their images count as wrong."""
    metric: Metric
    source: str
    split: Split
    fingerprint: str
    """Equal for the same images under the same class names."""
    skipped: Skipped
    seconds: float
    time: datetime

    @cached_property
    def all_rows(self) -> Scores:
        return Scores(self.answers, self.classes, self.metric)

    @property
    def repeats(self) -> int:
        return int(self.answers.repeated.sum())

    @property
    def lookalikes(self) -> int:
        return int(self.answers.lookalike.sum())

    @cached_property
    def without_repeats(self) -> Scores | None:
        """None if that leaves out no image, or every image."""
        return self._without(self.answers.repeated)

    @cached_property
    def without_lookalikes(self) -> Scores | None:
        return self._without(self.answers.repeated | self.answers.lookalike) if self.lookalikes else None

    @property
    def headline(self) -> Scores:
        """The scores that say most about new images."""
        return self.without_repeats or self.all_rows

    @property
    def only_repeats(self) -> bool:
        return bool(self.answers.repeated.all())

    @property
    def beats_majority(self) -> bool | None:
        """None where these images cannot tell."""
        return None if self.only_repeats else self.headline.leading.beats_majority

    def _without(self, left_out: NDArray[np.bool_]) -> Scores | None:
        if left_out.all() or not left_out.any():
            return None
        return Scores(self.answers.select(~left_out), self.classes, self.metric)

    def as_dict(self) -> dict[str, Any]:
        confusion = self.all_rows.confusion
        return self.all_rows.brief() | {
            "metric": self.metric,
            "beats_majority": self.beats_majority,
            "repeats": self.repeats,
            "without_repeats": self.without_repeats and self.without_repeats.brief(),
            "lookalikes": self.lookalikes,
            "without_lookalikes": self.without_lookalikes and self.without_lookalikes.brief(),
            "unknown_classes": list(self.unknown_classes),
            "untested_classes": self.headline.untested_classes,
            "classes": list(self.classes),
            "per_class": [row.as_dict() for row in self.all_rows.per_class],
            "confusion": None if confusion is None else confusion.tolist(),
            "source": self.source,
            "split": self.split,
            "fingerprint": self.fingerprint,
            "skipped": [list(entry) for entry in self.skipped],
            "seconds": self.seconds,
            "time": self.time.isoformat(),
        }

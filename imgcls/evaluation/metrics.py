"""Scores, their intervals, and the paired test."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

_Z_95 = 1.959963984540054


def wilson_interval(correct: int, total: int) -> tuple[float, float]:
    """The 95% Wilson score interval of `correct / total`."""
    centre = correct + _Z_95**2 / 2
    reach = _Z_95 * math.sqrt(correct * (total - correct) / total + _Z_95**2 / 4)
    low, high = (centre - reach) / (total + _Z_95**2), (centre + reach) / (total + _Z_95**2)
    return 0.0 if correct == 0 else low, 1.0 if correct == total else high


def accuracy_summary(right: NDArray[np.bool_]) -> dict[str, Any]:
    correct, total = int(right.sum()), len(right)
    interval = list(wilson_interval(correct, total))
    return {"correct": correct, "total": total, "accuracy": correct / total, "interval": interval}


def confusion_matrix(truth: NDArray[Any], predicted: NDArray[Any], class_count: int) -> NDArray[Any]:
    """Counts, with a row for each true class and a column for each predicted one."""
    return np.bincount(truth * class_count + predicted, minlength=class_count**2).reshape(class_count, -1)


def class_scores(confusion: NDArray[Any], classes: Sequence[str]) -> list[dict[str, Any]]:
    """Recall, precision and F1 of each class; None where there is nothing to divide by."""
    counts = (confusion.diagonal(), confusion.sum(axis=1), confusion.sum(axis=0))
    return [
        {
            "class": name,
            "correct": correct,
            "total": total,
            "recall": correct / total if total else None,
            "precision": correct / predicted if predicted else None,
            "f1": 2 * correct / (total + predicted) if total + predicted else None,
        }
        for name, correct, total, predicted in zip(classes, *(c.tolist() for c in counts), strict=True)
    ]


def balanced_accuracy(scores: Sequence[dict[str, Any]]) -> float:
    """The mean recall of the classes that occur."""
    return float(np.mean([row["recall"] for row in scores if row["total"]]))


def mcnemar(first_right: NDArray[np.bool_], second_right: NDArray[np.bool_]) -> tuple[int, int, float]:
    """The images that only the first got right, those that only the second did, and the exact two-sided p."""
    from scipy.special import bdtr

    first, second = int((first_right & ~second_right).sum()), int((second_right & ~first_right).sum())
    return first, second, min(1.0, 2 * float(bdtr(min(first, second), first + second, 0.5)))

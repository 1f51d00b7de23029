"""Losses for full passes. Each sees only scores, classes × rows, for one span of the rows at a time."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

_LOWEST_EXPONENT = -30.0  # smaller probabilities change no gradient, and would lead to slow denormal numbers


def probabilities(scores: NDArray[Any]) -> NDArray[Any]:
    """The softmax of each row of rows × classes scores."""
    powers = np.exp(scores - scores.max(axis=1, keepdims=True))
    return np.asarray(powers / powers.sum(axis=1, keepdims=True))


class Loss(ABC):
    quadratic: ClassVar[bool] = False

    def __init__(self, labels: NDArray[np.int64], classes: int) -> None:
        self.labels, self.classes = labels, classes

    @abstractmethod
    def curvature(self) -> float:
        """A first guess at the second derivative with respect to a score."""

    @abstractmethod
    def __call__(self, scores: NDArray[Any], span: slice) -> tuple[NDArray[Any], float, float, float]:
        """The slopes, which may overwrite `scores`; and three sums over the rows.

        These are the smooth function that has those slopes, the loss itself, and the part of the duality gap
        that is due to their difference.
        """

    def tighten(self) -> None:  # noqa: B027
        """Bring the smooth function closer to the loss, around the scores last seen."""

    def true_class(self, span: slice) -> tuple[NDArray[np.int64], NDArray[np.intp]]:
        """The index of each row's own score."""
        return self.labels[span], np.arange(span.stop - span.start)


class CrossEntropy(Loss):
    """log Σⱼ exp(sⱼ) − s_y."""

    def curvature(self) -> float:
        return 1 / self.classes

    def __call__(self, scores: NDArray[Any], span: slice) -> tuple[NDArray[Any], float, float, float]:
        true = self.true_class(span)
        scores -= scores.max(axis=0)
        own = scores[true]
        slopes = np.exp(np.maximum(scores, _LOWEST_EXPONENT, out=scores), out=scores)
        sums = slopes.sum(axis=0, dtype=np.float64)
        loss = float(np.sum(np.log(sums) - own))
        slopes /= sums.astype(slopes.dtype)
        slopes[true] -= 1
        return slopes, loss, loss, 0.0


class Squared(Loss):
    """Σⱼ (sⱼ − tⱼ)², where t is +1 for the true class and −1 for the others."""

    quadratic = True

    def curvature(self) -> float:
        return 2.0

    def __call__(self, scores: NDArray[Any], span: slice) -> tuple[NDArray[Any], float, float, float]:
        scores += 1
        scores[self.true_class(span)] -= 2
        loss = float(np.square(scores).sum(dtype=np.float64))
        return 2 * scores, loss, loss, 0.0


class Hinge(Loss):
    """Σ max(0, z) over the wrong classes j, with z = sⱼ − s_y + delta, by the method of multipliers.

    max(0, z) is the largest α·z for α in [0, 1]. Subtracting ½·softness·(α − anchor)² makes it smooth. Moving
    each anchor to its α after each solve leads to the minimum of the hinge itself, at any softness.
    """

    def __init__(self, labels: NDArray[np.int64], classes: int, delta: float) -> None:
        super().__init__(labels, classes)
        self.delta, self.softness = delta, delta / 2
        self.anchors = np.zeros((classes, len(labels)), np.float32)
        self._latest = self.anchors.copy()

    def curvature(self) -> float:
        return 1 / self.softness

    def __call__(self, scores: NDArray[Any], span: slice) -> tuple[NDArray[Any], float, float, float]:
        true = self.true_class(span)
        margins = scores
        margins -= scores[true] - self.delta
        margins[true] = 0
        anchors = self.anchors[:, span]
        alphas = margins * (1 / self.softness)
        alphas += anchors
        self._latest[:, span] = np.clip(alphas, 0, 1, out=alphas)
        slopes = alphas - anchors
        bound = _inner(alphas, margins)
        smooth = bound - self.softness / 2 * _inner(slopes, slopes)
        loss = float(np.maximum(margins, 0, out=margins).sum(axis=0).sum(dtype=np.float64))
        np.copyto(slopes, alphas)
        slopes[true] = -alphas.sum(axis=0)
        return slopes, smooth, loss, loss - bound

    def tighten(self) -> None:
        np.copyto(self.anchors, self._latest)
        self.softness = max(0.7 * self.softness, 0.03 * self.delta)


def _inner(a: NDArray[Any], b: NDArray[Any]) -> float:
    return float(np.einsum("ij,ij->j", a, b).sum(dtype=np.float64))

"""Losses for full passes. Each sees only scores, classes × rows, for one span of the rows at a time."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from imgcls.models.base import TrainingSet

_LOWEST_EXPONENT = -30.0  # smaller probabilities change no gradient, and would lead to slow denormal numbers


def probabilities(scores: NDArray[Any]) -> NDArray[Any]:
    """The softmax of each row of rows × classes scores."""
    powers = np.exp(scores - scores.max(axis=1, keepdims=True))
    return np.asarray(powers / powers.sum(axis=1, keepdims=True))


class Loss(ABC):
    quadratic: ClassVar[bool] = False

    def __init__(self, training: TrainingSet) -> None:
        self.labels, self.classes = training.labels, training.class_count
        self._weights = None if training.weights is None else training.weights.astype(np.float32)

    @abstractmethod
    def curvature(self) -> float:
        """A first guess at the second derivative with respect to a score."""

    @abstractmethod
    def __call__(self, scores: NDArray[Any], span: slice) -> tuple[NDArray[Any], float, float, float]:
        """The gradients of the scores, which they may overwrite; and three weighted sums over the rows.

        These are the smooth function that has those gradients, the loss itself, and the part of the duality
        gap that is due to their difference.
        """

    def tighten(self) -> None:  # noqa: B027
        """Bring the smooth function closer to the loss, around the scores last seen."""

    def true_class(self, span: slice) -> tuple[NDArray[np.int64], NDArray[np.intp]]:
        """The index of each row's own score."""
        return self.labels[span], np.arange(span.stop - span.start)

    def weighted(self, values: NDArray[Any], span: slice) -> NDArray[Any]:
        """`values`, whose last axis runs over the rows, multiplied in place by the rows' weights."""
        return values if self._weights is None else np.multiply(values, self._weights[span], out=values)

    def total(self, values: NDArray[Any], span: slice) -> float:
        return float(self.weighted(values, span).sum(dtype=np.float64))


class CrossEntropy(Loss):
    """log Σⱼ exp(sⱼ) − s_y."""

    def curvature(self) -> float:
        return 1 / self.classes

    def __call__(self, scores: NDArray[Any], span: slice) -> tuple[NDArray[Any], float, float, float]:
        true = self.true_class(span)
        scores -= scores.max(axis=0)
        own = scores[true]
        gradients = np.exp(np.maximum(scores, _LOWEST_EXPONENT, out=scores), out=scores)
        sums = gradients.sum(axis=0, dtype=np.float64)
        loss = self.total(np.log(sums) - own, span)
        gradients /= sums.astype(gradients.dtype)
        gradients[true] -= 1
        return self.weighted(gradients, span), loss, loss, 0.0


class Squared(Loss):
    """Σⱼ (sⱼ − tⱼ)², where t is +1 for the true class and −1 for the others."""

    quadratic = True

    def curvature(self) -> float:
        return 2.0

    def __call__(self, scores: NDArray[Any], span: slice) -> tuple[NDArray[Any], float, float, float]:
        scores += 1
        scores[self.true_class(span)] -= 2
        loss = self.total(np.square(scores), span)
        return self.weighted(2 * scores, span), loss, loss, 0.0


class Hinge(Loss):
    """Σ max(0, z) over the wrong classes j, with z = sⱼ − s_y + delta, by the method of multipliers.

    max(0, z) is the largest α·z for α in [0, 1]. Subtracting ½·softness·(α − anchor)² makes it smooth. Moving
    each anchor to its α after each solve leads to the minimum of the hinge itself, at any softness.
    """

    def __init__(self, training: TrainingSet, delta: float) -> None:
        super().__init__(training)
        self.delta, self.softness = delta, delta / 2
        self.anchors = np.zeros((self.classes, len(self.labels)), np.float32)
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
        gradients = alphas - anchors
        bound = self.total(np.einsum("ij,ij->j", alphas, margins), span)
        smooth = bound - self.softness / 2 * self.total(np.einsum("ij,ij->j", gradients, gradients), span)
        loss = self.total(np.maximum(margins, 0, out=margins).sum(axis=0), span)
        np.copyto(gradients, alphas)
        gradients[true] = -alphas.sum(axis=0)
        return self.weighted(gradients, span), smooth, loss, loss - bound

    def tighten(self) -> None:
        np.copyto(self.anchors, self._latest)
        self.softness = max(0.7 * self.softness, 0.03 * self.delta)

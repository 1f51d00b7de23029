"""Cross-entropy with smoothed labels, and class weights as offsets to the scores.

A net soon fits every training image, and then a weight on an image's loss no longer moves the boundary. So
training instead lowers the scores of a heavy class, which the net must make up for by a wider margin, and
predicting does not. This is the logit-adjusted loss of Menon et al. (2021).
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]

SMOOTHING = 0.2


@dataclass(frozen=True)
class Targets:
    labels: NDArray[np.int64]
    weights: Floats
    """Each row's weight over the mean of its class."""
    prior: Floats
    """Shares that add up to 1, in inverse proportion to the classes' mean weights."""

    @classmethod
    def of(cls, labels: NDArray[np.int64], classes: int, weights: NDArray[np.float64] | None = None) -> Self:
        weights = np.ones(len(labels)) if weights is None else weights
        totals, counts = np.bincount(labels, weights, classes), np.bincount(labels, minlength=classes)
        inverse = np.divide(counts, totals, out=np.ones(classes), where=totals > 0)
        relative, prior = weights * inverse[labels], inverse / inverse.sum()
        return cls(labels, relative.astype(np.float32), prior.astype(np.float32))

    def select(self, rows: NDArray[Any] | slice) -> "Targets":
        return Targets(self.labels[rows], self.weights[rows], self.prior)

    def loss(self, scores: Floats) -> tuple[float, Floats]:
        """The sum over the rows, and its gradient with respect to the rows × classes scores."""
        scores = scores + np.log(self.prior)
        scores -= scores.max(axis=1, keepdims=True)
        log_shares = scores - np.log(np.exp(scores).sum(axis=1, keepdims=True))
        wanted = np.tile(SMOOTHING * self.prior, (len(scores), 1))
        wanted[np.arange(len(scores)), self.labels] += 1 - SMOOTHING
        loss = -float(self.weights @ (wanted * log_shares).sum(axis=1))
        return loss, (np.exp(log_shares) - wanted) * self.weights[:, None]

"""Losses on N×C scores and penalties on weights. Each returns its value, and its gradient."""

import numpy as np
from numpy.typing import ArrayLike

from imgcls.reference.distances import Floats


def svm_loss(scores: ArrayLike, labels: ArrayLike, delta: float = 1.0) -> tuple[float, Floats]:
    """The mean over the rows of Σ max(0, sⱼ − s_y + delta), where y is the true class and j each other one.

    >>> scores = [[3.2, 5.1, -1.7], [1.3, 4.9, 2.0], [2.2, 2.5, -3.1]]
    >>> [round(svm_loss([row], [label])[0], 2) for label, row in enumerate(scores)]
    [2.9, 0.0, 12.9]
    >>> round(svm_loss(scores, [0, 1, 2])[0], 2)
    5.27
    """
    scores = np.asarray(scores, np.float64)
    true = np.arange(len(scores)), np.asarray(labels)
    margins = np.maximum(0, scores - scores[true][:, None] + delta)
    margins[true] = 0
    # Each class within the margin adds its own score to the loss once, and subtracts the true class's once.
    gradient = (margins > 0).astype(np.float64)
    gradient[true] = -gradient.sum(axis=1)
    return float(margins.sum() / len(scores)), gradient / len(scores)


def softmax(scores: ArrayLike) -> Floats:
    """pⱼ = exp(sⱼ) / Σ exp(s). Subtracting the highest score changes no pⱼ, and keeps exp from overflowing.

    >>> softmax([123, 456, 789]).round(6)
    array([0., 0., 1.])
    """
    return np.exp(_log_softmax(scores))


def _log_softmax(scores: ArrayLike) -> Floats:
    shifted = np.asarray(scores, np.float64) - np.max(scores, axis=-1, keepdims=True)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True)))


def softmax_loss(scores: ArrayLike, labels: ArrayLike) -> tuple[float, Floats]:
    """The cross-entropy: the mean over the rows of −log p_y. A row's gradient is p, less 1 at y.

    Zero weights give equal scores, so training starts at log(classes):

    >>> round(softmax_loss(np.zeros((2, 10)), [3, 7])[0], 4), round(float(np.log(10)), 4)
    (2.3026, 2.3026)
    """
    log_probabilities = _log_softmax(scores)
    true = np.arange(len(log_probabilities)), np.asarray(labels)
    gradient = np.exp(log_probabilities)
    gradient[true] -= 1
    return float(-log_probabilities[true].mean()), gradient / len(gradient)


def l2_penalty(weights: ArrayLike) -> tuple[float, Floats]:
    """ΣW². Of weights that give the same scores, it prefers those that are spread out.

    >>> l2_penalty([1, 0, 0, 0])[0], l2_penalty([0.25, 0.25, 0.25, 0.25])[0]
    (1.0, 0.25)
    """
    weights = np.asarray(weights, np.float64)
    return float(np.sum(weights**2)), 2 * weights


def l1_penalty(weights: ArrayLike) -> tuple[float, Floats]:
    """Σ|W|. It pulls as hard on a small weight as on a large one, so many end at zero.

    >>> l1_penalty([1, 0, 0, 0])[0], l1_penalty([0.25, 0.25, 0.25, 0.25])[0]
    (1.0, 1.0)
    """
    weights = np.asarray(weights, np.float64)
    return float(np.sum(np.abs(weights))), np.sign(weights)

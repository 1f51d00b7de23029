"""Stochastic gradient descent, and a slow gradient to check a derived one against."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from imgcls.reference.distances import Floats
from imgcls.reference.models import Parameters

Objective = Callable[[Parameters, Floats, NDArray[Any]], tuple[float, Parameters]]


def sgd(
    objective: Objective,
    parameters: Parameters,
    x: Floats,
    labels: NDArray[Any],
    learning_rate: float,
    steps: int,
    batch_size: int = 200,
    seed: int = 0,
) -> tuple[Parameters, list[float]]:
    """Step against the gradient of one random batch after another. Returns the parameters and each loss.

    >>> from imgcls.reference import linear_loss, linear_scores
    >>> x, labels = np.array([[-2.0], [-1.0], [1.0], [2.0]]), np.array([0, 0, 1, 1])
    >>> start = {"weights": np.zeros((1, 2)), "bias": np.zeros(2)}
    >>> learned, losses = sgd(linear_loss, start, x, labels, learning_rate=0.5, steps=50)
    >>> round(losses[0], 2), round(losses[-1], 2), linear_scores(learned, x).argmax(axis=1)
    (0.69, 0.02, array([0, 0, 1, 1]))
    """
    rng, losses = np.random.default_rng(seed), []
    for _ in range(steps):
        batch = rng.integers(len(x), size=batch_size)
        loss, gradients = objective(parameters, x[batch], labels[batch])
        parameters = {name: value - learning_rate * gradients[name] for name, value in parameters.items()}
        losses.append(loss)
    return parameters, losses


def numerical_gradient(function: Callable[[Floats], float], point: Floats, step: float = 1e-6) -> Floats:
    """(f(a + h) − f(a − h)) / 2h, for each entry a of `point` in turn.

    >>> numerical_gradient(lambda w: np.sum(w**2), np.array([1.0, -3.0])).round(6)
    array([ 2., -6.])
    """
    gradient = np.zeros(point.shape)
    for index in np.ndindex(point.shape):
        nudge = np.zeros(point.shape)
        nudge[index] = step
        gradient[index] = (function(point + nudge) - function(point - nudge)) / (2 * step)
    return gradient

"""A linear classifier and a two-layer net: the forward pass, and backpropagation.

Parameters are a dictionary of arrays, named as in a saved run. A loss function returns the objective (the
mean loss plus reg times the penalty) and a dictionary with the gradient of each parameter, shaped like it.
"""

from collections.abc import Callable, Mapping

import numpy as np
from numpy.typing import ArrayLike

from imgcls.reference.distances import Floats
from imgcls.reference.losses import l2_penalty, softmax_loss

Parameters = Mapping[str, Floats]
Loss = Callable[[Floats, ArrayLike], tuple[float, Floats]]
Penalty = Callable[[Floats], tuple[float, Floats]]


def linear_scores(parameters: Parameters, x: Floats) -> Floats:
    """xW + b, with `weights` D×C and `bias` C. With images as columns, the same is written Wx + b.

    >>> weights = np.array([[0.2, 1.5], [-0.5, 1.3], [0.1, 2.1]])
    >>> linear_scores({"weights": weights, "bias": np.array([1.0, -2.0])}, np.array([[10, 20, 30]]))
    array([[ -4., 102.]])
    """
    return x @ parameters["weights"] + parameters["bias"]


def linear_loss(
    parameters: Parameters,
    x: Floats,
    labels: ArrayLike,
    reg: float = 0.0,
    loss: Loss = softmax_loss,
    penalty: Penalty = l2_penalty,
) -> tuple[float, dict[str, Floats]]:
    data_loss, d_scores = loss(linear_scores(parameters, x), labels)  # N×C
    size, d_size = penalty(parameters["weights"])
    gradients = {"weights": x.T @ d_scores + reg * d_size, "bias": d_scores.sum(axis=0)}
    return data_loss + reg * size, gradients


def two_layer_scores(parameters: Parameters, x: Floats) -> Floats:
    """max(0, xW₁ + b₁)W₂ + b₂, with `hidden_weights` D×H, `hidden_bias` H, `weights` H×C and `bias` C."""
    return linear_scores(parameters, _hidden(parameters, x))


def _hidden(parameters: Parameters, x: Floats) -> Floats:
    return np.maximum(0, x @ parameters["hidden_weights"] + parameters["hidden_bias"])


def two_layer_loss(
    parameters: Parameters,
    x: Floats,
    labels: ArrayLike,
    reg: float = 0.0,
    loss: Loss = softmax_loss,
    penalty: Penalty = l2_penalty,
) -> tuple[float, dict[str, Floats]]:
    """Backpropagation is the chain rule, applied from the loss back to the first layer. `d_a` is ∂loss/∂a."""
    hidden = _hidden(parameters, x)  # N×H
    data_loss, d_scores = loss(linear_scores(parameters, hidden), labels)  # N×C

    d_hidden = d_scores @ parameters["weights"].T  # N×H: each neuron answers for the scores that it fed
    d_hidden[hidden <= 0] = 0  # a neuron that the ReLU silenced had no effect
    gradients = {
        "weights": hidden.T @ d_scores,  # H×C
        "bias": d_scores.sum(axis=0),
        "hidden_weights": x.T @ d_hidden,  # D×H
        "hidden_bias": d_hidden.sum(axis=0),
    }

    objective = data_loss
    for name in ("hidden_weights", "weights"):
        size, d_size = penalty(parameters[name])
        objective += reg * size
        gradients[name] += reg * d_size
    return objective, gradients

"""One step of SGD, momentum or Adam, with the penalties."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from imgcls.kernels.jit import kernel
from imgcls.kernels.memory import LINE_FLOATS
from imgcls.kernels.simd import absolute, fma, load, maximum, minimum, sqrt, store, where_less
from imgcls.kernels.training.products import Span

SGD, MOMENTUM, ADAM = range(3)
_SQUARE_DECAY = 0.999
_EPSILON = 1e-8
_TINY = 1e-30  # what decays below this becomes zero: denormal numbers are very slow on some processors


class Optimiser(NamedTuple):
    method: int
    momentum: float
    rates: NDArray[np.float32]
    """For each unit, like the next three."""
    l2: NDArray[np.float32]
    l1: NDArray[np.float32]
    decays: NDArray[np.float32]
    penalised: NDArray[np.float32]
    """For each column, a factor on the penalties: 0 for a bias."""
    means: NDArray[np.float32]
    """Running sums of the gradient and of its square, shaped like the weights."""
    squares: NDArray[np.float32]


@kernel(_nrt=False)
def update(
    optimiser: Optimiser,
    weights: Any,
    gradient: Any,
    units: Span,
    columns: Span,
    step: int,
    rate_factor: float,
) -> None:
    """Move a block of the weights at `rate_factor` times its units' rates. `step` counts from 0.

    L2 joins the gradient. L1 is a proximal step, which stops a weight at exactly zero.
    """
    method, momentum, rates, l2, l1, decays, penalised, means, squares = optimiser
    pitch = weights.shape[1]
    mean_gain = (1 - momentum) / (1 - momentum ** (step + 1.0))
    square_gain = (1 - _SQUARE_DECAY) / (1 - _SQUARE_DECAY ** (step + 1.0))
    # With momentum, a steady gradient moves a weight 1 / (1 - momentum) times as far; so must L1.
    l1_gain = 1.0 if method == SGD else 1 / (1 - momentum) if method == MOMENTUM else 1 / mean_gain
    for k in range(units[0], units[1]):
        rate = rates[k] * rate_factor
        stride = rate * mean_gain if method == ADAM else rate
        pull, shrink, kept = 2 * l2[k], l1[k] * l1_gain, 1 - rate * decays[k]
        # A cache line at a time: on AVX2, two square roots and divisions then overlap.
        for column in range(columns[0], columns[1], LINE_FLOATS):
            at = k * pitch + column
            weight, factor = load(weights, at, LINE_FLOATS), load(penalised, column, LINE_FLOATS)
            derivative = fma(weight * factor, pull, load(gradient, at, LINE_FLOATS))
            if method == SGD and shrink == 0 and kept == 1:
                weight = fma(derivative, -stride, weight)
                store(weights, at, where_less(absolute(weight), _TINY, 0, weight))
                continue
            direction, length = derivative, fma(factor, 0, stride)
            if method != SGD:
                direction = fma(load(means, at, LINE_FLOATS), momentum, derivative)
                store(means, at, where_less(absolute(direction), _TINY, 0, direction))
            if method == ADAM:
                square = fma(
                    load(squares, at, LINE_FLOATS), _SQUARE_DECAY, fma(derivative, derivative, _TINY)
                )
                store(squares, at, square)
                length /= sqrt(square * square_gain) + _EPSILON
            weight = where_less(0, factor, weight * kept, weight) - length * direction
            reach = fma(length * factor, shrink, _TINY)
            store(weights, at, weight - maximum(minimum(weight, reach), 0 - reach))

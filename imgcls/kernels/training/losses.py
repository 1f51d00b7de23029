"""The losses of a minibatch and their gradients, a register of rows at a time.

Scores and their gradients are classes × rows. `start` is the offset of the first class's first row. Labels
are floats, and −1 where a lane lies past the end of the batch.
"""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba.extending import intrinsic

from imgcls.kernels import cpu
from imgcls.kernels.cpu import LANES
from imgcls.kernels.jit import helper
from imgcls.kernels.simd import absolute, fma, lanewise, load, maximum, store, total, where_less, zeros

_ROUNDER = 1.5 * 2**23  # adding this to a float32 leaves the nearest integer in its low bits
_LOWEST_EXPONENT = -30.0  # smaller probabilities change nothing, and would lead to slow denormal numbers


@intrinsic
def _power_of_two(_typing: Any, rounded: Any) -> Any:
    """2ⁿ, from n + _ROUNDER."""

    def operation(builder: Any, _dtype: Any, value: Any) -> Any:
        words = ir.VectorType(cpu.I32, LANES)
        biased = builder.add(builder.bitcast(value, words), words([127] * LANES))
        return builder.bitcast(builder.shl(biased, words([23] * LANES)), value.type)

    return lanewise(operation, rounded)


@intrinsic
def _log(_typing: Any, vector: Any) -> Any:
    return lanewise(lambda builder, _, x: cpu.call(builder, f"llvm.log.v{LANES}f32", x.type, x), vector)


@helper
def _exp(x: Any) -> Any:
    """For x ≤ 0: 2ⁿ·eʳ with |r| ≤ ½ log 2, and eʳ from its series."""
    x = maximum(x, _LOWEST_EXPONENT)
    rounded = fma(x, 1 / math.log(2), _ROUNDER)
    r = fma(rounded - _ROUNDER, -math.log(2), x)
    series = fma(fma(fma(fma(fma(fma(r, 1 / 720, 1 / 120), r, 1 / 24), r, 1 / 6), r, 0.5), r, 1), r, 1)
    return series * _power_of_two(rounded)


@helper
def _if_label(labels: Any, label: Any, then: Any, otherwise: Any) -> Any:
    return where_less(absolute(labels - label), 0.5, then, otherwise)


@helper
def loss_and_gradients(
    scores: Any,
    gradients: Any,
    start: int,
    classes: int,
    labels: Any,
    row_weights: Any,
    delta: float,
    share: float,
) -> tuple[float, float]:
    """The weighted sum of the losses, and the number of rows classed right. Stores `share` × ∂sum/∂score.

    The loss is the hinge with margin `delta`, or the softmax cross-entropy if `delta` is 0.
    """
    pitch = scores.shape[1]
    zero = zeros(np.float32, LANES, 1)
    true, best, guess = zero, load(scores, start, LANES), zero
    for c in range(classes):
        score = load(scores, start + c * pitch, LANES)
        true = _if_label(labels, c, score, true)
        guess = where_less(best, score, c, guess)
        best = maximum(score, best)
    loss, sums = zero, zero
    for c in range(classes):
        score = load(scores, start + c * pitch, LANES)
        if delta:
            margin = _if_label(labels, c, 0, maximum(score - true + delta, 0))
            loss += margin
            term = where_less(0, margin, 1, zero)
        else:
            term = _exp(score - best)
        sums += term
        store(gradients, start + c * pitch, term)
    factor = row_weights * share
    if not delta:
        factor /= sums
        loss = _log(sums) + (best - true)
    for c in range(classes):
        term = load(gradients, start + c * pitch, LANES) - _if_label(labels, c, sums, 0)
        store(gradients, start + c * pitch, where_less(labels, 0, 0, term * factor))
    return total(where_less(labels, 0, 0, loss * row_weights)), total(_if_label(labels, guess, 1, zero))

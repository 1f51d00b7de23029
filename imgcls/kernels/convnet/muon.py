"""Muon's step (Jordan et al. 2024): Nesterov's direction, with its singular values evened out.

In NumPy it is dozens of short calls, and threads that update different layers queue for the GIL between them.
"""

import math
from typing import Any

import numpy as np

from imgcls.kernels.convnet.convolution import NO, ONE, multiply
from imgcls.kernels.jit import helper, kernel
from imgcls.kernels.memory import LINE_FLOATS as LINE
from imgcls.kernels.simd import fma, load, store, total, zeros

_A, _B, _C = 3.4445, -4.7750, 2.0315
_STEPS = 3
_PLANE: Any = np.intp(0)


@kernel(_nrt=False)
def muon(weights: Any, gradient: Any, velocity: Any, momentum: float, rate: float, squares: Any) -> None:
    """Move `weights`, after scaling them to a mean squared length of 1 an output. `gradient` is used up.

    Each array is one plane of inputs × outputs; `squares` is room for four of outputs × outputs. The
    direction X takes Newton–Schulz steps X ← X·(a + b·XᵀX + c·(XᵀX)²). They work on the small XᵀX, and the
    tall X is multiplied once, by the product of their factors.
    """
    gram, factor, product, spare = squares[0], squares[1], squares[2], squares[3]
    n, x = int(math.sqrt(gram.size)), gradient
    _mix(velocity, momentum, velocity, 1.0, gradient)
    _mix(x, momentum, velocity, 1.0, gradient)
    multiply(_PLANE, x, ONE, n, x, gram, (n, x.size // n, n), NO, x)
    energy = 1e-14
    for i in range(n):
        energy += gram[0, i * (n + 1)]
    _mix(gram, 1 / energy, gram, 0.0, gram)
    for step in range(_STEPS):
        _times(gram, gram, spare, n)
        _mix(factor, _B, gram, _C, spare)
        for i in range(n):
            factor[0, i * (n + 1)] += _A
        if step:
            _times(product, factor, spare, n)
            product, spare = spare, product
        else:
            _mix(product, -rate / math.sqrt(energy), factor, 0.0, factor)
        if step < _STEPS - 1:
            _times(factor, gram, spare, n)
            _times(spare, factor, gram, n)
    _mix(weights, math.sqrt(n / _sum_of_squares(weights)), weights, 0.0, weights)
    multiply(_PLANE, x, n, ONE, product, weights, (x.size // n, n, n), not NO, x)


@helper
def _times(a: Any, b: Any, out: Any, n: int) -> None:
    multiply(_PLANE, a, n, ONE, b, out, (n, n, n), NO, b)


@helper
def _mix(out: Any, a: float, x: Any, b: float, y: Any) -> None:
    for at in range(0, out.size, LINE):
        store(out, at, fma(load(x, at, LINE), a, load(y, at, LINE) * b))


@helper
def _sum_of_squares(x: Any) -> float:
    sums = zeros(np.float32, LINE, 1)
    for at in range(0, x.size, LINE):
        sums = fma(load(x, at, LINE), load(x, at, LINE), sums)
    return float(total(sums))

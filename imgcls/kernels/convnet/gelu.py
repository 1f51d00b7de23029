"""GELU, x·Φ(x), and its derivative, to about 1e-5. Φ is the normal distribution's.

Φ(x) − ½ and GELU′(x) − ½ are odd, and nearly constant outside ±`_REACH`. Each is x·P(x²), for a polynomial P.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numba.extending import intrinsic

from imgcls.kernels.jit import helper
from imgcls.kernels.simd import float_function, fma, lanewise, maximum, minimum

_REACH = 5.0
_TERMS = 12


def _polynomial(odd: Callable[[float], float]) -> Any:
    """An intrinsic for odd(x) / x, from u = 2·(x / reach)² − 1. It is exact at Chebyshev's extrema."""
    u = np.cos(np.pi * np.arange(_TERMS) / (_TERMS - 0.5))
    values = [odd(x) / x for x in _REACH * np.sqrt((u + 1) / 2)]
    coefficients = np.linalg.solve(np.vander(u), values).astype(np.float32).tolist()

    def horner(builder: Any, dtype: Any, value: Any) -> Any:
        total, *others = (value.type([each] * value.type.count) for each in coefficients)
        for coefficient in others:
            total = float_function("fmuladd")(builder, dtype, total, value, coefficient)
        return total

    return intrinsic(lambda _typing, vector: lanewise(horner, vector))


_of_share = _polynomial(lambda x: math.erf(x / math.sqrt(2)) / 2)
_of_derivative = _polynomial(
    lambda x: math.erf(x / math.sqrt(2)) / 2 + x * math.exp(-x * x / 2) / math.sqrt(2 * math.pi)
)


@helper
def _clamped(x: Any) -> tuple[Any, Any]:
    x = minimum(maximum(x, -_REACH), _REACH)
    return x, fma(x * x, 2 / _REACH**2, -1)


@helper
def gelu(x: Any) -> Any:
    near, u = _clamped(x)
    return x * fma(near, _of_share(u), 0.5)


@helper
def gelu_derivative(x: Any) -> Any:
    near, u = _clamped(x)
    return fma(near, _of_derivative(u), 0.5)

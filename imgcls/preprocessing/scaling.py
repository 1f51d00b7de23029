"""Measuring the columns, and bringing them or the rows to a common scale."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from imgcls.core.matrix import Matrix
from imgcls.support.threads import map_threads, spans

_PIXEL_FACTOR = 1 / 127.5
_SUMMING_TASKS = 32  # fixed, so that the order of the sums does not depend on the threads
_LEAST_TASK = 2**20  # values
_BLOCK_VALUES = 2**18  # which stay in the cache
_EXACT_ROWS = 256  # float32 adds up so many squared differences of bytes without rounding


def column_moments(x: Matrix, variances: bool = True) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The mean of each raw column and, if asked for, its variance (or else zeros)."""
    pixels, width = x.values.dtype == np.uint8, len(x.shift)
    # Measuring from the first row keeps a constant column exactly constant, and a large offset harmless.
    origin = x.select(slice(1)).raw()[0].astype(np.float32 if pixels else np.float64)

    def sums(task: slice) -> NDArray[np.float64]:
        rows, out = x.select(task), np.zeros((2, width))
        for span in spans(len(rows), min(_EXACT_ROWS, max(16, _BLOCK_VALUES // width))):
            block = rows.select(span).raw()
            if pixels and not variances:
                out[0] += block.sum(axis=0, dtype=np.uint16) - len(block) * origin
                continue
            block = np.subtract(block, origin)
            out[0] += block.sum(axis=0)
            if variances:
                out[1] += np.einsum("ij,ij->j", block, block)
        return out

    tasks = spans(len(x), max(64, _LEAST_TASK // width, -(-len(x) // _SUMMING_TASKS)))
    first, second = np.sum(map_threads(sums, tasks), axis=0) / len(x)
    return origin + first, np.maximum(second - first**2, 0)


def reciprocal(values: NDArray[Any]) -> NDArray[Any]:
    """0 where there is nothing to divide by, so that a constant feature has no say."""
    return np.asarray(np.divide(1, values, out=np.zeros_like(values), where=values > 0))


def range_factor(x: Matrix) -> float:
    if x.values.dtype == np.uint8:
        return _PIXEL_FACTOR
    largest = max(map_threads(lambda span: float(np.abs(x.select(span).dense()).max()), x.blocks()))
    return 1 / largest if largest else 1.0


def unit_length(rows: NDArray[np.float32]) -> NDArray[Any]:
    lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows, dtype=np.float64))
    return np.asarray(rows * reciprocal(lengths).astype(np.float32)[:, None])

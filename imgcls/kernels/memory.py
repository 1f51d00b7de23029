"""Arrays laid out for vector loads."""

import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

CACHE_LINE = 64
LINE_FLOATS = CACHE_LINE // 4


def round_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


def aligned_empty(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    """`np.empty` that starts on a cache line: a vector that straddles two lines costs two loads."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.empty(size + CACHE_LINE, np.uint8)
    start = -raw.ctypes.data % CACHE_LINE
    return raw[start : start + size].view(dtype).reshape(shape)


def aligned_zeros(*shape: int) -> NDArray[np.float32]:
    array = aligned_empty(shape, np.float32)
    array.fill(0)
    return array

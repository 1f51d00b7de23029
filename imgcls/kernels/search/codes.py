"""Kernels that turn rows into small integer codes, each with a bound on what the rounding has moved it.

Blocks are float32, their width a multiple of LANES, padded with zeros. Each coded row has three facts: SQUARE,
a little under ‖step·code‖²; STEP; and RADIUS, at least the distance from step·code to the ideal row.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from imgcls.kernels.cpu import LANES, VECTOR_BYTES
from imgcls.kernels.jit import kernel
from imgcls.kernels.search.lanes import greatest, rounded, transpose
from imgcls.kernels.simd import (
    absolute,
    convert,
    fma,
    load,
    load_rows,
    maximum,
    minimum,
    prefetch,
    store,
    store_rows,
    total,
    zeros,
)

SQUARE, STEP, RADIUS = range(3)
ROUNDING = 2.0**-24
"""The most that one float32 operation is off by, relative to its result."""
SHRINK = 1 - 64 * ROUNDING
"""Taken off the positive terms of a bound, it outweighs the few float32 roundings in the bound itself."""
_LONGEST_CODE = 46_000  # its square fits in int32, and so does any dot product of two codes


@kernel(_nrt=False)
def centre_rows(values: Any, rows: Any, factors: Any, shift: Any, block: Any, squares: Any) -> None:
    """block[i] = values[rows[i]]·factors[i] − shift, worked out in float64; squares[i] ≈ ‖block[i]‖²."""
    width, padded = values.shape[1], block.shape[1]
    for i in range(rows.size):
        start, factor = rows[i] * width, factors[i]
        ahead = rows[i + 1 if i + 1 < rows.size else i] * width
        sums = zeros(np.float32, LANES, 1)
        store(block, i * padded + padded - LANES, sums)
        for column in range(0, width, LANES):
            # The last vector may overlap the one before, which only makes the square too large.
            at = column if column + LANES <= width else width - LANES
            prefetch(values, ahead + at)
            x = convert(load(values, start + at, LANES), np.float64)
            y = convert(x * factor - load(shift, at, LANES), np.float32)
            store(block, i * padded + at, y)
            sums = fma(y, y, sums)
        squares[i] = total(sums)


@kernel(_nrt=False)
def pool_columns(block: Any, groups: Any, pooled: Any) -> None:
    """pooled[i, g] = Σ block[i, groups[:, g]], for a block whose rows are a multiple of four."""
    for i in range(0, block.shape[0], 4):
        for group in range(groups.shape[1]):
            a = b = c = d = np.float32(0)
            for member in range(groups.shape[0]):
                column = groups[member, group]
                a, b = a + block[i, column], b + block[i + 1, column]
                c, d = c + block[i + 2, column], d + block[i + 3, column]
            pooled[i, group], pooled[i + 1, group], pooled[i + 2, group], pooled[i + 3, group] = a, b, c, d


@cache
def scaled_coder(code_type: Any) -> Callable[..., None]:
    """Codes for Euclidean bounds: each row gets the finest step, from `finest` up, that its codes allow."""
    top = np.float32(127 if code_type is np.int8 else 32_000)
    bias = -128 if code_type is np.int8 else 0

    @kernel(_nrt=False)
    def code_rows(block: Any, finest: float, codes: Any, facts: Any, biases: Any) -> None:
        """Add the rounding to RADIUS. `biases` undo the 128 that makes the other side's bytes unsigned."""
        width = block.shape[1]
        slack = 1 + 2 * width * ROUNDING  # covers a float32 sum of that many terms
        longest = (_LONGEST_CODE - np.sqrt(np.float64(width)) / 2) / slack
        for i in range(block.shape[0]):
            high = low = squares = zeros(np.float32, LANES, 1)
            for column in range(0, width, LANES):
                y = load(block, i * width + column, LANES)
                high, low, squares = maximum(high, y), minimum(low, y), fma(y, y, squares)
            step = greatest(maximum(high, low * np.float32(-127 / 128))) / top
            step_for_length = np.float32(np.sqrt(total(squares)) / longest)
            step = step if step > step_for_length else step_for_length
            step = step if step > finest else np.float32(finest)
            inverse = np.float32(1) / step
            errors = zeros(np.float32, LANES, 1)
            sums = code_squares = zeros(np.int32, LANES, 1)
            for column in range(0, width, LANES):
                y = load(block, i * width + column, LANES)
                level = rounded(y * inverse)
                error, code = fma(level, -step, y), convert(level, np.int32)
                errors, sums, code_squares = (
                    fma(error, error, errors),
                    sums + code,
                    code_squares + code * code,
                )
                store(codes, i * codes.shape[1] + column, convert(code, code_type))
            facts[i, SQUARE] = np.float64(step) * step * total(code_squares) * SHRINK
            facts[i, STEP] = step
            facts[i, RADIUS] += np.sqrt(total(errors)) * slack
            biases[i] = total(sums) * bias

    return code_rows


@kernel(_nrt=False)
def code_levels(block: Any, step: float, codes: Any, facts: Any, _biases: Any) -> None:
    """Codes for L1 bounds: 256 levels with one step for all. Clipping brings rows closer, so it is no error."""
    width = block.shape[1]
    slack = 1 + 2 * width * ROUNDING
    inverse = np.float32(1 / step)
    for i in range(block.shape[0]):
        errors = zeros(np.float32, LANES, 1)
        for column in range(0, width, LANES):
            y = minimum(maximum(load(block, i * width + column, LANES) * inverse, -128), 127)
            level = rounded(y)
            errors = errors + absolute(y - level)
            store(codes, i * codes.shape[1] + column, convert(convert(level, np.int32) + 128, np.uint8))
        facts[i, STEP] = step
        facts[i, RADIUS] += total(errors) * slack * step


@cache
def packer(word_type: Any) -> Callable[..., None]:
    size = VECTOR_BYTES // np.dtype(word_type).itemsize

    @kernel(_nrt=False)
    def pack(words: Any, first: int, panels: Any) -> None:
        """Rows `first` on of the panels: panels[p, w, r] is word w of row r of panel p."""
        width, height = panels.shape[1], panels.shape[2]
        for i in range(0, words.shape[0], size):
            start = (first + i) // height * width * height + (first + i) % height
            for word in range(0, width, size):
                square = transpose(load_rows(words, i * width + word, width, size, size))
                store_rows(panels, start + word * height, height, square)

    return pack

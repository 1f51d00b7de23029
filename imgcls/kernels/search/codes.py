"""Kernels that turn rows into small integer codes, each with a bound on how far that has moved it.

Each coded row has three facts: SQUARE, a little under ‖step·code‖²; STEP; and RADIUS, at least the distance
from step·code to the row. On its way a row lies in float32, padded with zeros to a multiple of LANES.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from imgcls.kernels.cpu import HAS_PAIR_DOT, LANES, VECTOR_BYTES
from imgcls.kernels.jit import helper, kernel
from imgcls.kernels.search.lanes import clear_first, greatest, reinterpret, rounded
from imgcls.kernels.simd import (
    absolute,
    convert,
    dot_words,
    fma,
    load,
    load_rows,
    maximum,
    minimum,
    prefetch,
    store,
    store_rows,
    total,
    transpose,
    zeros,
)

SQUARE, STEP, RADIUS = range(3)
ROUNDING = 2.0**-24
"""The most that one float32 operation is off by, relative to its result."""
SHRINK = 1 - 64 * ROUNDING
"""Taken off the positive terms of a bound, it outweighs the few float32 roundings in the bound itself."""
_LONGEST_CODE = 46_000  # its square fits in int32, and so does any dot product of two codes
WIDEST_PIXELS = (_LONGEST_CODE // 128) ** 2
_WILDEST_SQUARE = 2.0**80
_WORDS = 2 * LANES
TWO_ONES = 0x0001_0001

# `dot_pairs` sums int8 codes in int16, a run at a time: bytes 0 and 1 of each word in one lane, 2 and 3 in
# another. By Cauchy-Schwarz such a sum fits if no half of a run is longer than 181; rounding adds under 3.
RUN_WORDS = 16
_LONGEST_HALF_RUN = 178
_TOP_PAIRED = 79  # 2·79·(128 + 79) fits in int16, so no pair of products saturates
_FIRST_HALF = (np.arange(LANES) % 4 < 2).astype(np.float32)


def is_paired(code_type: Any) -> bool:
    """Whether such codes go through `dot_pairs`, and so must keep within its limits."""
    return code_type is np.int8 and HAS_PAIR_DOT


@helper
def _centre(values: Any, rows: Any, i: int, factor: float, shift: Any, out: Any, offset: int) -> Any:
    """Write y = values[rows[i]]·factor − shift, worked out in float64, and return about ‖y‖.

    A row that float32 cannot hold safely becomes zeros, of infinite length.
    """
    width = values.shape[1]
    start, ahead = rows[i] * width, rows[i + (i + 1 < rows.size)] * width
    squares = zeros(np.float32, LANES, 1)
    for column in range(0, width, LANES):
        # The last vector may overlap the one before, which only makes the length too large.
        at = column if column + LANES <= width else width - LANES
        prefetch(values, ahead + at)
        x = convert(load(values, start + at, LANES), np.float64)
        y = convert(x * factor - load(shift, at, LANES), np.float32)
        store(out, offset + at, y)
        squares = fma(y, y, squares)
    if total(squares) < _WILDEST_SQUARE:
        return np.sqrt(total(squares))
    for column in range(width):
        store(out, offset + column, zeros(np.float32, 1, 1))
    return np.float32(np.inf)


@kernel(_nrt=False)
def centre_rows(values: Any, rows: Any, factors: Any, shift: Any, block: Any, lengths: Any) -> None:
    for i in range(rows.size):
        lengths[i] = _centre(values, rows, i, factors[i], shift, block, i * block.shape[1])


@helper
def _pool(row: Any, groups: Any, pooled: Any) -> None:
    """pooled[g] = Σ row[groups[:, g]]."""
    for group in range(groups.shape[1]):
        pooled[group] = row[groups[0, group]]
    for member in range(1, groups.shape[0]):
        for group in range(groups.shape[1]):
            pooled[group] += row[groups[member, group]]


@helper
def _code_levels(row: Any, step: float, codes: Any, facts: Any, _biases: Any, i: int) -> None:
    """For L1: 256 levels, with one step for all rows. Clipping brings rows closer, so it is no error."""
    inverse = np.float32(1 / step)
    errors = zeros(np.float32, LANES, 1)
    for column in range(0, row.size, LANES):
        y = minimum(maximum(load(row, column, LANES) * inverse, -128), 127)
        level = rounded(y)
        errors = errors + absolute(y - level)
        store(codes, i * codes.shape[1] + column, convert(convert(level, np.int32) + 128, np.uint8))
    facts[i, STEP] = step
    facts[i, RADIUS] += total(errors) * step * (1 + 2 * row.size * ROUNDING)


@helper
def _longest_half_run(row: Any) -> Any:
    first_half, longest = load(_FIRST_HALF, 0, LANES), zeros(np.float32, 1, 1)
    for run in range(0, row.size, 4 * RUN_WORDS):
        squares = zeros(np.float32, LANES, 1)
        for column in range(run, min(run + 4 * RUN_WORDS, row.size), LANES):
            y = load(row, column, LANES)
            squares = fma(y, y, squares)
        longest = maximum(maximum(longest, total(squares * first_half)), total(squares * (1 - first_half)))
    return np.sqrt(total(longest))


def _scaled_coder(code_type: Any) -> Callable[..., None]:
    paired = is_paired(code_type)
    top = np.float32(_TOP_PAIRED if paired else 127 if code_type is np.int8 else 32_000)

    @helper
    def code_scaled(row: Any, finest: float, codes: Any, facts: Any, biases: Any, i: int) -> None:
        """For L2: the finest step, from `finest` up, at which this row's code fits."""
        slack = 1 + 2 * row.size * ROUNDING  # covers a float32 sum of that many terms
        high = low = squares = errors = zeros(np.float32, LANES, 1)
        for column in range(0, row.size, LANES):
            y = load(row, column, LANES)
            high, low, squares = maximum(high, y), minimum(low, y), fma(y, y, squares)
        step = greatest(maximum(maximum(high, low * (-1 if paired else -127 / 128)) / top, finest))
        longest = (_LONGEST_CODE - np.sqrt(np.float64(row.size)) / 2) / slack
        step_for_length = np.float32(np.sqrt(total(squares)) / longest)
        step = step if step > step_for_length else step_for_length
        if paired:
            step = max(step, np.float32(_longest_half_run(row) / _LONGEST_HALF_RUN))
        inverse = np.float32(1) / step
        sums = code_squares = zeros(np.int32, LANES, 1)
        for column in range(0, row.size, LANES):
            y = load(row, column, LANES)
            level = rounded(y * inverse)
            error, code = fma(level, -step, y), convert(level, np.int32)
            errors, sums, code_squares = fma(error, error, errors), sums + code, code_squares + code * code
            store(codes, i * codes.shape[1] + column, convert(code, code_type))
        facts[i, SQUARE] = np.float64(step) * step * total(code_squares) * SHRINK
        facts[i, STEP] = step
        facts[i, RADIUS] += np.sqrt(total(errors)) * slack
        biases[i] = -128 * total(sums)  # undoes the 128 that makes the other side's int8 codes unsigned

    return code_scaled


@cache
def coder(code_type: Any) -> Callable[..., None]:
    levels = code_type is np.uint8
    code = _code_levels if levels else _scaled_coder(code_type)

    @kernel(_nrt=False)
    def code_rows(source: Any, groups: Any, drift: float, step: float, scratch: Any, out: Any) -> None:
        """Centre, pool (if there are groups) and code each row. RADIUS gains drift·‖y‖ and the rounding."""
        values, rows, factors, shift = source
        row, pooled = scratch
        codes, facts, biases = out
        for i in range(rows.size):
            facts[i, RADIUS] += drift * _centre(values, rows, i, factors[i], shift, row, 0)
            if levels:  # noqa: SIM102  (Numba drops a branch only on a lone constant)
                if groups.size:
                    _pool(row, groups, pooled)
            code(pooled if groups.size else row, step, codes, facts, biases, i)

    return code_rows


@cache
def pixel_coder(code_type: Any) -> Callable[..., None]:
    centre = 0 if code_type is np.uint8 else 128

    @kernel(_nrt=False)
    def code_pixels(values: Any, rows: Any, out: Any) -> None:
        """Rows of up to WIDEST_PIXELS bytes are their own codes, with a step of 1 and no error."""
        codes, facts, biases = out
        width = values.shape[1]
        for i in range(rows.size):
            start, ahead = rows[i] * width, rows[i + (i + 1 < rows.size)] * width
            sums = squares = zeros(np.int32, LANES, 1)
            for column in range(0, width, _WORDS):
                at = column if column + _WORDS <= width else width - _WORDS
                prefetch(values, ahead + at)
                code = convert(load(values, start + at, _WORDS), np.int16) - centre
                store(codes, i * codes.shape[1] + at, convert(code, code_type))
                pairs = reinterpret(clear_first(code, column - at), np.int32)
                sums, squares = dot_words(pairs, TWO_ONES, sums), dot_words(pairs, pairs, squares)
            facts[i, SQUARE], facts[i, STEP], biases[i] = total(squares) * SHRINK, 1, -128 * total(sums)

    return code_pixels


@cache
def packer(word_type: Any) -> Callable[..., None]:
    size = VECTOR_BYTES // np.dtype(word_type).itemsize

    @kernel(_nrt=False)
    def pack(words: Any, panels: Any) -> None:
        """panels[p, w, r] = word w of row r of panel p."""
        width, height = panels.shape[1], panels.shape[2]
        for i in range(0, words.shape[0], size):
            start = i // height * width * height + i % height
            for word in range(0, width, size):
                square = transpose(load_rows(words, i * width + word, width, size, size))
                store_rows(panels, start + word * height, height, square)

    return pack

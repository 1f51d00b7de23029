"""Weights times stored rows, and slopes times stored rows, preprocessing the rows on the way.

Weights and their gradient are units × pitch. Scores and their slopes are units × rows.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import types
from numpy.typing import NDArray

from imgcls.kernels.cpu import LANES, TILE_LANES
from imgcls.kernels.jit import helper, kernel
from imgcls.kernels.memory import CACHE_LINE, aligned_zeros, round_up
from imgcls.kernels.simd import (
    Vector,
    absolute,
    address,
    convert,
    define,
    fma,
    literal_intrinsic,
    load,
    load_rows,
    prefetch,
    read,
    store,
    store_rows,
    where_less,
)
from imgcls.kernels.training.tiles import DOT_ROWS, UNITS, dots, mixtures

_STRIP = 64  # columns that are preprocessed together: a cache line of pixels, and whole tiles
_CHUNK, _CHUNK_ROWS = 512, 8  # so many values and a tile's weights fit in the first-level cache
_CHUNK_PITCH = _CHUNK + LANES
_BLOCK_ROWS = 128
_ROWS_AHEAD = 8
ZERO: Any = np.intp(0)  # a plain 0 is a type of its own to Numba, which would compile the callee again


class Source(NamedTuple):
    """Rows of uint8, float16 or float32 as plain bytes, so that one compiled kernel serves them all."""

    data: NDArray[np.uint8]
    ending: NDArray[np.uint8]
    """`data[ending_start:]` and then zeros: a whole strip can be read from here without running over."""
    ending_start: int
    itemsize: int
    row_bytes: int
    affine: NDArray[np.float32]
    """Shift, scale and constant of each column, padded with zeros to whole strips."""


def source_of(values: NDArray[Any], shift: NDArray[Any], scale: NDArray[Any], ones_column: bool) -> Source:
    """`(values - shift) * scale`, then a column of ones if asked for. Values must be C-ordered."""
    width = len(shift)
    affine = aligned_zeros(3, round_up(width + ones_column, _STRIP))
    affine[0, :width], affine[1, :width], affine[2, width : width + ones_column] = shift, scale, 1
    data = np.asarray(values).reshape(-1).view(np.uint8)
    strip = _STRIP * values.itemsize
    start = max(0, len(data) - strip)
    ending = np.concatenate([data[start:], np.zeros(strip, np.uint8)])
    data.flags.writeable = ending.flags.writeable = False
    return Source(data, ending, start, values.itemsize, width * values.itemsize, affine)


def pitch_for(length: int) -> int:
    """Room for `length` floats in an odd number of cache lines, so that rows fall in different cache sets."""
    return (round_up(length, 16) // 16 | 1) * 16


def new_panel(rows: int = _BLOCK_ROWS) -> NDArray[np.float32]:
    """One thread's room for preprocessed values, when it works on `rows` rows at a time."""
    return aligned_zeros(max(rows * _STRIP, _CHUNK_ROWS * _CHUNK_PITCH))


@literal_intrinsic
def _strip_of(_typing: Any, data: Any, offset: Any, dtype: Any) -> Any:
    """_STRIP values of `dtype`, from a byte offset."""

    def emit(context: Any, builder: Any, array: Any, start: Any, _dtype: Any) -> Any:
        element = context.get_data_type(dtype.instance_type)
        return [read(builder, address(context, builder, data, array, start), element, _STRIP)]

    return define(Vector(dtype.instance_type, _STRIP), (data, types.intp, dtype), emit)


@helper
def _fill(
    source: Source, rows: Any, first: int, last: int, column: int, panel: Any, at: int, pitch: int, ahead: int
) -> None:
    """Preprocess one strip of columns of `rows[first:last]` into the panel.

    Meanwhile ask for the same strip of the row `ahead` rows on, or, if that is 0, for a later strip.
    """
    data, ending, ending_start, size, row_bytes, affine = source
    shift = load(affine, column, _STRIP)
    scale = load(affine, affine.shape[1] + column, _STRIP)
    constant = load(affine, 2 * affine.shape[1] + column, _STRIP)
    if size == 1:
        constant -= shift * scale  # bytes are small enough to be scaled before they are shifted
    later = (column if ahead else column + 2 * _STRIP) * size
    for r in range(first, last):
        coming = rows[np.uintp(min(r + ahead, len(rows) - 1))] * row_bytes + later
        offset = rows[np.uintp(r)] * row_bytes + column * size
        memory, place = data, at + (r - first) * pitch
        if offset >= ending_start:
            memory, offset = ending, offset - ending_start
        prefetch(data, coming)
        if size == 1:
            store(
                panel, place, fma(convert(_strip_of(memory, offset, np.uint8), np.float32), scale, constant)
            )
            continue
        for line in range(CACHE_LINE, size * _STRIP, CACHE_LINE):
            prefetch(data, coming + line)
        if size == 2:
            values = convert(_strip_of(memory, offset, np.uint16), np.float32)
        else:
            values = _strip_of(memory, offset, np.float32)
        # The last strip runs on into the next row, whose values must have no say even if they are NaN.
        store(panel, place, where_less(0, absolute(scale), (values - shift) * scale, constant))


@kernel(_nrt=False)
def forward(
    source: Source, rows: Any, weights: Any, first: int, last: int, panel: Any, scores: Any, at: int
) -> None:
    """scores[k, at + r] += weights[k] · x[rows[r]], for the units k from `first` to `last`."""
    width, pitch, score_pitch = source.affine.shape[1], weights.shape[1], scores.shape[1]
    for chunk in range(0, width, _CHUNK):
        length = min(_CHUNK, width - chunk)
        for top in range(0, len(rows), _CHUNK_ROWS):
            stop = min(top + _CHUNK_ROWS, len(rows))
            for strip in range(0, length, _STRIP):
                _fill(source, rows, top, stop, chunk + strip, panel, strip, _CHUNK_PITCH, _ROWS_AHEAD)
            for k in range(first, last, UNITS):
                for r in range(top, stop, DOT_ROWS):
                    start, place = (r - top) * _CHUNK_PITCH, k * score_pitch + at + r
                    tile = dots(weights, k * pitch + chunk, pitch, panel, start, _CHUNK_PITCH, length)
                    tile += load_rows(scores, place, score_pitch, DOT_ROWS, UNITS)
                    store_rows(scores, place, score_pitch, tile)


@kernel(_nrt=False)
def backward(
    source: Source, rows: Any, slopes: Any, first: int, last: int, panel: Any, gradient: Any, at: int
) -> None:
    """gradient[k] = Σᵣ slopes[k, at + r] · x[rows[r]]; added to what is there unless `at` is 0."""
    pitch, slope_pitch = gradient.shape[1], slopes.shape[1]
    for strip in range(0, source.affine.shape[1], TILE_LANES):
        left = strip % _STRIP
        if left == 0:
            _fill(source, rows, 0, len(rows), strip, panel, 0, _STRIP, 0)
        for k in range(first, last, UNITS):
            tile = mixtures(slopes, k * slope_pitch + at, slope_pitch, 1, panel, left, _STRIP, len(rows))
            if at:
                tile += load_rows(gradient, k * pitch + strip, pitch, TILE_LANES, UNITS)
            store_rows(gradient, k * pitch + strip, pitch, tile)


@kernel(_nrt=False)
def in_blocks(is_forward: bool, source: Source, rows: Any, given: Any, panel: Any, out: Any) -> None:
    """`forward` from weights or `backward` from slopes, for all units and any number of rows."""
    for at in range(0, len(rows), _BLOCK_ROWS):
        block = rows[at : at + _BLOCK_ROWS]
        if is_forward:
            forward(source, block, given, ZERO, len(given), panel, out, at)
        else:
            backward(source, block, given, ZERO, len(given), panel, out, at)

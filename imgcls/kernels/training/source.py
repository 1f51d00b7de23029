"""Stored rows as the kernels read them, preprocessed into a thread's panel a strip of columns at a time."""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from imgcls.kernels.cpu import I32, LANES
from imgcls.kernels.jit import helper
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
    splat_rows,
    store,
    store_rows,
    transpose,
    where_less,
)
from imgcls.kernels.training.tiles import TILE_WIDTH

STRIP = 64  # a cache line of pixels, and whole tiles
HALF_STRIP = STRIP // 2  # its shifts and scales fit in registers, and a batch of it in the first-level cache
TURNING_ROOM = HALF_STRIP * TILE_WIDTH
"""The start of the panel, which `fill_turned` works in."""
_WORDS = STRIP // 4


class Source(NamedTuple):
    """Rows of uint8, float16 or float32 as plain bytes, so that one compiled kernel serves them all."""

    data: NDArray[np.uint8]
    ending: NDArray[np.uint8]
    """`data[ending_start:]` and then zeros: a whole strip can be read from here without running over."""
    ending_start: int
    itemsize: int
    row_bytes: int
    width: int
    """With the column of ones, if there is one."""
    affine: NDArray[np.float32]
    """Shift, scale and constant of each column, padded with zeros to whole strips."""


def source_of(values: NDArray[Any], shift: NDArray[Any], scale: NDArray[Any], ones_column: bool) -> Source:
    """`(values - shift) * scale`, then a column of ones if asked for. Values must be C-ordered."""
    width = len(shift)
    affine = aligned_zeros(3, round_up(width + ones_column, STRIP))
    affine[0, :width], affine[1, :width], affine[2, width : width + ones_column] = shift, scale, 1
    if values.itemsize == 1:
        affine[2] -= affine[0] * affine[1]  # bytes are small enough to be scaled before they are shifted
    data = np.asarray(values).reshape(-1).view(np.uint8)
    strip = STRIP * values.itemsize
    start = max(0, len(data) - strip)
    ending = np.concatenate([data[start:], np.zeros(strip, np.uint8)])
    data.flags.writeable = ending.flags.writeable = False
    return Source(data, ending, start, values.itemsize, width * values.itemsize, width + ones_column, affine)


@literal_intrinsic
def _read_as(_typing: Any, data: Any, offset: Any, dtype: Any, lanes: Any) -> Any:
    """`lanes` values of `dtype`, from a byte offset."""

    def emit(context: Any, builder: Any, array: Any, start: Any, _dtype: Any, _lanes: Any) -> Any:
        element = context.get_data_type(dtype.instance_type)
        return [read(builder, address(context, builder, data, array, start), element, lanes.literal_value)]

    return define(Vector(dtype.instance_type, lanes.literal_value), (data, types.intp, dtype, lanes), emit)


@intrinsic
def _bytes_of(_typing: Any, words: Any) -> Any:
    """Four rows of floats: the first byte of each lane, the second, and so on."""

    def emit(_context: Any, builder: Any, value: Any) -> Any:
        floats = builder.extract_value(value, 0)
        kind = ir.VectorType(I32, words.lanes)
        shifted = (builder.lshr(builder.bitcast(floats, kind), kind(8 * byte)) for byte in range(4))
        return [builder.sitofp(builder.and_(bits, kind(255)), floats.type) for bits in shifted]

    return define(Vector(types.float32, words.lanes, 4), (words,), emit)


@helper
def _locate(source: Source, row: int, column: int) -> tuple[Any, int]:
    """The memory and offset of a row's strip. Meanwhile ask for the strip after the next."""
    size = source.itemsize
    offset = row * source.row_bytes + column * size
    prefetch(source.data, offset + 2 * STRIP * size)
    if offset >= source.ending_start:
        return source.ending, offset - source.ending_start
    return source.data, offset


@helper
def fill(source: Source, rows: Any, column: int, panel: Any) -> None:
    """Preprocess half a strip into the start of the panel, as rows × HALF_STRIP."""
    size, affine = source.itemsize, source.affine
    shift = load(affine, column, HALF_STRIP)
    scale = load(affine, affine.shape[1] + column, HALF_STRIP)
    constant = load(affine, 2 * affine.shape[1] + column, HALF_STRIP)
    for r in range(len(rows)):
        memory, offset = _locate(source, rows[r], column)
        if size == 1:
            pixels = convert(_read_as(memory, offset, np.uint8, HALF_STRIP), np.float32)
            store(panel, r * HALF_STRIP, fma(pixels, scale, constant))
            continue
        if size == 2:
            values = convert(_read_as(memory, offset, np.uint16, HALF_STRIP), np.float32)
        else:
            prefetch(memory, offset + 2 * STRIP * size + CACHE_LINE)
            values = _read_as(memory, offset, np.float32, HALF_STRIP)
        # The last strip runs on into the next row, whose values must have no say even if they are NaN.
        store(panel, r * HALF_STRIP, where_less(0, absolute(scale), (values - shift) * scale, constant))


@helper
def _turn(panel: Any, width: int, to: int) -> None:
    """Copy TILE_WIDTH × `width` from the start of the panel to `to`, transposed."""
    for r in range(0, TILE_WIDTH, LANES):
        for column in range(0, width, LANES):
            square = load_rows(panel, r * width + column, width, LANES, LANES)
            store_rows(panel, to + column * TILE_WIDTH + r, TILE_WIDTH, transpose(square))


@helper
def fill_turned(source: Source, rows: Any, column: int, panel: Any, to: int) -> None:
    """Preprocess one strip of up to TILE_WIDTH rows into the panel at `to`, as STRIP × TILE_WIDTH."""
    if source.itemsize > 1:
        for half in range(0, STRIP, HALF_STRIP):
            fill(source, rows, column + half, panel)
            _turn(panel, HALF_STRIP, to + half * TILE_WIDTH)
        return
    # Bytes are turned four at a time, before they become floats.
    for r in range(len(rows)):
        memory, offset = _locate(source, rows[r], column)
        store(panel, r * _WORDS, _read_as(memory, offset, np.float32, _WORDS))
    turned, affine = _WORDS * TILE_WIDTH, source.affine
    _turn(panel, _WORDS, turned)
    for word in range(_WORDS):
        scale = splat_rows(affine, affine.shape[1] + column + 4 * word, 1, TILE_WIDTH, 4)
        constant = splat_rows(affine, 2 * affine.shape[1] + column + 4 * word, 1, TILE_WIDTH, 4)
        pixels = _bytes_of(load(panel, turned + word * TILE_WIDTH, TILE_WIDTH))
        store_rows(panel, to + 4 * word * TILE_WIDTH, TILE_WIDTH, fma(pixels, scale, constant))

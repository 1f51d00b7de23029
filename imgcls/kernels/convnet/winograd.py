"""The transforms of Winograd's F(4×4, 3×3) (Lavin and Gray 2016), and their transposes for the gradients.

A 3×3 filter g turns a 6×6 patch d into the 4×4 tile Aᵀ[(G g Gᵀ) ⊙ (Bᵀ d B)]A, with 36 products, not 144.
Each of the 36 positions has a *plane*: a matrix of tiles × channels, or for filters inputs × outputs.

Maps are transformed a *strip* at a time: one row of an image's tiles, numbered through all the images. `rows`
is room for a strip that has been transformed in one direction only.
"""

from typing import Any

import numpy as np
from numba.extending import intrinsic
from numpy.typing import NDArray

from imgcls.kernels import cpu
from imgcls.kernels.cpu import LANES
from imgcls.kernels.jit import helper, kernel
from imgcls.kernels.simd import (
    Vector,
    absolute,
    convert,
    define,
    load_rows,
    maximum,
    rows_of,
    store_rows,
    where_less,
)

TILE, PATCH, PLANES = 4, 6, 36

_BT = np.array(
    [
        [4, 0, -5, 0, 1, 0],
        [0, -4, -4, 1, 1, 0],
        [0, 4, -4, -1, 1, 0],
        [0, -2, -1, 2, 1, 0],
        [0, 2, -1, -2, 1, 0],
        [0, 4, 0, -5, 0, 1],
    ]
)
_AT = np.array([[1, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0], [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 1]])
_G = np.array([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]) / 24


def _times(matrix: NDArray[Any]) -> Any:
    """An intrinsic for `matrix @ vector`, over the vector's rows, with no work for the zeros and ones."""

    def weighted_sum(builder: Any, factors: list[float], rows: list[Any]) -> Any:
        terms = sorted(zip(factors, rows, strict=True), key=lambda term: term[0] != 1)
        (first, total), *others = [term for term in terms if term[0]] or [(1, rows[0].type(None))]
        kind = total.type
        total = builder.fmul(total, kind([first] * LANES))
        for factor, row in others:  # LLVM turns a product with ±1 into a sum
            total = cpu.call(builder, f"llvm.fmuladd.v{LANES}f32", kind, row, kind([factor] * LANES), total)
        return total

    def emit(_context: Any, builder: Any, value: Any) -> Any:
        rows = rows_of(builder, value)
        return [weighted_sum(builder, factors, rows) for factors in matrix.astype(float).tolist()]

    return intrinsic(
        lambda _typing, vector: define(Vector(vector.dtype, LANES, len(matrix)), (vector,), emit)
    )


_bt, _at, _a, _g, _gt = map(_times, (_BT, _AT, _AT.T, _G, _G.T))
_b_shared, _b_own = _times(_BT.T[:2]), _times(_BT.T[2:])  # a patch shares two lines with the one before
_at_even, _at_odd, _a_even, _a_odd = map(_times, (_AT[::2], _AT[1::2], _AT[::2].T, _AT[1::2].T))


@helper
def padded(channels: int) -> int:
    """The distance from one tile to the next in a plane."""
    return (channels + LANES - 1) // LANES * LANES


@kernel(_nrt=False)
def transform_filters(filters: Any, planes: Any, rows: Any) -> None:
    """G g Gᵀ, from 3 × 3 × M × N filters to planes of M × N."""
    count, pitch = filters.size // 9, planes.shape[1]
    for at in range(0, count, LANES):
        for j in range(3):
            column = load_rows(filters, j * count + at, 3 * count, LANES, 3)
            store_rows(rows, j * LANES, 3 * LANES, _g(column))
        for i in range(PATCH):
            store_rows(
                planes, i * PATCH * pitch + at, pitch, _g(load_rows(rows, 3 * i * LANES, LANES, LANES, 3))
            )


@helper
def filters_backward(planes: Any, filters: Any, rows: Any) -> None:
    """The transpose of `transform_filters`."""
    count, pitch = filters.size // 9, planes.shape[1]
    for at in range(0, count, LANES):
        for i in range(PATCH):
            line = load_rows(planes, i * PATCH * pitch + at, pitch, LANES, PATCH)
            store_rows(rows, 3 * i * LANES, LANES, _gt(line))
        for j in range(3):
            store_rows(
                filters, j * count + at, 3 * count, _gt(load_rows(rows, j * LANES, 3 * LANES, LANES, PATCH))
            )


@helper
def _locate(bordered: Any, strip: int) -> tuple[int, int]:
    """The row where a strip's patches start, counted through all the images; and its place in its image."""
    image, place = divmod(strip, bordered.shape[1] // TILE)
    return image * bordered.shape[1] + TILE * place, place


@kernel(_nrt=False)
def transform_inputs(x: Any, strip: int, planes: Any, tile: int, rows: Any) -> None:
    """Bᵀ d B for each patch of a strip of `x`, into the planes from number `tile` on."""
    width, channels, pitch = x.shape[2], x.shape[3], planes.shape[1]
    line, step = width * channels, padded(channels)
    top = _locate(x, strip)[0] * line
    for at in range(0, line, LANES):
        store_rows(rows, at, line, _bt(load_rows(x, top + at, line, LANES, PATCH)))
    for i in range(PATCH):
        for t in range(width // TILE):
            source, target = i * line + TILE * t * channels, i * PATCH * pitch + (tile + t) * step
            for c in range(0, channels, LANES):
                store_rows(
                    planes, target + c, pitch, _bt(load_rows(rows, source + c, channels, LANES, PATCH))
                )


@helper
def inputs_backward(planes: Any, tile: int, dx: Any, strip: int, rows: Any) -> None:
    """The transpose of `transform_inputs`. An image's strips must come in order, since they overlap."""
    width, channels, pitch = dx.shape[2], dx.shape[3], planes.shape[1]
    line = width * channels
    for i in range(PATCH):
        for t in range(width // TILE):
            source, target = i * PATCH * pitch + (tile + t) * channels, i * line + TILE * t * channels
            for c in range(0, channels, LANES):
                _overlap(load_rows(planes, source + c, pitch, LANES, PATCH), rows, target + c, channels, t)
    top, place = _locate(dx, strip)
    for at in range(0, line, LANES):
        _overlap(load_rows(rows, at, line, LANES, PATCH), dx, top * line + at, line, place)


@helper
def _overlap(values: Any, out: Any, at: int, stride: int, place: int) -> None:
    """Write B·values. The first two join what the patch before has left, if there was one."""
    shared = _b_shared(values)
    if place:
        shared += load_rows(out, at, stride, LANES, 2)
    store_rows(out, at, stride, shared)
    store_rows(out, at + 2 * stride, stride, _b_own(values))


@helper
def transform_outputs(planes: Any, tile: int, z: Any, winners: Any, strip: int, rows: Any) -> None:
    """Aᵀ m A for each tile of a strip of `z`, max-pooled 2×2 unless `winners` is empty.

    `winners` then says which of the four was largest, from 0 to 3 in reading order.
    """
    width, channels, pitch = z.shape[2], z.shape[3], planes.shape[1]
    side, z_line = 2 if winners.size else TILE, width * channels
    line, top = z_line * TILE // side, strip * side * z_line
    for i in range(PATCH):
        for t in range(width // side):
            source, target = i * PATCH * pitch + (tile + t) * channels, i * line + TILE * t * channels
            for c in range(0, channels, LANES):
                store_rows(
                    rows, target + c, channels, _at(load_rows(planes, source + c, pitch, LANES, PATCH))
                )
    if side == TILE:
        for at in range(0, line, LANES):
            store_rows(z, top + at, line, _at(load_rows(rows, at, line, LANES, PATCH)))
        return
    for column in range(0, z_line, channels):
        for at in range(column, column + channels, LANES):
            left = load_rows(rows, column + at, line, LANES, PATCH)
            right = load_rows(rows, column + at + channels, line, LANES, PATCH)
            first, second, third, fourth = _at_even(left), _at_even(right), _at_odd(left), _at_odd(right)
            upper, lower = maximum(first, second), maximum(third, fourth)
            winner = where_less(
                upper, lower, where_less(third, fourth, 3, 2), where_less(first, second, 1, 0)
            )
            store_rows(z, top + at, z_line, maximum(upper, lower))
            store_rows(winners, top + at, z_line, convert(winner, np.uint8))


@helper
def outputs_backward(dz: Any, winners: Any, strip: int, planes: Any, tile: int, rows: Any) -> None:
    """The transpose of `transform_outputs`. The gradient before pooling, mostly zeros, is never stored."""
    width, channels, pitch = dz.shape[2], dz.shape[3], planes.shape[1]
    side, z_line = 2 if winners.size else TILE, width * channels
    line, top = z_line * TILE // side, strip * side * z_line
    if side == TILE:
        for at in range(0, line, LANES):
            store_rows(rows, at, line, _a(load_rows(dz, top + at, line, LANES, TILE)))
    else:
        for column in range(0, z_line, channels):
            for at in range(column, column + channels, LANES):
                gradient = load_rows(dz, top + at, z_line, LANES, 2)
                winner = convert(load_rows(winners, top + at, z_line, LANES, 2), np.float32)
                for right in range(2):
                    upper = where_less(absolute(winner - right), 0.5, gradient, 0)
                    lower = where_less(absolute(winner - (right + 2)), 0.5, gradient, 0)
                    store_rows(rows, column + at + right * channels, line, _a_even(upper) + _a_odd(lower))
    for i in range(PATCH):
        for t in range(width // side):
            source, target = i * line + TILE * t * channels, i * PATCH * pitch + (tile + t) * channels
            for c in range(0, channels, LANES):
                store_rows(planes, target + c, pitch, _a(load_rows(rows, source + c, channels, LANES, TILE)))

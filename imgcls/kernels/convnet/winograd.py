"""The transforms of Winograd's F(4×4, 3×3) (Lavin and Gray 2016), and their transposes for the gradients.

A 3×3 filter g turns a 6×6 patch d into the 4×4 tile Aᵀ[(G g Gᵀ) ⊙ (Bᵀ d B)]A, with 36 products, not 144.
Each of the 36 positions has a *plane*: a matrix of tiles × channels, or for filters inputs × outputs.

Tiles are numbered in reading order through all the images. The planes hold `count` of them, from `first` on.
"""

from typing import Any

import numpy as np

from imgcls.kernels.convnet.squares import between, between_arrays, load_square, store_square
from imgcls.kernels.cpu import LANES
from imgcls.kernels.jit import helper, kernel
from imgcls.kernels.simd import absolute, convert, maximum, splat_rows, store, where_less, zeros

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

# Lines 1 and 2 of these differ only in signs, as do 3 and 4. Taking sums and differences saves a quarter.
_PAIRS = np.eye(PATCH)
_PAIRS[1:5, 1:5] = np.kron(np.eye(2), [[1, 1], [1, -1]])
_HALF_BT, _HALF_A = (np.linalg.solve(_PAIRS, matrix).round() for matrix in (_BT, _AT.T))

_bt = between_arrays([_PAIRS, _HALF_BT], [[0, 5], [1, 2], [3, 4]])
_add_b = between_arrays([_HALF_BT.T, _PAIRS], [[0, 5], [1, 3], [2, 4]], add=True)
_a, _at, _g, _gt = (between(each, each) for each in ([_PAIRS, _HALF_A], [_HALF_A.T, _PAIRS], [_G], [_G.T]))

# A tile has 2×2 pooling windows. These take one of the four places from each window, and spread them back.
_EVEN, _ODD = np.eye(TILE)[::2], np.eye(TILE)[1::2]
_first, _second, _third, _fourth = (between([i], [j]) for i in (_EVEN, _ODD) for j in (_EVEN, _ODD))
_spread = between([(_EVEN + _ODD).T], [(_EVEN + _ODD).T])
_PLACES, _CELLS = np.tile(np.arange(4, dtype=np.float32).reshape(2, 2), (2, 2)), TILE * TILE


@helper
def padded(channels: int) -> int:
    """The distance from one tile to the next in a plane."""
    return (channels + LANES - 1) // LANES * LANES


@helper
def _locate(array: Any, tile: int, side: int, border: int) -> int:
    """Where a tile starts in a map that has `side` rows and columns for each; with a border, its patch."""
    _, rows, columns, channels = array.shape
    strip, x = divmod(tile, (columns - 2 * border) // side)
    y = strip * side + (2 * (strip // (rows // side)) if border else 0)
    return int((y * columns + x * side) * channels)


@kernel(_nrt=False)
def transform_filters(filters: Any, planes: Any) -> None:
    """G g Gᵀ, from 3 × 3 × M × N filters to planes of M × N."""
    count, pitch = filters.size // 9, planes.shape[1]
    for at in range(0, count, LANES):
        store_square(planes, at, PATCH * pitch, pitch, _g(load_square(filters, at, 3 * count, count, 3)))


@helper
def filters_backward(planes: Any, filters: Any) -> None:
    count, pitch = filters.size // 9, planes.shape[1]
    for at in range(0, count, LANES):
        store_square(filters, at, 3 * count, count, _gt(load_square(planes, at, PATCH * pitch, pitch, PATCH)))


@kernel(_nrt=False)
def transform_inputs(x: Any, first: int, count: int, planes: Any) -> None:
    """Bᵀ d B for each patch of `x`."""
    line, channels, pitch = x.shape[2] * x.shape[3], x.shape[3], planes.shape[1]
    for tile in range(count):
        source, target = _locate(x, first + tile, TILE, 1), tile * padded(channels)
        for c in range(0, channels, LANES):
            _bt(x, source + c, line, channels, planes, target + c, PATCH * pitch, pitch)


@helper
def inputs_backward(planes: Any, first: int, count: int, dx: Any) -> None:
    """The tiles must come in order: the patches overlap, so an image's first one clears it for their sum."""
    _, rows, columns, channels = dx.shape
    line, pitch = columns * channels, planes.shape[1]
    for tile in range(count):
        target = _locate(dx, first + tile, TILE, 1)
        if target % (rows * line) == 0:
            for at in range(target, target + rows * line, LANES):
                store(dx, at, zeros(np.float32, LANES, 1))
        for c in range(0, channels, LANES):
            _add_b(planes, tile * channels + c, PATCH * pitch, pitch, dx, target + c, line, channels)


@helper
def transform_outputs(planes: Any, first: int, count: int, z: Any, winners: Any) -> None:
    """Aᵀ m A for each tile of `z`, max-pooled 2×2 unless `winners` is empty.

    `winners` then says which place in the window was largest, from 0 to 3 in reading order.
    """
    line, channels, pitch = z.shape[2] * z.shape[3], z.shape[3], planes.shape[1]
    for tile in range(count):
        target = _locate(z, first + tile, 2 if winners.size else TILE, 0)
        for c in range(0, channels, LANES):
            out = _at(load_square(planes, tile * channels + c, PATCH * pitch, pitch, PATCH))
            if winners.size:
                largest, winner = _pooled(out)
                store_square(z, target + c, line, channels, largest)
                store_square(winners, target + c, line, channels, convert(winner, np.uint8))
            else:
                store_square(z, target + c, line, channels, out)


@helper
def _pooled(tile: Any) -> tuple[Any, Any]:
    a, b, c, d = _first(tile), _second(tile), _third(tile), _fourth(tile)
    upper, lower = maximum(a, b), maximum(c, d)
    return maximum(upper, lower), where_less(upper, lower, where_less(c, d, 3, 2), where_less(a, b, 1, 0))


@helper
def outputs_backward(dz: Any, winners: Any, first: int, count: int, planes: Any) -> None:
    """The gradient before pooling, which is three quarters zeros, exists only in registers."""
    line, channels, pitch = dz.shape[2] * dz.shape[3], dz.shape[3], planes.shape[1]
    for tile in range(count):
        source = _locate(dz, first + tile, 2 if winners.size else TILE, 0)
        for c in range(0, channels, LANES):
            if winners.size:
                winner = _spread(convert(load_square(winners, source + c, line, channels, 2), np.float32))
                distance = absolute(winner - splat_rows(_PLACES, 0, 1, LANES, _CELLS))
                dout = where_less(distance, 0.5, _spread(load_square(dz, source + c, line, channels, 2)), 0)
            else:
                dout = load_square(dz, source + c, line, channels, TILE)
            store_square(planes, tile * channels + c, PATCH * pitch, pitch, _a(dout))

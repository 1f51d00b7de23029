"""3×3 convolution, with or without max-pooling, as 36 matrix products between Winograd's transforms.

The tiles go through in blocks, whose planes stay in the second-level cache.
"""

from typing import Any

import numpy as np

from imgcls.kernels.convnet.winograd import (
    PLANES,
    TILE,
    filters_backward,
    inputs_backward,
    outputs_backward,
    padded,
    transform_inputs,
    transform_outputs,
)
from imgcls.kernels.cpu import LANES, REGISTERS
from imgcls.kernels.jit import helper, kernel
from imgcls.kernels.memory import LINE_FLOATS
from imgcls.kernels.simd import fma, load, load_rows, prefetch, splat_rows, store_rows, zeros

ROWS = REGISTERS // 4
"""Of a register tile. It divides the number of channels, and its sums fill half of the registers."""
_WIDE = 2 * LANES
# A plain 1 or False is a type of its own to Numba, which would compile the callee again.
_ONE: Any = np.intp(1)
_NO: Any = np.False_


def _register_tile(lanes: int) -> Any:
    """ROWS × `lanes` of the product in `_multiply`, whose matrices start at `at`, `bt` and `ct`."""

    @helper
    def tile(
        a: Any, at: int, down: int, along: int, b: Any, bt: int, c: Any, ct: int, shape: Any, add: bool
    ) -> None:
        _, depth, columns = shape
        sums = load_rows(c, ct, columns, lanes, ROWS) if add else zeros(np.float32, lanes, ROWS)
        for p in range(depth):
            factors = splat_rows(a, at + p * along, down, lanes, ROWS)
            sums = fma(factors, load(b, bt + p * columns, lanes), sums)
        store_rows(c, ct, columns, sums)

    return tile


_wide_tile, _narrow_tile = _register_tile(_WIDE), _register_tile(LANES)


@kernel(_nrt=False)
def _multiply(plane: int, a: Any, down: int, along: int, b: Any, c: Any, shape: Any, add: bool) -> None:
    """C = A·B in one plane, or C += A·B. A[i, p] lies at i·down + p·along.

    `shape` is (rows, depth, columns). The rows are rounded up to whole register tiles.
    """
    rows, _, columns = shape
    for i in range(0, rows, ROWS):
        at, bt, ct = plane * a.shape[1] + i * down, plane * b.shape[1], plane * c.shape[1] + i * columns
        for j in range(0, columns - LANES, _WIDE):
            _wide_tile(a, at, down, along, b, bt + j, c, ct + j, shape, add)
        if columns % _WIDE:
            _narrow_tile(a, at, down, along, b, bt + columns - LANES, c, ct + columns - LANES, shape, add)


@kernel(_nrt=False)
def convolve(x: Any, filters: Any, z: Any, winners: Any, block: int, v: Any, m: Any) -> None:
    """z = x ∗ filters, max-pooled unless `winners` is empty, `block` tiles at a time.

    `filters` are planes of inputs × outputs. `v` and `m` are room for a block's planes of inputs and outputs.
    """
    tiles, inputs, outputs = _tile_count(x), x.shape[3], z.shape[3]
    for first in range(0, tiles, block):
        count = min(block, tiles - first)
        transform_inputs(x, first, count, v)
        for plane in range(PLANES):
            _multiply(plane, v, padded(inputs), _ONE, filters, m, (count, inputs, outputs), _NO)
            _fetch_ahead(x, first + block, block, tiles, plane)
            _fetch_ahead(z, first, block, tiles, plane)
        transform_outputs(m, first, count, z, winners)


@kernel(_nrt=False)
def convolve_backward(
    x: Any, turned: Any, dz: Any, winners: Any, dx: Any, dw: Any, block: int, v: Any, m: Any, sums: Any
) -> None:
    """The gradients of `convolve`: `dw` of the 3 × 3 × inputs × outputs filters, and `dx` unless it is empty.

    `turned` are the filters' planes as outputs × inputs, and `sums` is room for the planes of their gradient.
    `dz` must be zero outside the image, and `dx` holds nothing of use there.
    """
    tiles, inputs, outputs = _tile_count(x), x.shape[3], dz.shape[3]
    for first in range(0, tiles, block):
        count = min(block, tiles - first)
        transform_inputs(x, first, count, v)
        outputs_backward(dz, winners, first, count, m)
        for plane in range(PLANES):
            _multiply(plane, v, _ONE, padded(inputs), m, sums, (inputs, count, outputs), first > 0)
            _fetch_ahead(x, first + block, block, tiles, plane)
            _fetch_ahead(dz, first + block, block, tiles, plane)
            if dx.size:
                _multiply(plane, m, outputs, _ONE, turned, v, (count, outputs, inputs), _NO)
                _fetch_ahead(dx, first, block, tiles, plane)
        if dx.size:
            inputs_backward(v, first, count, dx)
    filters_backward(sums, dw)


@helper
def _fetch_ahead(array: Any, first: int, block: int, tiles: int, plane: int) -> None:
    """While the products keep the processor busy, fetch one plane's share of a block of a map."""
    share = block * array.size // (tiles * PLANES) + 1
    start = first * array.size // tiles + plane * share
    for at in range(start, start + share + LINE_FLOATS, LINE_FLOATS):
        prefetch(array, at)


@helper
def _tile_count(x: Any) -> int:
    return int(len(x) * (x.shape[1] // TILE) * (x.shape[2] // TILE))

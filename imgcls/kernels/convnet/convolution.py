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
ONE: Any = np.intp(1)
NO: Any = np.False_


def _register_tile(lanes: int) -> Any:
    """ROWS × `lanes` of the product in `multiply`. Each matrix comes with its offset and strides."""

    @helper
    def tile(left: Any, right: Any, out: Any, depth: int, add: bool, ahead: Any) -> None:
        (a, at, down, along), (b, bt, columns), (c, ct), (far, start, step) = left, right, out, ahead
        sums = load_rows(c, ct, columns, lanes, ROWS) if add else zeros(np.float32, lanes, ROWS)
        for p in range(depth):
            prefetch(far, start + p * step)
            factors = splat_rows(a, at + p * along, down, lanes, ROWS)
            sums = fma(factors, load(b, bt + p * columns, lanes), sums)
        store_rows(c, ct, columns, sums)

    return tile


_wide_tile, _narrow_tile = _register_tile(_WIDE), _register_tile(LANES)


@kernel(_nrt=False)
def multiply(
    plane: int, a: Any, down: int, along: int, b: Any, c: Any, shape: Any, add: bool, far: Any
) -> None:
    """C = A·B in one plane, or C += A·B. A[i, p] lies at i·down + p·along.

    `shape` is (rows, depth, columns). The rows are rounded up to whole register tiles. `far` is the operand
    that is too large to stay in the cache: its next plane is fetched meanwhile, a little at each step.
    """
    rows, depth, columns = shape
    start, step = (
        (plane + 1) * far.shape[1],
        min(LINE_FLOATS, far.shape[1] * ROWS * _WIDE // (rows * depth * columns)),
    )
    for i in range(0, rows, ROWS):
        left = a, plane * a.shape[1] + i * down, down, along
        for j in range(0, columns, _WIDE):
            right, out = (b, plane * b.shape[1] + j, columns), (c, plane * c.shape[1] + i * columns + j)
            if j + _WIDE <= columns:
                _wide_tile(left, right, out, depth, add, (far, start, step))
            else:
                _narrow_tile(left, right, out, depth, add, (far, start, step))
            start += depth * step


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
            multiply(plane, v, padded(inputs), ONE, filters, m, (count, inputs, outputs), NO, filters)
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
            multiply(plane, v, ONE, padded(inputs), m, sums, (inputs, count, outputs), first > 0, sums)
            _fetch_ahead(x, first + block, block, tiles, plane)
            _fetch_ahead(dz, first + block, block, tiles, plane)
            if dx.size:
                multiply(plane, m, outputs, ONE, turned, v, (count, outputs, inputs), NO, turned)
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

"""The two register tiles that every product in training is made of.

Both make `UNITS` rows of the result at a time. Five, because 10 and 100 classes then need no padding.
"""

from typing import Any

import numpy as np
from numba.extending import intrinsic

from imgcls.kernels import cpu
from imgcls.kernels.cpu import LANES, TILE_LANES
from imgcls.kernels.jit import helper
from imgcls.kernels.simd import Vector, define, fma, load, load_rows, rows_of, splat_rows, zeros

UNITS = 5
TILE_WIDTH = min(TILE_LANES, 32)  # batches are padded to whole tiles, so a wider one would waste more
DOT_ROWS = TILE_WIDTH // LANES
_PAIRS = UNITS * DOT_ROWS


@intrinsic
def _add_pair_products(_typing: Any, a: Any, b: Any, sums: Any) -> Any:
    """Row i·len(b) + j of `sums` gains a[i]·b[j], lane by lane."""

    def emit(_context: Any, builder: Any, left: Any, right: Any, before: Any) -> Any:
        pairs = [(x, y) for x in rows_of(builder, left) for y in rows_of(builder, right)]
        return [
            cpu.call(builder, f"llvm.fmuladd.v{LANES}f32", total.type, x, y, total)
            for (x, y), total in zip(pairs, rows_of(builder, before), strict=True)
        ]

    return define(sums, (a, b, sums), emit)


@intrinsic
def _pair_totals(_typing: Any, sums: Any) -> Any:
    """UNITS × DOT_ROWS: the total of each row of `sums`. Several rows share each shuffle."""

    def totals(builder: Any, rows: list[Any]) -> Any:
        packed, half = cpu.join(builder, rows), LANES // 2
        while half:
            low = [2 * half * row + lane for row in range(DOT_ROWS) for lane in range(half)]
            high = [lane + half for lane in low]
            packed = builder.fadd(cpu.lanes_of(builder, packed, low), cpu.lanes_of(builder, packed, high))
            half //= 2
        return packed

    def emit(_context: Any, builder: Any, value: Any) -> Any:
        rows = rows_of(builder, value)
        return [totals(builder, rows[start : start + DOT_ROWS]) for start in range(0, _PAIRS, DOT_ROWS)]

    return define(Vector(sums.dtype, DOT_ROWS, UNITS), (sums,), emit)


@helper
def dots(a: Any, a_start: int, a_pitch: int, b: Any, b_start: int, b_pitch: int, length: int) -> Any:
    """UNITS × DOT_ROWS: rows of `a` times rows of `b`, over `length` rounded up to whole registers."""
    sums = zeros(np.float32, LANES, _PAIRS)
    for p in range(0, length, LANES):
        left = load_rows(a, a_start + p, a_pitch, LANES, UNITS)
        sums = _add_pair_products(left, load_rows(b, b_start + p, b_pitch, LANES, DOT_ROWS), sums)
    return _pair_totals(sums)


@helper
def product_tile(
    a: Any, a_start: int, a_pitch: int, a_step: int, b: Any, b_start: int, b_pitch: int, count: int
) -> Any:
    """UNITS × TILE_WIDTH: row i is Σⱼ a[a_start + i·a_pitch + j·a_step] times row j of `b`."""
    sums = zeros(np.float32, TILE_WIDTH, UNITS)
    for j in range(count):
        factors = splat_rows(a, a_start + j * a_step, a_pitch, TILE_WIDTH, UNITS)
        sums = fma(factors, load(b, b_start + j * b_pitch, TILE_WIDTH), sums)
    return sums

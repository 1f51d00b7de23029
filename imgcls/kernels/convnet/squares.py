"""Squares of vectors, held in registers: a `Vector` whose rows are a square's cells in reading order."""

import math
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import chain
from typing import Any

from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from imgcls.kernels.cpu import LANES
from imgcls.kernels.simd import (
    Vector,
    address,
    are_constant,
    define,
    float_function,
    literal_intrinsic,
    read,
    rows_of,
)

Factors = Sequence[NDArray[Any]]
"""A matrix, as a product of sparser ones."""

_PLACE = (types.intp,) * 3


def _pointers(context: Any, builder: Any, array: Any, values: Any, side: int) -> list[list[Any]]:
    """The rows of a square whose cell (i, j) is the `LANES` elements from offset + i·down + j·across on."""
    data, offset, down, across = values[:4]
    first = address(context, builder, array, data, offset)
    starts = [builder.gep(first, [builder.mul(down, down.type(i))]) for i in range(side)]
    return [[builder.gep(at, [builder.mul(across, across.type(j))]) for j in range(side)] for at in starts]


def _write(builder: Any, pointer: Any, cell: Any) -> None:
    builder.store(cell, builder.bitcast(pointer, cell.type.as_pointer()), align=1)


@literal_intrinsic
def load_square(_typing: Any, array: Any, offset: Any, down: Any, across: Any, side: Any) -> Any:
    if not are_constant(side):
        return None

    def emit(context: Any, builder: Any, *values: Any) -> Any:
        pointers = chain(*_pointers(context, builder, array, values, side.literal_value))
        return [read(builder, at, context.get_data_type(array.dtype), LANES) for at in pointers]

    return define(Vector(array.dtype, LANES, side.literal_value**2), (array, *_PLACE, side), emit)


@intrinsic
def store_square(_typing: Any, array: Any, offset: Any, down: Any, across: Any, square: Any) -> Any:
    def emit(context: Any, builder: Any, *values: Any) -> None:
        pointers = chain(*_pointers(context, builder, array, values, math.isqrt(square.rows)))
        for at, cell in zip(pointers, rows_of(builder, values[4]), strict=True):
            _write(builder, at, cell)

    return define(types.none, (array, *_PLACE, Vector(array.dtype, LANES, square.rows)), emit)


def between(left: Factors, right: Factors) -> Any:
    """An intrinsic for `left @ square @ right.T`."""

    def emit(_context: Any, builder: Any, square: Any) -> Any:
        cells, side = rows_of(builder, square), left[-1].shape[1]
        return _product(builder, left, (cells[j::side] for j in range(side)), right)

    return intrinsic(
        lambda _, square: define(Vector(square.dtype, LANES, len(left[0]) ** 2), (square,), emit)
    )


def between_arrays(matrix: Factors, groups: Sequence[list[int]], add: bool = False) -> Any:
    """An intrinsic for target = `matrix @ source @ matrix.T`, or +=.

    It takes (array, offset, down, across) for each. A 6×6 square does not fit in the registers, and reading
    again is quicker than spilling. So each of the `groups` of the result's rows reads the source anew.
    """

    def typed(_: Any, source: Any, _a: Any, _b: Any, _c: Any, target: Any, _d: Any, _e: Any, _f: Any) -> Any:
        def emit(context: Any, builder: Any, *values: Any) -> None:
            fetch = partial(read, builder, element=context.get_data_type(source.dtype), lanes=LANES)
            sources = _pointers(context, builder, source, values[:4], matrix[-1].shape[1])
            targets = _pointers(context, builder, target, values[4:], len(matrix[0]))
            for group in groups:
                columns = (list(map(fetch, column)) for column in zip(*sources, strict=True))
                cells = _product(builder, [matrix[0][group], *matrix[1:]], columns, matrix)
                for at, cell in zip(chain(*(targets[i] for i in group)), cells, strict=True):
                    _write(builder, at, builder.fadd(cell, fetch(at)) if add else cell)

        return define(types.none, (source, *_PLACE, target, *_PLACE), emit)

    return intrinsic(typed)


def _product(builder: Any, left: Factors, columns: Iterable[Any], right: Factors) -> list[Any]:
    def times(factors: Factors, cells: Any) -> Any:
        for matrix in reversed(factors):
            cells = [_weighted_sum(builder, row, cells) for row in matrix]
        return cells

    half_way = [times(left, column) for column in columns]
    return [cell for row in zip(*half_way, strict=True) for cell in times(right, row)]


def _weighted_sum(builder: Any, weights: NDArray[Any], cells: Any) -> Any:
    """With no work for the zeros. LLVM drops a product with 1, and turns a·(±1) + b into a sum."""
    kind, terms = cells[0].type, zip(weights.astype(float).tolist(), cells, strict=True)
    (first, total), *others = sorted((term for term in terms if term[0]), key=lambda term: term[0] != 1)
    total = builder.fmul(total, kind([first] * LANES))
    for factor, cell in others:
        total = float_function("fmuladd")(builder, types.float32, cell, kind([factor] * LANES), total)
    return total

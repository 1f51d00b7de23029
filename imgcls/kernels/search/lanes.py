"""The vector operations that only the search needs. They follow the rules of `imgcls.kernels.simd`."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from imgcls.kernels import cpu
from imgcls.kernels.cpu import I32, I64
from imgcls.kernels.simd import (
    Vector,
    address,
    are_constant,
    define,
    float_function,
    fold,
    lanewise,
    less,
    literal_intrinsic,
    read,
    repeat,
    rows_of,
    transposed,
)


@literal_intrinsic
def gather_rows(_typing: Any, array: Any, starts: Any, offset: Any, lanes: Any, rows: Any) -> Any:
    """Row r is the elements from starts[r] + offset on."""
    if not are_constant(lanes, rows):
        return None
    result = Vector(array.dtype, lanes.literal_value, rows.literal_value)

    def emit(context: Any, builder: Any, data: Any, table: Any, column: Any, *_: Any) -> Any:
        first, element = address(context, builder, array, data, column), context.get_data_type(array.dtype)
        steps = (builder.load(address(context, builder, starts, table, I64(r))) for r in range(result.rows))
        return [read(builder, builder.gep(first, [step]), element, result.lanes) for step in steps]

    return define(result, (array, starts, types.intp, lanes, rows), emit)


@intrinsic
def add_in_order(_typing: Any, sums: Any, terms: Any) -> Any:
    """Lane r of `sums`, plus the floats in row r of `terms` one by one, rounded as a plain loop would."""

    def emit(_context: Any, builder: Any, before: Any, value: Any) -> Any:
        rows, size, totals = rows_of(builder, value), terms.lanes, []
        for first in range(0, terms.rows, size):
            total = cpu.lanes_of(builder, builder.extract_value(before, 0), range(first, first + size))
            for column in transposed(builder, rows[first : first + size]):
                total = builder.fadd(total, column)
            totals.append(total)
        return [cpu.join(builder, totals)]

    return define(sums, (sums, terms), emit)


@intrinsic
def row_totals(_typing: Any, vector: Any) -> Any:
    """Lane r is the sum of the integers in row r."""
    result = Vector(vector.dtype, vector.rows)

    def emit(context: Any, builder: Any, value: Any) -> Any:
        totals = context.get_value_type(result).element(None)
        for index, row in enumerate(rows_of(builder, value)):
            totals = builder.insert_element(totals, fold(builder, builder.add, row), I32(index))
        return [totals]

    return define(result, (vector,), emit)


@intrinsic
def greatest(_typing: Any, vector: Any) -> Any:
    """The greatest lane of a single row."""

    def emit(_context: Any, builder: Any, value: Any) -> Any:
        def greater(a: Any, b: Any) -> Any:
            return builder.select(less(builder, vector.dtype, a, b), b, a)

        return fold(builder, greater, builder.extract_value(value, 0))

    return define(vector.dtype, (vector,), emit)


@intrinsic
def clear_first(_typing: Any, vector: Any, count: Any) -> Any:
    """Zero the first `count` lanes of each row."""

    def emit(_context: Any, builder: Any, value: Any, first: Any) -> Any:
        numbers = ir.VectorType(I32, vector.lanes)(list(range(vector.lanes)))
        cleared = builder.icmp_signed("<", numbers, repeat(builder, builder.trunc(first, I32), vector.lanes))
        return [builder.select(cleared, row.type(None), row) for row in rows_of(builder, value)]

    return define(vector, (vector, types.intp), emit)


@intrinsic
def reinterpret(_typing: Any, vector: Any, dtype: Any) -> Any:
    """The same bits as lanes of another type, like `view`."""
    element = dtype.instance_type
    result = Vector(element, vector.lanes * vector.dtype.bitwidth // element.bitwidth, vector.rows)

    def emit(context: Any, builder: Any, value: Any, _dtype: Any) -> Any:
        return [
            builder.bitcast(row, context.get_value_type(result).element) for row in rows_of(builder, value)
        ]

    return define(result, (vector, dtype), emit)


@intrinsic
def rounded(_typing: Any, vector: Any) -> Any:
    """Floats rounded to the nearest whole number."""
    return lanewise(float_function("rint"), vector)


@intrinsic
def byte_distances(_typing: Any, a: Any, b: Any, sums: Any) -> Any:
    """sums + Σ |a − b| over the eight bytes of each int64 lane. Rows must fill whole registers."""
    return lanewise(lambda builder, _, *values: cpu.byte_distances(builder, *values), a, b, sums)


@intrinsic
def dot_pairs(_typing: Any, unsigned: Any, signed: Any, sums: Any) -> Any:
    """sums + Σ uint8·int8 over the two bytes of each int16 lane, where `cpu.HAS_PAIR_DOT`."""
    return lanewise(lambda builder, _, *values: cpu.dot_pairs(builder, *values), unsigned, signed, sums)


@intrinsic
def lanes_within(_typing: Any, vector: Any, low: Any, high: Any) -> Any:
    """An int64 whose bit i says that low ≤ lane i ≤ high, for one row of at most 64 unsigned lanes."""

    def emit(_context: Any, builder: Any, value: Any, *ends: Any) -> Any:
        row = builder.extract_value(value, 0)
        above, below = (
            builder.icmp_unsigned(test, row, repeat(builder, end, vector.lanes))
            for test, end in zip((">=", "<="), ends, strict=True)
        )
        return builder.zext(builder.bitcast(builder.and_(above, below), ir.IntType(vector.lanes)), I64)

    return define(types.int64, (vector, vector.dtype, vector.dtype), emit)


@intrinsic
def lowest_bit(_typing: Any, _bits: Any) -> Any:
    """The position of the lowest set bit."""
    return define(types.int64, (types.int64,), lambda _, builder, bits: builder.cttz(bits, ir.IntType(1)(0)))

"""Explicit vectors for Numba kernels, on LLVM's portable vector types.

A vector is `rows` × `lanes` numbers held in registers; LLVM splits a long row over several. It lives in local
variables only. `+ - * /` and the functions here work lane by lane, and repeat a scalar or a single row as
NumPy would. So a register tile of C = A·B (A is M×K, B is K×N) reads:

    tile = zeros(np.float32, TILE_LANES, TILE_ROWS)
    for p in range(K):
        tile = fma(splat_rows(a, i * K + p, K, TILE_LANES, TILE_ROWS), load(b, p * N + j, TILE_LANES), tile)
    store_rows(c, i * N + j, N, tile)

Offsets and strides count elements from the start of a C-ordered array of any shape, and are not checked.
`lanes` and `rows` must be constants: literals, globals or closure variables, not expressions.
"""

import operator
from collections.abc import Callable
from functools import reduce
from typing import Any

from llvmlite import ir
from numba import types
from numba.core.typing import signature
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic, lower_builtin, models, register_model

from imgcls.kernels import cpu
from imgcls.kernels.cpu import I8, I32

Emitter = Callable[..., Any]
literal_intrinsic = intrinsic(prefer_literal=True)


class Vector(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any, lanes: int, rows: int = 1) -> None:
        self.dtype, self.lanes, self.rows = dtype, lanes, rows
        super().__init__(f"Vector({dtype}, {lanes}, {rows})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: Vector) -> None:
        row = ir.VectorType(manager.lookup(vector.dtype).get_value_type(), vector.lanes)
        super().__init__(manager, vector, ir.ArrayType(row, vector.rows))


def define(result: Any, arguments: tuple[Any, ...], emit: Emitter) -> Any:
    """An intrinsic's signature and code. `emit(context, builder, *values)` returns a vector as its rows."""

    def generate(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        value = emit(context, builder, *values)
        if not isinstance(result, Vector):
            return context.get_dummy_value() if result == types.none else value
        packed = context.get_value_type(result)(ir.Undefined)
        for index, one in enumerate(value):
            packed = builder.insert_value(packed, one, index)
        return packed

    return result(*arguments), generate


def rows_of(builder: Any, vector: Any) -> list[Any]:
    return [builder.extract_value(vector, index) for index in range(vector.type.count)]


def address(context: Any, builder: Any, kind: Any, array: Any, offset: Any) -> Any:
    return builder.gep(context.make_array(kind)(context, builder, array).data, [offset])


def read(builder: Any, pointer: Any, element: Any, lanes: int) -> Any:
    return builder.load(builder.bitcast(pointer, ir.VectorType(element, lanes).as_pointer()), align=1)


def repeat(builder: Any, value: Any, lanes: int) -> Any:
    single = builder.insert_element(ir.VectorType(value.type, 1)(ir.Undefined), value, I32(0))
    return cpu.lanes_of(builder, single, [0] * lanes)


def _strided(context: Any, builder: Any, kind: Any, values: Any, rows: int) -> list[Any]:
    array, offset, stride = values
    first = address(context, builder, kind, array, offset)
    return [builder.gep(first, [builder.mul(stride, stride.type(index))]) for index in range(rows)]


def are_constant(*literals: Any) -> bool:
    return all(isinstance(literal, types.IntegerLiteral) for literal in literals)


@literal_intrinsic
def zeros(_typing: Any, dtype: Any, lanes: Any, rows: Any) -> Any:
    if not are_constant(lanes, rows):
        return None
    result = Vector(dtype.instance_type, lanes.literal_value, rows.literal_value)
    return result(dtype, lanes, rows), lambda context, *_: context.get_constant_null(result)


@literal_intrinsic
def load(_typing: Any, array: Any, offset: Any, lanes: Any) -> Any:
    """One row: `lanes` consecutive elements."""
    if not are_constant(lanes):
        return None

    def emit(context: Any, builder: Any, data: Any, start: Any, _lanes: Any) -> Any:
        pointer = address(context, builder, array, data, start)
        return [read(builder, pointer, context.get_data_type(array.dtype), lanes.literal_value)]

    return define(Vector(array.dtype, lanes.literal_value), (array, types.intp, lanes), emit)


def _row_reader(fetch: Emitter) -> Any:
    def reader(_typing: Any, array: Any, offset: Any, stride: Any, lanes: Any, rows: Any) -> Any:
        if not are_constant(lanes, rows):
            return None
        result = Vector(array.dtype, lanes.literal_value, rows.literal_value)

        def emit(context: Any, builder: Any, *values: Any) -> Any:
            pointers = _strided(context, builder, array, values[:3], result.rows)
            return [fetch(builder, at, context.get_data_type(array.dtype), result.lanes) for at in pointers]

        return define(result, (array, types.intp, types.intp, lanes, rows), emit)

    return literal_intrinsic(reader)


load_rows = _row_reader(read)
"""`load_rows(array, offset, stride, lanes, rows)`: row r is the elements from offset + r·stride on."""
splat_rows = _row_reader(lambda builder, pointer, _, lanes: repeat(builder, builder.load(pointer), lanes))
"""`splat_rows(array, offset, stride, lanes, rows)`: row r repeats the element at offset + r·stride."""


def _write(builder: Any, pointer: Any, value: Any) -> None:
    builder.store(value, builder.bitcast(pointer, value.type.as_pointer()), align=1)


@intrinsic
def store(_typing: Any, array: Any, offset: Any, vector: Any) -> Any:
    """Write a vector of one row, whose type must be the array's."""

    def emit(context: Any, builder: Any, data: Any, start: Any, value: Any) -> None:
        _write(builder, address(context, builder, array, data, start), builder.extract_value(value, 0))

    return define(types.none, (array, types.intp, Vector(array.dtype, vector.lanes)), emit)


@intrinsic
def store_rows(_typing: Any, array: Any, offset: Any, stride: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, *values: Any) -> None:
        pointers = _strided(context, builder, array, values[:3], vector.rows)
        for pointer, value in zip(pointers, rows_of(builder, values[3]), strict=True):
            _write(builder, pointer, value)

    written = Vector(array.dtype, vector.lanes, vector.rows)
    return define(types.none, (array, types.intp, types.intp, written), emit)


@intrinsic
def prefetch(_typing: Any, array: Any, offset: Any) -> Any:
    """Ask for the cache line at `offset`, which may lie outside the array."""

    def emit(context: Any, builder: Any, data: Any, start: Any) -> None:
        pointer = builder.bitcast(address(context, builder, array, data, start), I8.as_pointer())
        cpu.call(builder, "llvm.prefetch.p0", ir.VoidType(), pointer, I32(0), I32(3), I32(1))

    return define(types.none, (array, types.intp), emit)


@literal_intrinsic
def row(_typing: Any, vector: Any, index: Any) -> Any:
    """The row at a constant index."""
    if not are_constant(index):
        return None

    def emit(_context: Any, builder: Any, value: Any, _index: Any) -> Any:
        return [builder.extract_value(value, index.literal_value)]

    return define(Vector(vector.dtype, vector.lanes), (vector, index), emit)


def transposed(builder: Any, rows: list[Any]) -> list[Any]:
    """Swap the off-diagonal blocks of a square, for each size of block."""
    size, span = len(rows), 1
    while span < size:
        upper = [lane - span + size if lane & span else lane for lane in range(size)]
        masks = [ir.VectorType(I32, size)([lane + shift for lane in upper]) for shift in (0, span)]
        rows = [
            builder.shuffle_vector(rows[r & ~span], rows[r | span], masks[bool(r & span)])
            for r in range(size)
        ]
        span *= 2
    return rows


@intrinsic
def transpose(_typing: Any, square: Any) -> Any:
    return define(square, (square,), lambda _, builder, value: transposed(builder, rows_of(builder, value)))


@intrinsic
def convert(_typing: Any, vector: Any, dtype: Any) -> Any:
    """Like `astype`. Numba has no float16, so uint16 lanes made floats are read as float16 bit patterns."""
    result = Vector(dtype.instance_type, vector.lanes, vector.rows)

    def one(builder: Any, value: Any, wanted: Any) -> Any:
        source, target = vector.dtype, result.dtype
        if source == types.uint16 and isinstance(target, types.Float):
            value, source = cpu.half_to_float(builder, value), types.float32
        wider = target.bitwidth > source.bitwidth
        if value.type == wanted:
            return value
        if isinstance(source, types.Float):
            to_integer = "fptosi" if getattr(target, "signed", False) else "fptoui"
            name = ("fpext" if wider else "fptrunc") if isinstance(target, types.Float) else to_integer
        elif isinstance(target, types.Float):
            name = "sitofp" if source.signed else "uitofp"
        else:
            name = ("sext" if source.signed else "zext") if wider else "trunc"
        return getattr(builder, name)(value, wanted)

    def emit(context: Any, builder: Any, value: Any, _dtype: Any) -> Any:
        return [
            one(builder, each, context.get_value_type(result).element) for each in rows_of(builder, value)
        ]

    return define(result, (vector, dtype), emit)


def lanewise(operation: Emitter, *arguments: Any) -> Any:
    """Define `operation(builder, dtype, *rows)` over vectors of one type and length, and scalars."""
    vectors = [argument for argument in arguments if isinstance(argument, Vector)]
    if len({(vector.dtype, vector.lanes) for vector in vectors}) != 1:
        return None
    result = max(vectors, key=lambda vector: vector.rows)

    def spread(context: Any, builder: Any, kind: Any, value: Any) -> list[Any]:
        if isinstance(kind, Vector):
            return rows_of(builder, value) * (result.rows if kind.rows == 1 else 1)
        return [repeat(builder, context.cast(builder, value, kind, result.dtype), result.lanes)] * result.rows

    def emit(context: Any, builder: Any, *values: Any) -> Any:
        operands = (spread(context, builder, *pair) for pair in zip(arguments, values, strict=True))
        return [operation(builder, result.dtype, *each) for each in zip(*operands, strict=True)]

    return define(result, arguments, emit)


def _define_operator(functions: tuple[Any, ...], for_floats: str, for_integers: str) -> None:
    def operation(builder: Any, dtype: Any, a: Any, b: Any) -> Any:
        name = for_floats if isinstance(dtype, types.Float) else for_integers
        return getattr(builder, "udiv" if name == "sdiv" and not dtype.signed else name)(a, b)

    def generic(_template: Any, arguments: Any, _keywords: Any) -> Any:
        found = lanewise(operation, *arguments)
        return found and signature(found[0].return_type, *arguments)

    def lower(context: Any, builder: Any, typed: Any, values: Any) -> Any:
        return lanewise(operation, *typed.args)[1](context, builder, typed, values)

    for function in functions:
        infer_global(function)(type("VectorOperator", (AbstractTemplate,), {"generic": generic}))
        for operands in ((Vector, Vector), (Vector, types.Number), (types.Number, Vector)):
            lower_builtin(function, *operands)(lower)


_define_operator((operator.add, operator.iadd), "fadd", "add")
_define_operator((operator.sub, operator.isub), "fsub", "sub")
_define_operator((operator.mul, operator.imul), "fmul", "mul")
_define_operator((operator.truediv, operator.itruediv), "fdiv", "sdiv")


def less(builder: Any, dtype: Any, a: Any, b: Any) -> Any:
    if isinstance(dtype, types.Float):
        return builder.fcmp_ordered("<", a, b)
    return (builder.icmp_signed if dtype.signed else builder.icmp_unsigned)("<", a, b)


def float_function(name: str) -> Emitter:
    def operation(builder: Any, dtype: Any, *values: Any) -> Any:
        kind = values[0].type
        return cpu.call(builder, f"llvm.{name}.v{kind.count}f{dtype.bitwidth}", kind, *values)

    return operation


@intrinsic
def fma(_typing: Any, a: Any, b: Any, c: Any) -> Any:
    """a·b + c on floats, rounded once where the processor can."""
    return lanewise(float_function("fmuladd"), a, b, c)


@intrinsic
def sqrt(_typing: Any, a: Any) -> Any:
    return lanewise(float_function("sqrt"), a)


@intrinsic
def absolute(_typing: Any, a: Any) -> Any:
    """Of floats."""
    return lanewise(float_function("fabs"), a)


@intrinsic
def maximum(_typing: Any, a: Any, b: Any) -> Any:
    """`a` where either is NaN."""
    return lanewise(lambda builder, dtype, x, y: builder.select(less(builder, dtype, x, y), y, x), a, b)


@intrinsic
def minimum(_typing: Any, a: Any, b: Any) -> Any:
    """`a` where either is NaN."""
    return lanewise(lambda builder, dtype, x, y: builder.select(less(builder, dtype, y, x), y, x), a, b)


@intrinsic
def where_less(_typing: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """`then` where a < b, else `otherwise`."""

    def operation(builder: Any, dtype: Any, x: Any, y: Any, yes: Any, no: Any) -> Any:
        return builder.select(less(builder, dtype, x, y), yes, no)

    return lanewise(operation, a, b, then, otherwise)


@intrinsic
def dot_bytes(_typing: Any, unsigned: Any, signed: Any, sums: Any) -> Any:
    """sums + Σ uint8·int8 over the four bytes in each int32 lane. Rows must fill whole registers."""
    return lanewise(lambda builder, _, *values: cpu.dot_bytes(builder, *values), unsigned, signed, sums)


@intrinsic
def dot_words(_typing: Any, a: Any, b: Any, sums: Any) -> Any:
    """sums + Σ int16·int16 over the two halves of each int32 lane. Rows must fill whole registers."""
    return lanewise(lambda builder, _, *values: cpu.dot_words(builder, *values), a, b, sums)


def fold(builder: Any, combine: Emitter, lanes: Any) -> Any:
    """Combine a power-of-two number of lanes pairwise, down to a scalar."""
    while (half := lanes.type.count // 2) > 0:
        lanes = combine(*(cpu.lanes_of(builder, lanes, range(start, start + half)) for start in (0, half)))
    return builder.extract_element(lanes, I32(0))


@intrinsic
def total(_typing: Any, vector: Any) -> Any:
    """The sum of all rows and lanes, taken pairwise. The number of lanes must be a power of two."""

    def emit(_context: Any, builder: Any, value: Any) -> Any:
        add = builder.fadd if isinstance(vector.dtype, types.Float) else builder.add
        return fold(builder, add, reduce(add, rows_of(builder, value)))

    return define(vector.dtype, (vector,), emit)

"""All that depends on the processor: register sizes, and instructions that LLVM does not find by itself.

The emitters take an IR builder and LLVM vectors. All but `dot_pairs` have a portable form.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import binding, ir
from numba.core import cgutils, codegen, config

# Under emulation the machine is not what this process runs as, and LLVM compiles for the process.
_ARM = binding.get_process_triple().startswith(("arm64", "aarch64"))
_FLAGS = codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
FEATURES = frozenset(flag[1:] for flag in _FLAGS.split(",") if flag.startswith("+"))
"""What the compile target may use: the host's features, unless NUMBA_CPU_FEATURES says otherwise."""

_AVX512 = {"avx512f", "avx512bw"} <= FEATURES
VECTOR_BYTES = 64 if _AVX512 else 32 if "avx2" in FEATURES else 16
LANES = VECTOR_BYTES // 4
"""float32 or int32 values in one register."""
REGISTERS = 32 if _AVX512 or _ARM else 16

TILE_ROWS = 6
TILE_LANES = LANES * REGISTERS // 8
"""TILE_ROWS × TILE_LANES 32-bit sums fill three quarters of the registers, and leave room for operands."""

_VNNI = "avx512vnni" in FEATURES if _AVX512 else "avxvnni" in FEATURES
HAS_BYTE_DOT = _VNNI or "dotprod" in FEATURES
"""Whether `dot_bytes` is one instruction, and so twice as fast as `dot_words`."""
HAS_PAIR_DOT = "avx2" in FEATURES and not HAS_BYTE_DOT
"""Whether `dot_pairs` exists and is the way to that speed, for bytes whose sums stay within int16."""

I8, I16, I32, I64 = (ir.IntType(bits) for bits in (8, 16, 32, 64))


def lanes_of(builder: Any, vector: Any, indices: Any) -> Any:
    """A vector of the chosen lanes."""
    chosen = list(indices)
    return builder.shuffle_vector(vector, vector, ir.Constant(ir.VectorType(I32, len(chosen)), chosen))


def join(builder: Any, parts: list[Any]) -> Any:
    """A power-of-two number of equal vectors, end to end."""
    while len(parts) > 1:
        count = 2 * parts[0].type.count
        mask = ir.Constant(ir.VectorType(I32, count), list(range(count)))
        parts = [builder.shuffle_vector(a, b, mask) for a, b in zip(parts[::2], parts[1::2], strict=True)]
    return parts[0]


def call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def _by_register(builder: Any, emit: Callable[..., Any], *vectors: Any) -> Any:
    """Apply an instruction to integer vectors that span several registers."""
    lanes = 8 * VECTOR_BYTES // vectors[0].type.element.width
    registers = (range(start, start + lanes) for start in range(0, vectors[0].type.count, lanes))
    return join(builder, [emit(*(lanes_of(builder, v, part) for v in vectors)) for part in registers])


def _split(builder: Any, register: Any, element: Any) -> Any:
    return builder.bitcast(register, ir.VectorType(element, 8 * VECTOR_BYTES // element.width))


def _widen(extend: Callable[..., Any], vector: Any) -> Any:
    return extend(vector, ir.VectorType(ir.IntType(2 * vector.type.element.width), vector.type.count))


def _add_pairs(builder: Any, terms: Any) -> Any:
    return builder.add(*(lanes_of(builder, terms, range(start, terms.type.count, 2)) for start in (0, 1)))


def _add_unsigned_pairs(builder: Any, terms: Any) -> Any:
    """Half as many lanes, twice as wide."""
    if not _ARM:
        return _add_pairs(builder, _widen(builder.zext, terms))
    count, bits = terms.type.count, terms.type.element.width
    name = f"llvm.aarch64.neon.uaddlp.v{count // 2}i{2 * bits}.v{count}i{bits}"
    return call(builder, name, ir.VectorType(ir.IntType(2 * bits), count // 2), terms)


def dot_bytes(builder: Any, unsigned: Any, signed: Any, total: Any) -> Any:
    """total + Σ unsigned·signed over the four bytes of each 32-bit lane."""

    def emit(a: Any, b: Any, sums: Any) -> Any:
        if _VNNI:
            return call(builder, f"llvm.x86.avx512.vpdpbusd.{8 * VECTOR_BYTES}", sums.type, sums, a, b)
        a, b = _split(builder, a, I8), _split(builder, b, I8)
        if "dotprod" in FEATURES:  # it takes two signed operands: a·b = (a − 128)·b − (−128)·b
            name, shift = "llvm.aarch64.neon.sdot.v4i32.v16i8", a.type([-128] * 16)
            shifted = call(builder, name, sums.type, sums, builder.xor(a, shift), b)
            return builder.sub(shifted, call(builder, name, sums.type, sums.type(None), shift, b))
        products = _widen(builder.sext, builder.mul(_widen(builder.zext, a), _widen(builder.sext, b)))
        return builder.add(sums, _add_pairs(builder, _add_pairs(builder, products)))

    return _by_register(builder, emit, unsigned, signed, total)


def dot_pairs(builder: Any, unsigned: Any, signed: Any, total: Any) -> Any:
    """total + Σ unsigned·signed over the two bytes of each 16-bit lane. Σ saturates; the total wraps."""

    def emit(a: Any, b: Any, sums: Any) -> Any:
        name = "llvm.x86.avx512.pmaddubs.w.512" if _AVX512 else "llvm.x86.avx2.pmadd.ub.sw"
        return builder.add(sums, call(builder, name, sums.type, *(_split(builder, v, I8) for v in (a, b))))

    return _by_register(builder, emit, unsigned, signed, total)


def dot_words(builder: Any, left: Any, right: Any, total: Any) -> Any:
    """total + Σ left·right over the two int16 halves of each 32-bit lane."""

    def emit(a: Any, b: Any, sums: Any) -> Any:
        if _VNNI:
            return call(builder, f"llvm.x86.avx512.vpdpwssd.{8 * VECTOR_BYTES}", sums.type, sums, a, b)
        a, b = _split(builder, a, I16), _split(builder, b, I16)
        if "avx2" in FEATURES:
            name = "llvm.x86.avx512.pmaddw.d.512" if _AVX512 else "llvm.x86.avx2.pmadd.wd"
            return builder.add(sums, call(builder, name, sums.type, a, b))
        for half in (range(start, a.type.count, 2) for start in (0, 1)):  # on NEON, one `smlal` each
            x, y = (_widen(builder.sext, lanes_of(builder, words, half)) for words in (a, b))
            sums = builder.add(sums, builder.mul(x, y))
        return sums

    return _by_register(builder, emit, left, right, total)


def byte_distances(builder: Any, left: Any, right: Any, total: Any) -> Any:
    """total + Σ |left − right| over the eight unsigned bytes of each 64-bit lane."""

    def emit(a: Any, b: Any, sums: Any) -> Any:
        a, b = _split(builder, a, I8), _split(builder, b, I8)
        if "avx2" in FEATURES:
            name = "llvm.x86.avx512.psad.bw.512" if _AVX512 else "llvm.x86.avx2.psad.bw"
            return builder.add(sums, call(builder, name, sums.type, a, b))
        terms = builder.select(builder.icmp_unsigned(">", a, b), builder.sub(a, b), builder.sub(b, a))
        for _ in range(3):
            terms = _add_unsigned_pairs(builder, terms)
        return builder.add(sums, terms)

    return _by_register(builder, emit, left, right, total)


def half_to_float(builder: Any, bits: Any) -> Any:
    """float32 values of the float16 bit patterns in a vector of 16-bit integers."""
    count = bits.type.count
    floats, words = ir.VectorType(ir.FloatType(), count), ir.VectorType(I32, count)
    if _ARM or "f16c" in FEATURES:
        return builder.fpext(builder.bitcast(bits, ir.VectorType(ir.HalfType(), count)), floats)
    # LLVM would call a helper that the JIT cannot link. Move the fields into place and rescale instead.
    wide = builder.sext(bits, words)
    moved = builder.and_(builder.shl(wide, words([13] * count)), words([0x8FFFE000] * count))
    finite = builder.fmul(builder.bitcast(moved, floats), floats([2.0**112] * count))
    special = builder.bitcast(builder.or_(moved, words([0x7F800000] * count)), floats)
    exponent = words([0x7C00] * count)
    return builder.select(builder.icmp_signed("==", builder.and_(wide, exponent), exponent), special, finite)

"""The same code on other processors: run where this one can stand in for them, else only compiled."""

import os
import subprocess
import sys
from pathlib import Path

import llvmlite.binding as llvm
import pytest
from llvmlite import ir

from imgcls.kernels import cpu
from tests.kernels.search import reference

ROOT = Path(__file__).parents[3]
ARM = "aarch64-unknown-linux-gnu"

ASSEMBLY = """
import sys
import llvmlite.binding as llvm
import numpy as np
from imgcls.kernels import jit

jit._KernelCache.load_overload = jit._KernelCache.save_overload = lambda *_: None  # cached code has no text
from imgcls.kernels.search import bounds, nearest, refine
from tests.kernels.search.sketches import check_every_sketch, smooth_rows

pixels = np.random.default_rng(0).integers(0, 256, (900, 300), np.uint8)
for metric in ("l1", "l2"):
    nearest(pixels, pixels, 1, metric)
check_every_sketch(smooth_rows("u1"), "l2")
refiners = [refine.refiner(metric, True) for metric in ("l1", "l2")]
for kernel in [*map(bounds.bounder, (np.uint8, np.int8, np.int16)), *refiners]:
    (code,) = kernel.inspect_llvm().values()
    if sys.argv[1] == "native":
        print(*kernel.inspect_asm().values())
    else:
        assert "llvm.x86" not in code
        llvm.initialize_all_targets()
        llvm.initialize_all_asmprinters()
        machine = llvm.Target.from_triple(sys.argv[1]).create_target_machine()
        module = llvm.parse_assembly(code)
        module.triple, module.data_layout = sys.argv[1], str(machine.target_data)
        print(machine.emit_assembly(module))
"""


def run_on(target, *arguments):
    wanted = {flag[1:] for flag in target["NUMBA_CPU_FEATURES"].split(",") if flag}
    if not wanted <= cpu.FEATURES:
        pytest.skip(f"this processor lacks {min(wanted - cpu.FEATURES)}")
    done = subprocess.run(
        [sys.executable, *arguments], env=os.environ | target, cwd=ROOT, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize(
    ("target", "jobs"),
    [
        ("GENERIC", "u1:l1 u1:l2 u1:cosine f2:l1 f2:cosine f4:l2"),
        ("AVX2_ONLY", "u1:l1 u1:l2 u1:cosine f2:l1 f2:cosine f4:l2"),
        ("AVX2_WITH_VNNI", "u1:l2"),
        ("AVX512_WITHOUT_VNNI", "u1:l2"),
    ],
)
def test_every_sketch_is_exact_on(target, jobs):
    run_on(getattr(reference, target), "-m", "tests.kernels.search.sketches", *jobs.split())


def test_avx2_code_uses_its_integer_instructions_and_no_wider_register():
    assembly = run_on(reference.AVX2_ONLY, "-c", ASSEMBLY, "native")
    assert all(word in assembly for word in ("vpsadbw", "vpmaddwd", "vpmaddubsw", "ymm"))
    assert "zmm" not in assembly


def test_generic_code_compiles_to_neon():
    assembly = run_on(reference.GENERIC, "-c", ASSEMBLY, ARM)
    assert "uabd" in assembly
    assert "smlal" in assembly


@pytest.mark.parametrize(
    ("emit", "bits", "expected"),
    [(cpu.dot_bytes, 32, {"sdot": 2}), (cpu.byte_distances, 64, {"uabd": 1, "uaddlp": 2, "uadalp": 1})],
)
def test_arm_instructions(monkeypatch, emit, bits, expected):
    for name, value in {"FEATURES": {"dotprod"}, "_ARM": True, "_VNNI": False, "VECTOR_BYTES": 16}.items():
        monkeypatch.setattr(cpu, name, value)
    module, register = ir.Module(), ir.VectorType(ir.IntType(bits), 128 // bits)
    function = ir.Function(module, ir.FunctionType(register, [register] * 3), "tile")
    builder = ir.IRBuilder(function.append_basic_block())
    builder.ret(emit(builder, *function.args))
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    machine = llvm.Target.from_triple(ARM).create_target_machine(features="+dotprod")
    assembly = machine.emit_assembly(llvm.parse_assembly(str(module)))
    assert {word: assembly.count(word) for word in expected} == expected

"""The net's kernels with other processors' vectors, which LLVM can compile for any processor."""

import subprocess
import sys
from pathlib import Path

import pytest

from imgcls.kernels import cpu

PROGRAM = """
import sys
import pytest
from imgcls.kernels import cpu

cpu.LANES, cpu.REGISTERS = map(int, sys.argv[1:])
sys.exit(pytest.main(["-q", "tests/kernels/convnet/test_layers.py"]))
"""
SIZES = {"AVX-512": (16, 32), "AVX2": (8, 16), "NEON": (4, 32)}


@pytest.mark.parametrize("name", [name for name, (lanes, _) in SIZES.items() if lanes != cpu.LANES])
def test_the_layers_are_right_with_the_registers_of(name, kernels_apart):
    command = [sys.executable, "-c", PROGRAM, *map(str, SIZES[name])]
    done = subprocess.run(
        command, cwd=Path(__file__).parents[3], env=kernels_apart, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr

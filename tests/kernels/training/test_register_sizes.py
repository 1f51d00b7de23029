"""The training kernels with other processors' tile shapes, which LLVM can compile for any processor."""

import subprocess
import sys
from pathlib import Path

import pytest

from imgcls.kernels import cpu

PROGRAM = """
import sys
import pytest
from imgcls.kernels import cpu

cpu.LANES, cpu.TILE_LANES = map(int, sys.argv[1:])
sys.exit(pytest.main(["-q", "tests/models", "-k", "Streamed or step_follows or no_bit"]))
"""
SHAPES = {"AVX-512": (16, 64), "AVX2": (8, 16), "NEON": (4, 16)}


@pytest.mark.parametrize("name", [name for name, shape in SHAPES.items() if shape[0] != cpu.LANES])
def test_products_and_steps_are_right_with_the_tiles_of(name, kernels_apart):
    done = subprocess.run(
        [sys.executable, "-c", PROGRAM, *map(str, SHAPES[name])],
        cwd=Path(__file__).parents[3],
        env=kernels_apart,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr

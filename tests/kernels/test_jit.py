"""The compile cache, on a small copy of the package."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import imgcls

CALLER = """
from imgcls.kernels.callee import add
from imgcls.kernels.jit import kernel

def scaled(factor):
    @kernel(_nrt=False)
    def scale(x):
        return add(x) * factor
    return scale
"""
CALLEE = """
from imgcls.kernels import constant
from imgcls.kernels.jit import helper

@helper
def add(x):
    return x + constant.TERM
"""
USE = """
import sys
from imgcls.kernels.caller import scaled
kernels = [scaled(int(factor)) for factor in sys.argv[1:]]
print(*(kernel(1) for kernel in kernels), "compiled" if kernels[0].stats.cache_misses else "loaded")
assert kernels[0].stats.cache_misses or "scipy.linalg" not in sys.modules
"""


@pytest.fixture
def kernels(tmp_path, monkeypatch, cold_cache):
    source = Path(imgcls.__file__).parent
    shutil.copytree(source, tmp_path / "imgcls", ignore=shutil.ignore_patterns("__pycache__"))
    folder = tmp_path / "imgcls" / "kernels"
    for name, text in {"caller": CALLER, "callee": CALLEE, "constant": "TERM = 1"}.items():
        (folder / f"{name}.py").write_text(text)
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    return folder


def start(*factors):
    command = [sys.executable, "-B", "-c", USE, *map(str, factors)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=os.environ | {"PYTHONPATH": "."})


def use(*factors):
    process = start(*factors)
    output, _ = process.communicate()
    assert process.returncode == 0
    return output.strip()


def test_a_change_in_an_indirect_import_is_noticed_and_old_entries_go(kernels):
    assert [use(2), use(2)] == ["4 compiled", "4 loaded"]
    (kernels / "constant.py").write_text("TERM = 2")
    assert use(2) == "6 compiled"
    assert len(list(kernels.rglob("*.kernel"))) == 1


def test_processes_on_a_cold_cache_keep_their_closures_apart_and_damage_heals(kernels):
    processes = [start(factor) for factor in (2, 3, 3, 4, 5)]
    assert [process.communicate()[0].split()[0] for process in processes] == ["4", "6", "6", "8", "10"]
    assert use(2, 3, 4, 5) == "4 6 8 10 loaded"
    empty, flipped, replaced, cut = kernels.rglob("*.kernel")
    entry = flipped.read_bytes()
    empty.write_bytes(b"")
    flipped.write_bytes(entry[:999] + bytes([entry[999] ^ 1]) + entry[1000:])
    replaced.write_bytes(entry)
    cut.write_bytes(cut.read_bytes()[:-9])
    assert [use(2, 3, 4, 5), use(2, 3, 4, 5)] == ["4 6 8 10 compiled", "4 6 8 10 loaded"]


@pytest.mark.parametrize("name", ["_rebuild", "_reduce"])
def test_a_numba_without_the_private_parts_compiles(kernels, name):
    if name == "_rebuild":
        use(2)
    with (kernels / "__init__.py").open("a") as file:
        file.write(f"from numba.core.compiler import CompileResult\ndel CompileResult.{name}\n")
    assert [use(2), use(2)] == ["4 compiled", "4 compiled"]


def test_a_read_only_install_uses_the_users_cache_or_none(kernels, cold_cache):
    (kernels / "__pycache__").touch()  # a file in the way stops even the superuser from writing there
    assert [use(2), use(2)] == ["4 compiled", "4 loaded"]
    shutil.rmtree(cold_cache)
    cold_cache.touch()
    assert use(2) == "4 compiled"

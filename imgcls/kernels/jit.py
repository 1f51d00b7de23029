"""How every kernel is compiled, and kept on disk.

Numba's own cache overlooks changes in a callee's file, can mix up two signatures that two processes save at
once, and loads all of its compiler (and SciPy) to read one entry. So each compiled kernel gets a file of its
own here, named by all that went into it and guarded by a checksum.
"""

import pickle
import re
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import llvmlite
import numba
import numpy as np
from numba.core import caching, compiler, config, runtime, serialize

from imgcls.support.cache import cache_dir, content_key
from imgcls.support.files import whole_file

Function = TypeVar("Function", bound=Callable[..., Any])

_ROOT = Path(__file__).parents[2]
_IMPORT = re.compile(rb"^\s*(?:from|import) (imgcls[\w.]*)(?: import (\([^)]*\)|.*))?", re.MULTILINE)


def kernel(**options: Any) -> Callable[[Function], Function]:
    """Compile on first use, keep the result on disk, and run without the GIL.

    A kernel may be a closure over constants and other kernels: each set of values is compiled once.
    """

    def decorate(function: Function) -> Function:
        if function.__closure__:
            # Symbols are named after the function, so closures of one name could take each other's code.
            values = (_describe(cell.cell_contents) for cell in function.__closure__)
            function.__qualname__ = f"{function.__name__}_{content_key(function.__qualname__, *values)[:16]}"
        dispatcher = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)(function)
        dispatcher._cache = _KernelCache(function, options)
        return cast(Function, dispatcher)

    return decorate


def helper(function: Function) -> Function:
    """A function that only kernels call. It is compiled into each of them, and never on its own."""
    wrappers = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(Function, numba.njit(error_model="numpy", forceinline=True, **wrappers)(function))


def _describe(value: Any) -> str | bytes:
    if not callable(value) or isinstance(value, type | numba.types.Type):
        return value.name if isinstance(value, numba.types.Type) else pickle.dumps(value)
    function = getattr(value, "py_func", value)
    cells = getattr(function, "__closure__", None) or ()
    parts = (_describe(cell.cell_contents) for cell in cells)
    return content_key(str(function.__module__), getattr(function, "__qualname__", repr(function)), *parts)


@cache
def _source(path: Path) -> tuple[bytes, list[Path]]:
    """A file's bytes, and the files of this package that it imports."""
    text = path.read_bytes()
    modules = [
        _ROOT.joinpath(*module.decode().split("."), name.decode())
        for module, names in _IMPORT.findall(text)
        for name in (b"", *re.findall(rb"\w+", names))
    ]
    files = (file for module in modules for file in (module.with_suffix(".py"), module / "__init__.py"))
    return text, [file for file in files if file.is_relative_to(_ROOT / "imgcls/kernels") and file.is_file()]


@cache
def _source_stamp(path: Path) -> str:
    """A digest of a file and of every kernel file that it imports, directly or not."""
    files = [path]
    for file in files:
        files.extend(imported for imported in dict.fromkeys(_source(file)[1]) if imported not in files)
    versions = f"{sys.version} {numba.__version__} {llvmlite.__version__} {np.__version__}"
    return content_key(versions, *(_source(file)[0] for file in files))[:12]


class _KernelCache(caching.NullCache):  # type: ignore[misc]
    """An entry that is missing, damaged or cannot be saved only costs the time to compile it.

    So does any other failure here, since these parts of Numba are private and may change.
    """

    def __init__(self, function: Any, options: dict[str, Any]) -> None:
        self.source = Path(function.__code__.co_filename)
        self.module = function.__module__
        self.stamp = _source_stamp(self.source)
        self.identity = f"{function.__qualname__} {function.__code__.co_firstlineno} {sorted(options)}"

    def _paths(self, signature: Any, codegen: Any) -> Iterator[Path]:
        """Beside the source, as Python keeps bytecode; then, for a read-only install, in the user's cache."""
        flags = f"{codegen.magic_tuple()} {config.OPT} {config.BOUNDSCHECK}"
        name = f"{self.module}-{self.stamp}-{content_key(self.identity, str(signature), flags)[:20]}.kernel"
        yield Path(config.CACHE_DIR or self.source.parent / "__pycache__") / name
        yield cache_dir() / "kernels" / name

    def load_overload(self, signature: Any, context: Any) -> Any:
        with suppress(Exception):
            for path in self._paths(signature, context.codegen()):
                with suppress(OSError):
                    entry = path.read_bytes()
                    if entry[:4] == _checksum(path, entry[4:]):
                        runtime.rtsys.initialize(context)
                        return compiler.CompileResult._rebuild(context, *pickle.loads(entry[4:]))
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        with suppress(Exception):
            if not result.library.has_dynamic_globals:  # addresses that are valid in this process alone
                self._save(serialize.dumps(result._reduce()), self._paths(signature, result.codegen))

    def _save(self, entry: bytes, paths: Iterator[Path]) -> None:
        for path in paths:
            with suppress(OSError):
                with whole_file(path) as partial:
                    partial.write_bytes(_checksum(path, entry) + entry)
                for other in path.parent.glob(f"{self.module}-*.kernel"):
                    if self.stamp not in other.name:
                        other.unlink(missing_ok=True)
                return


def _checksum(path: Path, entry: bytes) -> bytes:
    return zlib.crc32(entry, zlib.crc32(path.name.encode())).to_bytes(4)

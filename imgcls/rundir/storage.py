"""A run's JSON and array files, written whole and checked when read."""

import json
import math
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from imgcls.core.errors import ImgclsError
from imgcls.core.matrix import Matrix
from imgcls.support.files import whole_file, write_text
from imgcls.support.resources import require_disk

_CHUNK_BYTES = 2**20
_CHANGED = "it has changed since it was saved"


@contextmanager
def reading(path: Path) -> Iterator[Path]:
    """Turn whatever goes wrong while making sense of a run's file into an error that names it."""
    try:
        yield path
    except (ImgclsError, MemoryError):
        raise
    except Exception as failure:  # NumPy and zipfile meet damage with a dozen unrelated types
        cause = (str(getattr(failure, "strerror", None) or failure) or "empty").splitlines()[0]
        raise ImgclsError(
            f"{path} is damaged ({cause}). Restore it from a copy, or repeat the run from its config.yaml."
        ) from failure


def read_json(path: Path) -> dict[str, Any]:
    return dict(**json.loads(path.read_text(encoding="utf-8-sig")))


def write_json(path: Path, content: Mapping[str, Any]) -> None:
    write_text(path, json.dumps(content, indent=1, ensure_ascii=False, default=datetime.isoformat) + "\n")


def write_sealed(path: Path, content: Mapping[str, Any]) -> None:
    """JSON with a checksum of its content, for results that must not change unnoticed."""
    write_json(path, {**content, "crc32": _content_checksum(content)})


def read_sealed(path: Path) -> dict[str, Any]:
    with reading(path):
        content = read_json(path)
        if content.pop("crc32", None) != _content_checksum(content):
            raise ValueError(_CHANGED)
    return content


def write_array(path: Path, array: NDArray[Any] | Matrix) -> int:
    """Write a .npy file, a matrix's raw rows a block at a time, and return the file's checksum."""
    if isinstance(array, Matrix):
        shape, dtype = (len(array), array.values.shape[1]), array.values.dtype
        blocks: Iterable[NDArray[Any]] = (array.select(span).raw() for span in array.blocks())
    else:
        array = np.asarray(array)
        shape, dtype, blocks = array.shape, array.dtype, [array]
    with whole_file(path) as partial:
        require_disk(math.prod(shape) * dtype.itemsize, path.parent, "The model", "Free some, or use --out.")
        # Plain writes, because a full disk kills a process that writes through a memory map.
        with partial.open("wb") as file:
            header = {"descr": dtype.str, "fortran_order": False, "shape": shape}
            np.lib.format.write_array_header_1_0(file, header)
            for block in blocks:
                file.write(np.ascontiguousarray(block).data)
    return _file_checksum(path)


def read_array(path: Path, checksum: int | None) -> NDArray[Any]:
    with reading(path):
        if checksum is not None and _file_checksum(path) != checksum:
            raise ValueError(_CHANGED)
        return np.asarray(np.load(path, mmap_mode="r"))


def write_arrays(path: Path, arrays: Mapping[str, Any]) -> None:
    """An .npz file, whose members carry their own checksums."""
    with whole_file(path) as partial, partial.open("wb") as file:
        np.savez(file, **arrays)


def read_arrays(path: Path, names: Iterable[str] | None = None) -> dict[str, Any]:
    with reading(path), np.load(path) as arrays:
        return {name: arrays[name] for name in (arrays if names is None else names)}


def _content_checksum(content: Mapping[str, Any]) -> int:
    return zlib.crc32(json.dumps(content).encode())


def _file_checksum(path: Path) -> int:
    checksum = 0
    with path.open("rb") as file:
        while chunk := file.read(_CHUNK_BYTES):
            checksum = zlib.crc32(chunk, checksum)
    return checksum

"""Arrays kept between runs, keyed on content and settings."""

import hashlib
import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from imgcls.files import whole_file


def cache_dir() -> Path:
    if chosen := os.environ.get("IMGCLS_CACHE_DIR"):
        return Path(chosen).expanduser().absolute()
    from platformdirs import user_cache_path

    return user_cache_path("imgcls", appauthor=False)


def content_key(*parts: str | bytes | NDArray[Any]) -> str:
    """A hex digest of the parts; an array counts with its shape and type."""
    digest = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            digest.update(f"{part.dtype.str}{part.shape}".encode())
            digest.update(np.ascontiguousarray(part).reshape(-1).view(np.uint8).data)
        else:
            data = part.encode(errors="surrogatepass") if isinstance(part, str) else part
            digest.update(b"%d:%b" % (len(data), data))
    return digest.hexdigest()[:32]


def cached_array(
    key: str, shape: tuple[int, ...], dtype: DTypeLike, blocks: Callable[[], Iterable[NDArray[Any]]]
) -> NDArray[Any]:
    """A read-only memory map of the array under `key`; `blocks()` yields its rows if it has to be made."""
    path = cache_dir() / "arrays" / f"{key}.npy"
    if not path.exists():
        with whole_file(path) as partial, partial.open("wb") as file:
            header = {"descr": np.dtype(dtype).str, "fortran_order": False, "shape": shape}
            np.lib.format.write_array_header_1_0(file, header)
            for block in blocks():
                file.write(np.ascontiguousarray(block, dtype).data)
    return np.asarray(np.load(path, mmap_mode="r"))

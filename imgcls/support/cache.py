"""Arrays kept between runs, keyed on content and settings.

A cache file is a bundle: raw arrays, then their directory as JSON, its length, and a checksum of it all.
Beside it, a `.seen` file holds the size, times and inode at which that checksum last held, so a bundle is
read through again only after something has touched it. The `.seen` file's own time marks the last use.
Bundles appear by an atomic rename and are never edited, so processes need no lock.
"""

import hashlib
import json
import math
import mmap
import os
import platform
import shutil
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import DTypeLike, NDArray

from imgcls.core.errors import ConfigError, ImgclsError
from imgcls.support.files import whole_file
from imgcls.support.resources import require_disk

Arrays = dict[str, NDArray[Any]]
Blocks = Iterable[tuple[str, NDArray[Any]]]
"""Named arrays. Consecutive blocks of one name are joined along their first axis."""

LIMIT_VARIABLE = "IMGCLS_CACHE_GB"
_DEFAULT_LIMIT_GB = 20
_ALIGNMENT = 64
_LENGTH_BYTES = 8
_CHECKSUM_BYTES = 32
_READ_BYTES = 2**20
_ABANDONED_SECONDS = 2 * 24 * 3600
_REMEDY = "Free some space, or move the cache with IMGCLS_CACHE_DIR."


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
            digest.update(_raw(part))
        else:
            data = part.encode(errors="surrogatepass") if isinstance(part, str) else part
            digest.update(b"%d:%b" % (len(data), data))
    return digest.hexdigest()[:32]


def cached_array(
    key: str, shape: tuple[int, ...], dtype: DTypeLike, blocks: Callable[[], Iterable[NDArray[Any]]]
) -> NDArray[Any]:
    """A read-only memory map of the array under `key`; `blocks()` yields its rows if it has to be made."""

    def flattened() -> Blocks:
        yield "values", np.empty(0, dtype)
        for block in blocks():
            yield "values", np.ascontiguousarray(block, dtype).reshape(-1)

    path, size = derived_path(key), math.prod(shape) * np.dtype(dtype).itemsize
    return (read_bundle(path) or write_bundle(path, flattened(), size))["values"].reshape(shape)


def derived_path(key: str) -> Path:
    """Where to keep a bundle that can be made again, and may therefore be deleted to make room."""
    return _derived_dir() / f"{key}.bundle"


def file_state(status: os.stat_result) -> str:
    """What a write to a file changes."""
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino}"


def read_bundle(path: Path) -> Arrays | None:
    """Read-only memory maps of a bundle's arrays, or None if it is missing or damaged."""
    try:
        with path.open("rb") as file:
            state = file_state(os.fstat(file.fileno()))
            if not _was_seen(path, state):
                if not _checksum_holds(file):
                    return None
                _mark_seen(path, state)
            return _map_arrays(file)
    except (OSError, ValueError):
        return None


def write_bundle(path: Path, blocks: Blocks, size: int) -> Arrays:
    """Store `blocks`, about `size` bytes in all, whole or not at all, and return their memory maps."""
    with scratch_folder() as scratch:
        _make_room(size)
        require_disk(size, scratch, "The cache", _REMEDY)
        partial = scratch / path.name
        try:
            with partial.open("wb") as file:
                _write_blocks(file, blocks)
                file.flush()
                os.fsync(file.fileno())
        except OSError as failure:
            if failure.filename is not None:  # one of the caller's files, not ours
                raise
            raise ImgclsError(f"Cannot write to {cache_dir()}: {failure.strerror}. {_REMEDY}") from None
        # With the time set back, even a write within the same clock tick changes it.
        os.utime(partial, (time.time(), time.time() - 10))
        written = partial.stat()
        path.parent.mkdir(exist_ok=True)
        with suppress(PermissionError):  # Windows, while another process has its own copy mapped
            partial.replace(path)
        with suppress(OSError):
            if (now := path.stat()).st_mtime_ns == written.st_mtime_ns and now.st_ino == written.st_ino:
                _mark_seen(path, file_state(now))
    if (arrays := read_bundle(path)) is None:
        raise ImgclsError(f"{path} cannot be read back. Close other imgcls commands, and try again.")
    return arrays


def derived_file(name: str, size: int, write: Callable[[BinaryIO], object]) -> Path:
    """A file of about `size` bytes, written once. An .npz file is evicted as bundles are."""
    path = _derived_dir() / name
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        _make_room(size)
        with whole_file(path) as partial, partial.open("wb") as file:
            write(file)
    path.with_suffix(".seen").touch()
    return path


def remove_bundle(path: Path) -> None:
    with suppress(OSError):  # Windows keeps a file that is mapped; it goes another time
        path.unlink(missing_ok=True)
        path.with_suffix(".seen").unlink(missing_ok=True)


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A folder on the cache's disk. If this process is killed, the next one to ask deletes it."""
    parent, machine = cache_dir() / "partial", content_key(platform.node())[:8]
    try:
        parent.mkdir(parents=True, exist_ok=True)
        for leftover in parent.iterdir():
            if _is_abandoned(leftover, machine):
                shutil.rmtree(leftover, ignore_errors=True)
        folder = Path(tempfile.mkdtemp(prefix=f"{machine}-{os.getpid()}-", dir=parent))
    except OSError as failure:
        raise ImgclsError(
            f"Cannot write to {cache_dir()}: {failure.strerror}. Move the cache with IMGCLS_CACHE_DIR."
        ) from None
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _is_abandoned(folder: Path, machine: str) -> bool:
    import psutil

    owner, _, rest = folder.name.partition("-")
    if owner == machine and (process := rest.partition("-")[0]).isdecimal():
        return not psutil.pid_exists(int(process))
    return time.time() - _modified(folder, missing=time.time()) > _ABANDONED_SECONDS


def _make_room(size: int) -> None:
    """Delete the least recently used derived bundles, until `size` more bytes fit the limit and the disk."""
    sizes = {}
    for path in (*_derived_dir().glob("*.bundle"), *_derived_dir().glob("*.npz")):
        with suppress(OSError):
            sizes[path] = path.stat().st_size
    held, free = sum(sizes.values()), shutil.disk_usage(cache_dir()).free
    if size > held + free:
        return  # no use: the caller is about to be refused
    excess = max(held + size - _limit_bytes(), size - free)
    if excess > 0:
        for path in sorted(sizes, key=lambda path: _modified(path.with_suffix(".seen"), missing=time.time())):
            remove_bundle(path)
            if (excess := excess - sizes[path]) <= 0:
                break


def _limit_bytes() -> float:
    try:
        return float(os.environ.get(LIMIT_VARIABLE) or _DEFAULT_LIMIT_GB) * 1e9
    except ValueError:
        raise ConfigError(f"{LIMIT_VARIABLE} must be a number of gigabytes, such as 50.") from None


def _derived_dir() -> Path:
    return cache_dir() / "arrays"


def _modified(path: Path, missing: float) -> float:
    try:
        return path.stat().st_mtime
    except OSError:
        return missing


def _was_seen(path: Path, state: str) -> bool:
    seen, unchanged = path.with_suffix(".seen"), False
    with suppress(OSError):  # a read-only cache still serves
        unchanged = seen.read_bytes() == state.encode()
        os.utime(seen)
    return unchanged


def _mark_seen(path: Path, state: str) -> None:
    with suppress(OSError):  # a missing or torn mark only costs another check
        path.with_suffix(".seen").write_bytes(state.encode())


def _raw(array: NDArray[Any]) -> memoryview:
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8).data


def _write_blocks(file: BinaryIO, blocks: Blocks) -> None:
    digest = hashlib.sha256()
    directory: dict[str, dict[str, Any]] = {}

    def write(data: bytes | memoryview) -> None:
        digest.update(data)
        file.write(data)

    for name, block in blocks:
        if name not in directory:
            write(bytes(-file.tell() % _ALIGNMENT))
            directory[name] = {
                "offset": file.tell(),
                "dtype": block.dtype.str,
                "shape": [0, *block.shape[1:]],
            }
        directory[name]["shape"][0] += len(block)
        write(_raw(block))
    listing = json.dumps(directory).encode()
    write(listing + len(listing).to_bytes(_LENGTH_BYTES))
    file.write(digest.digest())


def _checksum_holds(file: BinaryIO) -> bool:
    digest, left = hashlib.sha256(), os.fstat(file.fileno()).st_size - _CHECKSUM_BYTES
    while left > 0 and (data := file.read(min(left, _READ_BYTES))):
        digest.update(data)
        left -= len(data)
    return file.read() == digest.digest()


def _map_arrays(file: BinaryIO) -> Arrays:
    mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    end = len(mapped) - _CHECKSUM_BYTES - _LENGTH_BYTES
    directory = json.loads(mapped[end - int.from_bytes(mapped[end : end + _LENGTH_BYTES]) : end])
    return {name: np.ndarray(buffer=mapped, **layout) for name, layout in directory.items()}

"""Noticing that users' files have changed, and keeping one cached copy of each source."""

import os
import stat
import tempfile
import time
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from imgcls.data.identity import text_ids
from imgcls.support.cache import (
    Arrays,
    Blocks,
    content_key,
    derived_path,
    file_state,
    remove_bundle,
    write_bundle,
)
from imgcls.support.resources import require_disk

_READER_VERSION = "3"
"""Raise this whenever the same file would be read to other values."""
_IN_MEMORY_BYTES = 2**28
_SECOND = 10**9
_FINE_TICK, _COARSE_TICK = _SECOND // 50, 2 * _SECOND


class FileStates(NamedTuple):
    ids: NDArray[np.uint64]
    """A hash of each file's path, size, times and inode; 0 for the files in `failures`."""
    sizes: NDArray[np.int64]
    failures: dict[int, str]


def file_states(paths: Sequence[str], *, for_cache: bool = True) -> FileStates:
    """The state of files that are about to be read. `for_cache`, any later write is sure to change it."""
    states, sizes, failures = [], [], {}
    times: list[int] = []
    for place, path in enumerate(paths):
        try:
            status = os.stat(path)  # noqa: PTH116 (a Path costs more than the call)
            if stat.S_ISREG(status.st_mode):
                states.append(f"{path} {file_state(status)}")
                sizes.append(status.st_size)
                times += (status.st_mtime_ns, status.st_ctime_ns)
                continue
            failures[place] = "not a file"
        except OSError as failure:
            failures[place] = str(failure.strerror)
        except ValueError:
            failures[place] = "not a possible file name"
        states.append("")
        sizes.append(0)
    if for_cache:
        _outwait_clock_tick(times)
    return FileStates(text_ids(states), np.array(sizes, np.int64), failures)


def _outwait_clock_tick(times: list[int]) -> None:
    """A second write within one tick of the file system's clock would leave the times as they are."""
    now = time.time_ns()
    newest = max((moment for moment in times if moment < now + _COARSE_TICK), default=0)
    tick = _FINE_TICK if newest % (_SECOND // 100) else _COARSE_TICK
    if (wait := min(tick, newest + tick - now)) > 0:
        time.sleep(wait / _SECOND)


class CachedSource:
    """The cache's copy of one source, read with one set of options. A new version replaces the old."""

    def __init__(self, *identity: str) -> None:
        self._key = content_key(_READER_VERSION, *identity)

    def path(self, version: str) -> Path:
        return derived_path(f"{self._key}-{version}")

    def versions(self) -> list[Path]:
        pattern = derived_path(f"{self._key}-*")
        return list(pattern.parent.glob(pattern.name))

    def replace(self, version: str, blocks: Blocks, size: int) -> Arrays:
        path = self.path(version)
        older = [other for other in self.versions() if other != path]
        arrays = write_bundle(path, blocks, size)
        for other in older:
            remove_bundle(other)
        return arrays


def uncached(blocks: Blocks, size: int) -> Arrays:
    """What the cache would hold, without touching it. A large first array lies in a nameless file."""
    named: dict[str, list[NDArray[Any]]] = {}
    with ExitStack() as stack:
        spill = stack.enter_context(tempfile.TemporaryFile()) if size > _IN_MEMORY_BYTES else None
        if spill:
            require_disk(size, Path(tempfile.gettempdir()), "Decoding", "Give fewer images at a time.")
        for name, block in blocks:
            parts = named.setdefault(name, [])
            spills = spill is not None and len(named) == 1
            if spill and spills:
                block.tofile(spill)
            parts.append(block[:0].copy() if spills else block)
        arrays = {name: np.concatenate(parts) for name, parts in named.items()}
        if spill and spill.tell():
            spill.flush()
            name, empty = next(iter(arrays.items()))
            arrays[name] = np.asarray(np.memmap(spill, empty.dtype, "r")).reshape(-1, *empty.shape[1:])
    return arrays

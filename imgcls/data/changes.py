"""Noticing that users' files have changed, and keeping one cached copy of each source."""

import os
import stat
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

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

_READER_VERSION = "2"
"""Raise this whenever the same file would be read to other values."""
_SECOND = 10**9
_FINE_TICK, _COARSE_TICK = _SECOND // 50, 2 * _SECOND


class Stamps(NamedTuple):
    ids: NDArray[np.uint64]
    """A hash of each file's path, size, times and inode; 0 for the files in `failures`."""
    sizes: NDArray[np.int64]
    failures: dict[int, str]


def stamp_files(paths: Sequence[str]) -> Stamps:
    """Stamp files that are about to be read. Any write after this returns changes the file's stamp."""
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
    _outwait_clock_tick(times)
    return Stamps(text_ids(states), np.array(sizes, np.int64), failures)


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

    def path(self, stamps: NDArray[np.uint64]) -> Path:
        return derived_path(f"{self._key}-{content_key(stamps)}")

    def versions(self) -> list[Path]:
        pattern = derived_path(f"{self._key}-*")
        return list(pattern.parent.glob(pattern.name))

    def replace(self, stamps: NDArray[np.uint64], blocks: Blocks, size: int) -> Arrays:
        path = self.path(stamps)
        older = [version for version in self.versions() if version != path]
        arrays = write_bundle(path, blocks, size)
        for version in older:
            remove_bundle(version)
        return arrays

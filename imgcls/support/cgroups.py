"""The limits that Linux control groups put on this process, as in a container or under a job scheduler."""

import math
from collections.abc import Iterator
from functools import cache
from pathlib import Path

_MEMBERSHIP = Path("/proc/self/cgroup")
_MOUNT = Path("/sys/fs/cgroup")


@cache
def core_limit() -> float:
    """How many cores' time the process may use, or infinity."""
    quotas = [*_numbers("cpu", "cpu.max"), *_numbers("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us")]
    return min((quota / period for quota, period in quotas), default=math.inf)


def memory_limit() -> float:
    """In bytes, or infinity."""
    limits = [*_numbers("memory", "memory.max"), *_numbers("memory", "memory.limit_in_bytes")]
    return min((limit for (limit,) in limits), default=math.inf)


def _numbers(controller: str, *files: str) -> Iterator[list[int]]:
    """What these files hold, in each group that sets a limit. `max` and −1 mean none."""
    for folder in _groups(controller):
        words = [word for file in files for word in _text(folder / file).split()]
        if words and all(word.isdecimal() for word in words):
            yield [int(word) for word in words]


def _groups(controller: str) -> Iterator[Path]:
    """The process's own group and all above it. A container may see its own as the topmost."""
    for line in _text(_MEMBERSHIP).splitlines():
        _, controllers, group = line.split(":", 2)
        if not controllers or controller in controllers.split(","):  # version 2, or version 1
            top, path = _MOUNT / controller if controllers else _MOUNT, Path(group.lstrip("/"))
            yield from (top / each for each in (path, *path.parents))


def _text(file: Path) -> str:
    try:
        return file.read_text()
    except OSError:
        return ""

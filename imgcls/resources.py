"""Refusing, before the work starts, a job that cannot fit in memory or on disk."""

import shutil
from pathlib import Path

from imgcls.errors import ImgclsError

_ALWAYS_FITS = 2**28  # below this, asking costs more than it saves
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def memory_bytes() -> int:
    """The machine's memory, or the container's share of it."""
    import psutil

    limit = _CONTAINER_LIMIT.read_text().strip() if _CONTAINER_LIMIT.exists() else ""
    total = int(psutil.virtual_memory().total)
    return min(total, int(limit)) if limit.isdecimal() else total


def require_memory(size: int, what: str, remedy: str) -> None:
    if size > _ALWAYS_FITS and size > (have := memory_bytes()):
        raise ImgclsError(
            f"{what} needs {size / 1e9:,.1f} GB of memory, and this machine has {have / 1e9:,.1f} GB. {remedy}"
        )


def require_disk(size: int, folder: Path, what: str, remedy: str) -> None:
    if size > (free := shutil.disk_usage(folder).free):
        raise ImgclsError(
            f"{what} needs {size / 1e6:,.1f} MB in {folder}, where {free / 1e6:,.1f} MB are free. {remedy}"
        )

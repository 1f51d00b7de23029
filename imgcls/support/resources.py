"""What the machine has, and refusing early a job that cannot fit in its memory or on its disk."""

import platform
import re
import shutil
from pathlib import Path
from typing import Any

from imgcls.core.errors import ImgclsError
from imgcls.support.cgroups import memory_limit
from imgcls.support.threads import thread_count

_ALWAYS_FITS = 2**28  # below this, asking costs more than it saves
_PROCESSOR_LISTING = Path("/proc/cpuinfo")


def memory_bytes() -> int:
    """The machine's memory, or the container's share of it."""
    import psutil

    return int(min(psutil.virtual_memory().total, memory_limit()))


def require_memory(size: int, what: str, remedy: str) -> None:
    if size > _ALWAYS_FITS and size > (have := memory_bytes()):
        raise ImgclsError(
            f"{what} needs {size / 1e9:,.1f} GB of memory, and there are {have / 1e9:,.1f} GB. {remedy}"
        )


def require_disk(size: int, folder: Path, what: str, remedy: str) -> None:
    if size > (free := shutil.disk_usage(folder).free):
        raise ImgclsError(
            f"{what} needs {size / 1e6:,.1f} MB in {folder}, where {free / 1e6:,.1f} MB are free. {remedy}"
        )


def describe_hardware() -> dict[str, Any]:
    listing = _PROCESSOR_LISTING.read_text() if _PROCESSOR_LISTING.exists() else ""
    named = re.search(r"^model name\s*: (.+)", listing, re.MULTILINE)
    return {
        "processor": named[1] if named else platform.processor() or platform.machine(),
        "threads": thread_count(),
        "system": f"{platform.system()} {platform.machine()}",
    }

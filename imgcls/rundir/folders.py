"""Where runs go: each in a folder that no other has."""

import itertools
import re
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from imgcls.core.errors import ConfigError, ImgclsError

RUNS = Path("runs")


def run_folders(root: Path = RUNS) -> list[Path]:
    return sorted(path for path in root.glob("*") if path.is_dir() and not path.name.startswith("."))


def require_unused(out: Path | None) -> None:
    if out and out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise _taken(out)


def slug(name: str) -> str:
    return re.sub(r"[^\w-]+", "-", name).strip("-")[:40] or "run"


def _taken(out: Path) -> ImgclsError:
    return ConfigError(f"{out} already holds something. Give --out a new or empty folder.")


def claim(out: Path, first_file: str) -> Path:
    out.mkdir(parents=True, exist_ok=True)
    try:
        (out / first_file).touch(exist_ok=False)  # of two commands given one folder, one wins
    except FileExistsError:
        raise _taken(out) from None
    return out


def new_folder(name: str) -> Path:
    RUNS.mkdir(exist_ok=True)
    stem = f"{datetime.now():%Y%m%d-%H%M%S}-{slug(name)}"
    for number in itertools.count(1):
        folder = RUNS / (stem if number == 1 else f"{stem}-{number}")
        with suppress(FileExistsError):
            folder.mkdir()
            break
    return folder

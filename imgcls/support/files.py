"""Reading users' text files, and writing files whole or not at all."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from imgcls.core.errors import ImgclsError

PARTIAL_SUFFIX = ".partial"


def read_text(path: Path, error: type[ImgclsError] = ImgclsError) -> str:
    """A UTF-8 file, with or without a BOM, with any line ends."""
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as failure:
        line = failure.object[: failure.start].count(b"\n") + 1
        raise error(
            f"{path}, line {line}: this is not UTF-8 text. Save the file again as UTF-8 "
            '(in a spreadsheet, as "CSV UTF-8").'
        ) from None


@contextmanager
def whole_file(path: Path) -> Iterator[Path]:
    """Yield a temporary path to write to; it becomes `path` only if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}{PARTIAL_SUFFIX}")
    try:
        yield partial
        with partial.open("rb+") as written:
            os.fsync(written.fileno())
        partial.replace(path)
    except OSError as failure:
        if failure.filename in (None, str(partial)):
            failure.filename = str(path)
        raise
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with whole_file(path) as partial:
        # A file name that is not valid Unicode must not cost the user a run.
        partial.write_text(text, encoding="utf-8", errors="backslashreplace", newline="")

"""Writing to a path that the user names, without ever replacing a file of theirs.

A header proves nothing: predictions that were corrected in a spreadsheet keep theirs. So the cache notes the
digest of each file that imgcls writes, and only a file with such a digest is replaced.
"""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from imgcls.core.errors import ConfigError
from imgcls.support.cache import cache_dir


def require_replaceable(path: Path) -> None:
    if path.is_symlink() or (path.exists() and not path.is_file()):
        raise ConfigError(
            f"{path} is a folder, a link or a device, which writing would replace. Name a file."
        )
    if path.is_file() and path.stat().st_size and not _note_of(path).exists():
        raise ConfigError(
            f"{path} exists, and imgcls did not write it as it is now. Choose another name, or remove it."
        )


@contextmanager
def replacing(path: Path) -> Iterator[None]:
    """For a block that writes `path` whole."""
    require_replaceable(path)
    yield
    with suppress(OSError):  # without the note, the file is only safer
        note = _note_of(path)
        note.parent.mkdir(parents=True, exist_ok=True)
        note.touch()


def _note_of(path: Path) -> Path:
    with path.open("rb") as file:
        return cache_dir() / "written" / hashlib.file_digest(file, "sha256").hexdigest()

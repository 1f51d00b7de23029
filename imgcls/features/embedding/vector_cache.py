"""One vector for each image, kept between runs in SQLite."""

import sqlite3
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from imgcls.support.cache import cache_dir
from imgcls.support.progress import say

_SECONDS_TO_WAIT = 5
_NOT_DAMAGE = ("BUSY", "LOCKED", "FULL", "READONLY", "CANTOPEN", "IOERR", "PERM")


class VectorCache:
    """Whatever is missing, damaged or cannot be saved only costs the time to compute it again."""

    def __init__(self, key: str) -> None:
        self.key = key
        self.path = cache_dir() / "embeddings" / f"{key}.sqlite"

    def get(self, ids: Iterable[int]) -> dict[int, NDArray[np.float32]]:
        """The vectors that are there, by their signed 64-bit ids."""
        found = {}
        with suppress(_UnusableError), self._connect() as database:
            for image in ids:
                query = "SELECT CAST(vector AS BLOB), checksum + 0 FROM vectors WHERE id = ?"
                row = database.execute(query, (image,)).fetchone()
                if row and row[0] and row[1] == self._checksum(image, row[0]):
                    found[image] = np.frombuffer(row[0], "<f4")
        return found

    def held(self) -> set[int]:
        """The ids of all that is there, unchecked."""
        with suppress(_UnusableError), self._connect() as database:
            return {image for (image,) in database.execute("SELECT id FROM vectors")}
        return set()

    def put(self, vectors: Mapping[int, NDArray[np.float32]]) -> None:
        blobs = ((image, vector.astype("<f4").tobytes()) for image, vector in vectors.items())
        rows = [(image, blob, self._checksum(image, blob)) for image, blob in blobs]
        with suppress(_UnusableError), self._connect() as database:
            database.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?, ?)", rows)

    def _checksum(self, image: int, blob: bytes) -> int:
        return zlib.crc32(blob, zlib.crc32(f"{self.key} {image}".encode()))

    @contextmanager
    def _connect(self) -> Iterator[sqlite3.Connection]:
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with closing(sqlite3.connect(self.path, timeout=_SECONDS_TO_WAIT)) as database, database:
                database.execute(
                    "CREATE TABLE IF NOT EXISTS vectors (id INTEGER PRIMARY KEY, vector, checksum)"
                )
                yield database
        # SQLite's complaint about a damaged schema quotes the damage, which may not be text.
        except (sqlite3.Error, OSError, UnicodeDecodeError) as failure:
            name = getattr(failure, "sqlite_errorname", "")
            if isinstance(failure, OSError) or any(word in name for word in _NOT_DAMAGE):
                _warn_once(self.path, str(failure))
            else:
                with suppress(OSError):
                    self.path.unlink()
            raise _UnusableError from None


class _UnusableError(Exception):
    pass


@cache
def _warn_once(path: Path, reason: str) -> None:
    say(f"Going on without the cache of embeddings in {path}: {reason}.")

"""The arrays inside an .npz file, read a block at a time and never unpickled."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, Any
from zipfile import ZipFile

import numpy as np
from numpy.typing import NDArray

from imgcls.support.resources import require_memory
from imgcls.support.threads import spans

_BLOCK_VALUES = 2**22
_MAX_EXPANSION = 1100
"""Deflate packs at most 1,032 bytes into one, so a file that claims more is lying."""


@dataclass(frozen=True)
class Member:
    archive: ZipFile
    entry: str
    shape: tuple[int, ...]
    fortran_order: bool
    dtype: np.dtype[Any]

    @classmethod
    def open(cls, archive: ZipFile, entry: str) -> "Member":
        with archive.open(entry) as file:
            member = cls(archive, entry, *_read_header(file))
            size, stored = file.tell() + member.nbytes, archive.getinfo(entry)
        if member.dtype.hasobject:
            raise ValueError(
                f"`{member.name}` holds Python objects, which are not safe to load. "
                "Save images as one numeric array, and names with `.astype(str)`"
            )
        sound = member.dtype.itemsize > 0 and min(member.shape, default=0) >= 0
        if not sound or size != stored.file_size or size > _MAX_EXPANSION * stored.compress_size:
            raise ValueError(f"`{member.name}` is damaged. Save it again with `numpy.savez`")
        return member

    @property
    def name(self) -> str:
        return self.entry.removesuffix(".npy")

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    def read(self) -> NDArray[Any]:
        require_memory(2 * self.nbytes, f"Reading `{self.name}`", "Save it with `numpy.ascontiguousarray`.")
        with self.archive.open(self.entry) as file:
            _read_header(file)
            values = np.frombuffer(file.read(), self.dtype)
        return values.reshape(self.shape, order="F" if self.fortran_order else "C")

    def blocks(self, stored_values: int = 0) -> Iterator[NDArray[Any]]:
        """Blocks of rows that stay small, even once each row has become `stored_values` numbers."""
        row_values = math.prod(self.shape[1:])
        cuts = _block_spans(self.shape, stored_values)
        if self.fortran_order:  # its rows are not stored one after another
            values = self.read()
            yield from (values[cut] for cut in cuts)
            return
        require_memory(8 * row_values * self.dtype.itemsize, f"A row of `{self.name}`", "Shrink the images.")
        with self.archive.open(self.entry) as file:
            _read_header(file)
            for cut in cuts:
                data = file.read((cut.stop - cut.start) * row_values * self.dtype.itemsize)
                yield np.frombuffer(data, self.dtype).reshape(cut.stop - cut.start, *self.shape[1:])


@dataclass(frozen=True)
class InMemory:
    """A caller's array, with the interface of a `Member`."""

    name: str
    values: NDArray[Any]

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.values.dtype

    def read(self) -> NDArray[Any]:
        return self.values

    def blocks(self, stored_values: int = 0) -> Iterator[NDArray[Any]]:
        return (self.values[cut] for cut in _block_spans(self.shape, stored_values))


Array = Member | InMemory


def _block_spans(shape: tuple[int, ...], stored_values: int) -> list[slice]:
    return spans(shape[0], _BLOCK_VALUES // max(math.prod(shape[1:]), stored_values))


def _read_header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    first = np.lib.format.read_magic(file) == (1, 0)
    return (np.lib.format.read_array_header_1_0 if first else np.lib.format.read_array_header_2_0)(file)

"""Some rows of a set of images or vectors, chosen without copying them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from imgcls.core.decoding import Decoding


@dataclass(frozen=True)
class Samples:
    """Rows `rows` of a store. The other fields cover the whole store, and are shared by every selection."""

    store: NDArray[Any]
    """M×H×W×C uint8 images, or M×D ready-made feature vectors; often a read-only memory map."""
    ids: NDArray[np.uint64]
    """A hash of each stored row's content: identical images have equal ids."""
    rows: NDArray[np.intp]
    files: Sequence[Any] | None = None
    """Each stored row's original, for `picture_of`: a path, bytes, a PIL image, an array, or None."""
    file_ids: NDArray[np.uint64] | None = None
    """A hash of the content of each of those."""
    mirrored: bool = False
    """Whether these rows stand for their left-to-right mirror images."""
    decoding: Decoding = field(default_factory=Decoding)
    """How the store was made from its source, and so how the original files must be opened."""

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def are_images(self) -> bool:
        return self.store.ndim == 4

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of one sample."""
        return self.store.shape[1:]

    @property
    def source_ids(self) -> NDArray[np.uint64]:
        """For each chosen row, a hash of what it was read from, whatever size that was decoded to."""
        return (self.ids if self.file_ids is None else self.file_ids)[self.rows]

    def select(self, positions: NDArray[Any] | slice) -> "Samples":
        return replace(self, rows=self.rows[positions])

    def mirror(self) -> "Samples":
        return replace(self, mirrored=not self.mirrored)

    def read(self) -> NDArray[Any]:
        """The chosen rows as one C-ordered array, which may be read-only."""
        chosen = take_rows(self.store, self.rows)
        return np.ascontiguousarray(chosen[:, :, ::-1] if self.mirrored else chosen)


def take_rows(array: NDArray[Any], rows: NDArray[np.intp]) -> NDArray[Any]:
    """`array[rows]`, as a view where the rows are consecutive."""
    if len(rows) and rows[-1] - rows[0] == len(rows) - 1 and (np.diff(rows) == 1).all():
        return array[rows[0] : rows[-1] + 1]
    return array.take(rows, axis=0)

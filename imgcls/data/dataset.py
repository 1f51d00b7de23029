"""Labelled data: as a source holds it, and as a run uses it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from imgcls.core.samples import Samples
from imgcls.support.cache import content_key

TRAIN, VALIDATION, TEST = range(3)
SPLITS = ("train", "validation", "test")
SPLIT_SPELLINGS = {
    **dict.fromkeys(("train", "training"), TRAIN),
    **dict.fromkeys(("val", "valid", "validation"), VALIDATION),
    **dict.fromkeys(("test", "testing"), TEST),
}

Skipped = tuple[tuple[str, str], ...]
"""The path of each file that was left out, and the reason."""


@dataclass(frozen=True)
class Collection:
    """What a reader finds, before imgcls splits it. Every array has one entry per stored row."""

    samples: Samples
    labels: NDArray[np.int64]
    classes: tuple[str, ...]
    splits: NDArray[np.int8]
    """The split that the source gives each row; TRAIN where it gives none."""
    originals: NDArray[np.uint64]
    """A hash of each picture as it was before resizing, whatever its file's name, format and metadata."""
    sizes: NDArray[np.int32]
    """The width and height before resizing; no columns for feature vectors."""
    name_of: Callable[[int], str]
    given_groups: NDArray[np.uint64] | None = None
    """A hash of the name of each row's group, or 0 for none."""
    unreadable: Skipped = ()
    unlabelled: Skipped = ()
    thumbnails: Callable[[], NDArray[np.uint8]] | None = None
    """Reads every stored row at 32×32, where the store holds the images resized to some other size."""


@dataclass(frozen=True)
class Dataset:
    samples: Samples
    """Every stored row, in order."""
    labels: NDArray[np.int64]
    """For each stored row, an index into `classes`."""
    classes: tuple[str, ...]
    groups: NDArray[np.int64]
    """For each stored row, a number that it shares with the rows that must stay with it."""
    train: NDArray[np.intp]
    validation: NDArray[np.intp]
    test: NDArray[np.intp]
    name_of: Callable[[int], str] = field(repr=False)
    """A stored row's path within the source, or its place, such as `test/123`."""
    skipped: Skipped = ()

    @cached_property
    def fingerprint(self) -> str:
        """Changes with the content or the label of any stored row."""
        return content_key(self.samples.ids, self.labels, str(self.samples.shape), *self.classes)


def name_by_place(parts: Sequence[tuple[str, int]]) -> Callable[[int], str]:
    """Names such as `test/123` for rows that are stored part after part; a part is a name and a length."""

    def name_of(row: int) -> str:
        for name, length in parts:
            if row < length:
                return f"{name}/{row}"
            row -= length
        raise IndexError(row)

    return name_of

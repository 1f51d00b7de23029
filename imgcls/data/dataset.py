"""Labelled data: as a source holds it, and as a run uses it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from imgcls.core.samples import Samples
from imgcls.support.cache import content_key

TRAIN, VALIDATION, TEST = range(3)
SPLITS = ("train", "validation", "test")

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
    """A collection, split. `train`, `validation` and `test` hold the numbers of stored rows."""

    found: Collection = field(repr=False)
    groups: NDArray[np.int64]
    """For each stored row, a number that it shares with the rows that must stay with it."""
    copies: NDArray[np.int64]
    """The same with look-alikes ignored: copies of one picture, and the groups that the source names."""
    train: NDArray[np.intp]
    validation: NDArray[np.intp]
    test: NDArray[np.intp]
    skipped: Skipped = ()

    @property
    def samples(self) -> Samples:
        """Every stored row, in order."""
        return self.found.samples

    @property
    def labels(self) -> NDArray[np.int64]:
        """For each stored row, an index into `classes`."""
        return self.found.labels

    @property
    def classes(self) -> tuple[str, ...]:
        return self.found.classes

    def name_of(self, row: int) -> str:
        """A stored row's path within the source, or its place, such as `test/123`."""
        return self.found.name_of(row)

    @property
    def splits(self) -> dict[str, NDArray[np.intp]]:
        return dict(zip(SPLITS, (self.train, self.validation, self.test), strict=True))

    @property
    def tests_on_validation(self) -> bool:
        """Whether the source's validation split stands in for the test split that it lacks."""
        return bool(len(self.test) and self.found.splits[self.test[0]] == VALIDATION)

    def all_training(self) -> "Dataset":
        """With every stored row as a training row."""
        every = np.arange(len(self.labels))
        return replace(self, train=every, validation=every[:0], test=every[:0])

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

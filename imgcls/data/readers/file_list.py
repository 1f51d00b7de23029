"""Labelled image files, as a folder or a manifest lists them, and their way into a collection."""

import os
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from imgcls.core.decoding import Decoding
from imgcls.core.samples import Samples
from imgcls.data.dataset import Collection, Skipped
from imgcls.data.grouping.formats import merge_twins
from imgcls.data.identity import text_ids
from imgcls.data.images.cached import read_pictures
from imgcls.data.settings import DataSettings


@dataclass(frozen=True)
class Listing:
    source: str
    folder: str
    """The absolute folder at which relative names start."""
    names: list[str]
    labels: list[str]
    splits: list[int]
    groups: list[str] | None = None
    unreadable: Skipped = ()
    unlabelled: Skipped = ()

    def only(self, split: int) -> "Listing":
        chosen = [value == split for value in self.splits]
        return replace(
            self,
            source=f"{self.source}\0{split}",
            names=list(compress(self.names, chosen)),
            labels=list(compress(self.labels, chosen)),
            splits=list(compress(self.splits, chosen)),
            groups=self.groups and list(compress(self.groups, chosen)),
        )


def read_listing(
    listing: Listing, shape: tuple[int, ...], settings: DataSettings, decoding: Decoding | None
) -> Collection:
    paths = _absolute(listing.folder, listing.names)
    arrays, failures = read_pictures(paths, shape, listing.source)
    readable = [place not in failures for place in range(len(paths))]
    names = list(compress(listing.names, readable))
    labels, classes = number_labels(list(compress(listing.labels, readable)))
    files = list(compress(paths, readable))
    return Collection(
        Samples(arrays["pixels"], arrays["ids"], np.arange(len(names)), files, arrays["file_ids"]),
        labels,
        classes,
        np.array(list(compress(listing.splits, readable)), np.int8),
        merge_twins(arrays),
        arrays["sizes"],
        names.__getitem__,
        text_ids(compress(listing.groups, readable)) if listing.groups else None,
        listing.unreadable + tuple((listing.names[place], failures[place]) for place in sorted(failures)),
        listing.unlabelled,
    )


def number_labels(labels: Sequence[str]) -> tuple[NDArray[np.int64], tuple[str, ...]]:
    """Each label's index among the sorted class names. Names that are all numbers sort as numbers."""
    # macOS spells é as two characters in file names, and other systems as one.
    spelling = {label: unicodedata.normalize("NFC", label) for label in set(labels)}
    classes = sorted(set(spelling.values()))
    if all(name.removeprefix("-").isdecimal() for name in classes):
        classes.sort(key=float)
    index = {name: number for number, name in enumerate(classes)}
    return np.array([index[spelling[label]] for label in labels], np.int64), tuple(classes)


def _absolute(folder: str, names: list[str]) -> list[str]:
    # Joining as text is several times quicker, and right for any name with no root or drive.
    prefix = folder.rstrip(os.sep) + os.sep
    return [name if name[0] == "/" or name[1:3] == ":/" else prefix + name for name in names]

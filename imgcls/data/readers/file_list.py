"""Labelled image files, as a folder or a manifest lists them, and their way into a collection."""

import os
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from imgcls.core.decoding import Decoding
from imgcls.core.errors import ImgclsError
from imgcls.core.samples import Samples
from imgcls.data.dataset import TRAIN, Collection, Skipped
from imgcls.data.grouping.formats import merge_twins
from imgcls.data.identity import text_ids
from imgcls.data.images.cached import read_pictures, read_training_pictures
from imgcls.data.images.levels import UNKNOWN_BANDS
from imgcls.data.images.survey import mention_losses, refuse_blank
from imgcls.data.settings import DataSettings

THUMBNAIL_SHAPE = (32, 32, 3)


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
    return collect(listing, paths, shape, settings, decoding, listing.source)


def collect(
    listing: Listing,
    images: Sequence[Any],
    shape: tuple[int, ...],
    settings: DataSettings,
    decoding: Decoding | None,
    cached_as: str | None,
) -> Collection:
    """Decode the listing's `images`, which are paths or lie in memory. With no `decoding`, decide one."""
    if decoding is None:
        training = np.array(listing.splits, np.int8) == TRAIN
        arrays, failures, decoding = read_training_pictures(images, shape, settings, training, cached_as)
    else:
        arrays, failures, decoding = read_pictures(images, shape, decoding, cached_as)
    unclear = [place for place in sorted(failures) if UNKNOWN_BANDS in failures[place]]
    if len(unclear) > len(images) / 2:  # the remedy is a setting, not to leave them all out
        raise ImgclsError(f"{listing.names[unclear[0]]} in {settings.source}: {failures[unclear[0]]}.")
    readable = [place not in failures for place in range(len(images))]
    names, files = list(compress(listing.names, readable)), list(compress(images, readable))
    rows = np.arange(len(names))
    samples = Samples(arrays["pixels"], arrays["ids"], rows, files, arrays["file_ids"], decoding=decoding)
    refuse_blank(samples, arrays["survey"], settings.source)
    mention_losses(arrays["survey"], decoding, names.__getitem__)

    def thumbnails() -> NDArray[np.uint8]:
        read = read_pictures(files, THUMBNAIL_SHAPE, samples.decoding, cached_as)
        for place, reason in read.failures.items():
            raise ImgclsError(f"Cannot read {names[place]} any more: {reason}.")
        return read.arrays["pixels"]

    return Collection(
        samples,
        *number_labels(list(compress(listing.labels, readable))),
        np.array(list(compress(listing.splits, readable)), np.int8),
        merge_twins(arrays),
        arrays["sizes"],
        names.__getitem__,
        text_ids(compress(listing.groups, readable)) if listing.groups else None,
        listing.unreadable + tuple((listing.names[place], failures[place]) for place in sorted(failures)),
        listing.unlabelled,
        None if shape == THUMBNAIL_SHAPE else thumbnails,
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

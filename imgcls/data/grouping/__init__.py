"""Which images must stay together: copies of one picture, and other shots of one object or scene."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from imgcls.core.samples import take_rows
from imgcls.data.dataset import Collection
from imgcls.data.grouping.filters import SIDE, Greys, to_grey
from imgcls.data.grouping.joining import COPIES, LOOKALIKES, SIGNED_COPIES, Sets, join
from imgcls.data.grouping.pairs import measure_pairs
from imgcls.data.grouping.signing import SIGNATURE_BYTES, restore, sign
from imgcls.data.grouping.vectors import nearly_equal
from imgcls.data.identity import linked_rows, row_ids, text_ids
from imgcls.support.cache import cached_array, content_key
from imgcls.support.threads import single_threaded_blas, spans

_METHOD = "grouping 3"
"""Part of the cache's keys: it must change with anything that changes a result."""
_EXPORT_NAME = re.compile(r"([^/\\]+)\.rf\.[0-9A-Za-z]+\.\w+$")
_FEWEST_PIXELS = 256
"""Any two smaller pictures of one kind can be laid over each other, so only identical ones are joined."""
_BLOCK = 4096


@dataclass(frozen=True)
class Grouping:
    """For each stored row, the lowest row of its set. Neither takes in `Collection.given_groups`."""

    copies: NDArray[np.int64]
    """One picture: identical, altered, or exported under one source name."""
    lookalikes: NDArray[np.int64]
    """Copies, and other shots of one object or scene."""


def group_rows(found: Collection) -> Grouping:
    """The sets do not depend on the order of the rows, on the threads or on `data.image_size`."""
    samples, count = found.samples, len(found.labels)
    if not count:
        return Grouping(np.empty(0, np.int64), np.empty(0, np.int64))
    files = "" if samples.file_ids is None else samples.file_ids
    key = content_key(_METHOD, found.originals, files, found.sizes, repr(samples.decoding))
    copies, lookalikes = cached_array(key, (2, count), np.uint64, lambda: _by_content(found))
    # Exports of different pictures can share a name such as 1.jpg, but then seldom a label too.
    sources = [match[1] if (match := _EXPORT_NAME.search(found.name_of(row))) else "" for row in range(count)]
    labelled = (
        source and f"{label} {source}" for source, label in zip(sources, found.labels.tolist(), strict=True)
    )
    same = samples.ids, found.originals
    return Grouping(
        linked_rows(*same, copies, text_ids(labelled)), linked_rows(*same, lookalikes, text_ids(sources))
    )


def signatures(found: Collection, rows: NDArray[np.intp]) -> NDArray[np.uint8]:
    """For each of `rows`, 256 bytes by which `copies_among` knows its copies; none for feature vectors."""
    if not found.samples.are_images or not len(rows):
        return np.empty((len(rows), SIGNATURE_BYTES * found.samples.are_images), np.uint8)
    return np.concatenate([sign(greys) for _, greys in _thumbnails(found, rows)])


def copies_among(found: Collection, rows: NDArray[np.intp], known: NDArray[np.uint8]) -> NDArray[np.bool_]:
    """Which of `rows` are copies, altered or not, of an image whose signature is in `known`."""
    if not (known.size and len(rows) and found.samples.are_images):
        return np.zeros(len(rows), np.bool_)
    both = np.concatenate([known, signatures(found, rows)])

    def compare() -> list[NDArray[np.uint64]]:
        return _keys(row_ids(both), lambda rows: [join(measure_pairs(restore(both[rows])), SIGNED_COPIES)])

    keys = cached_array(content_key(_METHOD, both), (len(both),), np.uint64, compare)
    blank = ~both[len(known) :].any(axis=1)
    return np.asarray(np.isin(keys[len(known) :], keys[: len(known)]) & ~blank)


def _by_content(found: Collection) -> list[NDArray[np.uint64]]:
    """A key for each row's copies, and one for its look-alikes."""
    samples = found.samples
    if not samples.are_images:
        return _keys(samples.ids, lambda rows: [nearly_equal(samples.store, rows)] * 2)
    blocks = ((row_ids(images), greys) for images, greys in _thumbnails(found, np.arange(len(found.labels))))
    ids, greys = map(np.concatenate, zip(*blocks, strict=True))

    def compare(rows: NDArray[np.intp]) -> list[Sets]:
        pairs = measure_pairs(greys[rows])
        copies = join(pairs, COPIES)
        return [copies, join(pairs, LOOKALIKES, copies)]

    return _keys(ids, compare)


def _keys(
    ids: NDArray[np.uint64], compare: Callable[[NDArray[np.intp]], list[Sets]]
) -> list[NDArray[np.uint64]]:
    """Compare one row of each id, in the order of the ids: that is random, and yet fixed by the content."""
    distinct, rows, places = np.unique(ids, return_index=True, return_inverse=True)
    with single_threaded_blas():  # so that sums are rounded alike on any number of cores
        return [distinct[sets][places] for sets in compare(rows)]


def _thumbnails(found: Collection, rows: NDArray[np.intp]) -> Iterator[tuple[NDArray[np.uint8], Greys]]:
    """Blocks of the rows at 32×32: as they are, and in grey. The grey of too small a picture is blank."""
    from imgcls.data.readers.arrays import resized

    store = found.thumbnails() if found.thumbnails else found.samples.store
    for span in spans(len(rows), _BLOCK):
        images = resized(take_rows(store, rows[span]), (SIDE, SIDE, store.shape[3]))
        large = found.sizes[rows[span]].prod(axis=1, dtype=np.int64) >= _FEWEST_PIXELS
        yield images, to_grey(images) * large[:, None, None]

"""Which images must stay together: copies of one picture, and other shots of one object or scene."""

import re
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from imgcls.data.dataset import Collection
from imgcls.data.identity import components, linked_rows, text_ids
from imgcls.support.threads import spans

_EXPORT_NAME = re.compile(r"([^/\\]+)\.rf\.[0-9a-f]{32}\.\w+$")


@dataclass(frozen=True)
class Grouping:
    """For each stored row, the lowest row of its set. Neither takes in `Collection.given_groups`."""

    copies: NDArray[np.int64]
    """One picture: identical, altered, or exported under one source name."""
    lookalikes: NDArray[np.int64]
    """Copies, and other shots of one object or scene."""


def group_rows(found: Collection) -> Grouping:
    """The sets depend on the rows' content alone: not on their labels, their order or `data.image_size`."""
    rows = np.arange(len(found.labels))
    matches = (_EXPORT_NAME.search(found.name_of(row)) for row in rows.tolist())
    same = linked_rows(found.samples.ids, found.originals, text_ids(m[1] if m else "" for m in matches))
    if not found.samples.are_images or not len(rows):
        return Grouping(same, same)
    units, links = _units(signatures(found, rows)), [np.stack([rows, same])]
    for span in spans(len(rows), 1024):
        first, second = np.nonzero(units[span] @ units.T > 0.978)
        links.append(np.stack([first + span.start, second]))
    copies = components(len(rows), np.concatenate(links, axis=1))
    if len(np.unique(copies)) < 12:
        copies = same
    return Grouping(copies, copies)


def signatures(found: Collection, rows: NDArray[np.intp]) -> NDArray[np.uint8]:
    """A row of at most 256 bytes for each of `rows`, by which `copies_among` knows its copies."""
    from imgcls.data.readers.arrays import resized

    if not found.samples.are_images or not len(rows):
        return np.empty((len(rows), 0), np.uint8)
    images = (found.thumbnails() if found.thumbnails else found.samples.store)[rows]
    return resized(resized(images, (32, 32, images.shape[3])), (16, 16, 1)).reshape(len(rows), -1)


def copies_among(found: Collection, rows: NDArray[np.intp], known: NDArray[np.uint8]) -> NDArray[np.bool_]:
    """Which of `rows` are copies, altered or not, of an image whose signature is in `known`."""
    if not known.size or not len(rows):
        return np.zeros(len(rows), np.bool_)
    asked, units = _units(signatures(found, rows)), _units(known)
    return np.concatenate([(asked[span] @ units.T).max(axis=1) > 0.978 for span in spans(len(rows), 1024)])


def _units(small: NDArray[np.uint8]) -> NDArray[np.float32]:
    grey = small.reshape(-1, 16, 16).astype(np.float32)
    edges = np.hstack([np.diff(grey, axis=axis).reshape(len(grey), -1) for axis in (1, 2)])
    return np.asarray(edges / (np.linalg.norm(edges, axis=1, keepdims=True) + 1e-6))

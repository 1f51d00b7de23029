"""From arrays with known roles to a collection. An .npz file and a caller's arrays both come this way."""

import threading
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from imgcls.core.decoding import Decoding
from imgcls.core.samples import Samples
from imgcls.data.dataset import TRAIN, Collection, name_by_place
from imgcls.data.identity import text_ids
from imgcls.data.images.survey import mention_losses, refuse_blank
from imgcls.data.readers import array_columns, arrays
from imgcls.data.readers.array_rows import Stored, decide_decoding, store
from imgcls.data.readers.file_list import THUMBNAIL_SHAPE, number_labels
from imgcls.data.readers.npz_members import Array
from imgcls.data.settings import DataSettings

Reopen = Callable[[], AbstractContextManager[Sequence[Array]]]
"""Gives each part's values again, after their file has been closed."""


@dataclass(frozen=True)
class Part:
    """The arrays of one split, such as `x_train` and `y_train`, or of a whole set."""

    split: int
    values: Array
    columns: dict[str, Array]
    """Whichever there are of `label`, `group`, `split`, `path` and `classes`."""

    def __len__(self) -> int:
        return self.values.shape[0]

    def labels(self) -> list[str]:
        return array_columns.labels(self.columns["label"], len(self), self.columns.get("classes"))

    def splits(self) -> list[int]:
        given = self.columns.get("split")
        return array_columns.splits(given, len(self)) if given else [self.split] * len(self)

    def texts(self, role: str) -> list[str]:
        return (
            array_columns.texts(self.columns[role], len(self)) if role in self.columns else [""] * len(self)
        )


def check_parts(parts: Sequence[Part]) -> None:
    first = parts[0].values
    for part in parts:
        try:
            arrays.check_numbers(part.values.dtype)
            if arrays.sample_shape(part.values.shape) != arrays.sample_shape(first.shape):
                raise ValueError(f"its rows have another shape than those of `{first.name}`. Make them alike")
        except ValueError as failure:
            raise ValueError(f"`{part.values.name}`: {failure}") from None
    if len({part.split for part in parts}) < len(parts):
        raise ValueError(
            f"both `{first.name}` and `{parts[1].values.name}` could be the training rows. Keep one"
        )
    if not any(map(len, parts)):
        raise ValueError(f"`{first.name}` has no rows")


def row_names(parts: Sequence[Part], prefix: str = "") -> Callable[[int], str]:
    """A row's path where the arrays give one, or else its place after `prefix`, such as `images/7`."""
    place = name_by_place([(prefix + part.values.name, len(part)) for part in parts])
    if not any("path" in part.columns for part in parts):
        return place
    paths = [path for part in parts for path in part.texts("path")]
    return lambda row: paths[row] or place(row)


def collect_parts(
    parts: Sequence[Part],
    settings: DataSettings,
    shape: tuple[int, ...] | None,
    decoding: Decoding | None,
    cached_as: Path | None,
    reopen: Reopen,
) -> Collection:
    """Rows at a run's `shape`; without one, images at `data.image_size` squared, or else as they are."""
    labels, classes = number_labels([label for part in parts for label in part.labels()])
    splits = np.array([split for part in parts for split in part.splits()], np.int8)
    grouped = any("group" in part.columns for part in parts)
    groups = text_ids(group for part in parts for group in part.texts("group")) if grouped else None
    name_of, values = row_names(parts), [part.values for part in parts]

    decoding = decoding or decide_decoding(values, splits == TRAIN, settings, cached_as)
    own, size = arrays.sample_shape(values[0].shape, decoding.bands), settings.image_size
    stored = store(
        values, shape or ((size, size, own[2]) if size and len(own) > 1 else own), decoding, cached_as
    )
    if stored.samples.are_images:
        refuse_blank(stored.samples, stored.survey, settings.source)
        mention_losses(stored.survey, decoding, lambda place: name_of(place * stored.surveyed_step))
    sizes = np.array(own[1::-1] if len(own) > 1 else (), np.int32)
    every_size = np.broadcast_to(sizes, (len(labels), len(sizes)))
    samples = with_originals(stored, parts, reopen)
    found = Collection(samples, labels, classes, splits, stored.originals, every_size, name_of, groups)

    def thumbnails() -> NDArray[np.uint8]:
        with reopen() as again:
            return store(again, (*THUMBNAIL_SHAPE[:2], own[2]), samples.decoding, cached_as).samples.store

    return found if samples.shape == own else replace(found, thumbnails=thumbnails)


def with_originals(stored: Stored, parts: Sequence[Part], reopen: Reopen) -> Samples:
    """The samples, with their unresized rows as originals if the run's own images were files."""
    samples = stored.samples
    if not samples.decoding.full_size or arrays.sample_shape(parts[0].values.shape) == samples.shape:
        return samples
    return replace(samples, files=_Originals(reopen, len(samples)), file_ids=stored.originals)


class _Originals(Sequence[Any]):
    """Read when first asked for, as most features never ask."""

    def __init__(self, reopen: Reopen, count: int) -> None:
        self._reopen, self._count, self._lock = reopen, count, threading.Lock()
        self._rows: list[NDArray[Any]] = []

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, row: Any) -> Any:
        with self._lock:
            if not self._rows:
                with self._reopen() as parts:
                    self._rows = [image for part in parts for image in arrays.channels_last(part.read())]
        return self._rows[row]

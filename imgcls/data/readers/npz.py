""".npz files of images or feature vectors, copied once into the cache and memory-mapped from there."""

import math
import re
import tokenize
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import numpy as np
from numpy.typing import NDArray

from imgcls.core.decoding import Decoding
from imgcls.core.errors import ImgclsError
from imgcls.core.samples import Samples
from imgcls.data.changes import CachedSource, stamp_files
from imgcls.data.dataset import SPLIT_SPELLINGS, SPLITS, TRAIN, Collection, name_by_place
from imgcls.data.identity import row_ids, text_ids
from imgcls.data.readers import arrays
from imgcls.data.readers.file_list import number_labels
from imgcls.data.readers.npz_members import Member
from imgcls.data.settings import DataSettings
from imgcls.support.cache import Arrays, Blocks, read_bundle
from imgcls.support.progress import progress

ROLES = {
    "values": ("x", "images", "features", "vectors", "embeddings", "data", "image", "imgs", "arr0"),
    "labels": ("y", "labels", "label", "targets", "target", "arr1"),
    "groups": ("groups", "group"),
    "splits": ("split", "splits"),
    "classes": ("classes", "classnames", "labelnames", "targetnames"),
}
"""The names that each array may have, in lower case without `_` and without its split. Earlier ones win."""
_SPLIT_WORD = re.compile("|".join(sorted(SPLIT_SPELLINGS, key=len, reverse=True)))
_DAMAGE = (BadZipFile, EOFError, zlib.error, RuntimeError, SyntaxError, tokenize.TokenError, TypeError)


@dataclass(frozen=True)
class _Part:
    """The arrays of one split, such as `x_train` and `y_train`, or of the whole file."""

    split: int
    values: Member
    columns: dict[str, str]
    """The entry of each other role that the file has."""

    def __len__(self) -> int:
        return self.values.shape[0]


def read_npz(
    path: Path, settings: DataSettings, shape: tuple[int, ...] | None, decoding: Decoding | None
) -> Collection:
    """Rows at a run's `shape`; without one, images at `size` squared, or else as they are."""
    with _opened(path) as archive:
        parts = _find_parts(archive)
        labels, classes = _labels(archive, parts)
        splits = np.concatenate([_splits(archive, part) for part in parts])
        groups = _groups(archive, parts)
        stored = _stored(path, parts, settings.image_size, shape)
    own = arrays.sample_shape(parts[0].values.shape)
    sizes = np.array(own[1::-1] if len(own) > 1 else (), np.int32)
    return Collection(
        _samples(stored),
        labels,
        classes,
        splits,
        stored["originals"],
        np.broadcast_to(sizes, (len(labels), len(sizes))),
        name_by_place([(part.values.name, len(part)) for part in parts]),
        groups,
    )


def read_unlabelled_npz(path: Path, shape: tuple[int, ...]) -> tuple[Samples, list[str]]:
    """Every row, and a name for each, such as `photos.npz:images/7`."""
    with _opened(path) as archive:
        parts = _find_parts(archive)
        stored = _stored(path, parts, None, shape)
    return _samples(stored), [
        f"{path}:{part.values.name}/{row}" for part in parts for row in range(len(part))
    ]


@contextmanager
def _opened(path: Path) -> Iterator[ZipFile]:
    try:
        with ZipFile(path) as archive:
            yield archive
    except (*_DAMAGE, UnicodeError):
        raise ImgclsError(f"{path} is not a whole .npz file. Save it again with `numpy.savez`.") from None
    except OSError as failure:
        raise ImgclsError(f"Cannot read {path}: {failure.strerror or failure}.") from None
    except ValueError as failure:
        raise ImgclsError(f"{path}: {failure}.") from None


def _samples(stored: Arrays) -> Samples:
    return Samples(stored["values"], stored["ids"], np.arange(len(stored["ids"])))


def _find_parts(archive: ZipFile) -> list[_Part]:
    entries = [entry for entry in archive.namelist() if entry.endswith(".npy")]
    named: dict[int | None, dict[str, str]] = {}
    for entry in entries:
        name = re.sub(r"[\W_]", "", entry.removesuffix(".npy").lower())
        word = _SPLIT_WORD.search(name)
        named.setdefault(SPLIT_SPELLINGS[word[0]] if word else None, {})[_SPLIT_WORD.sub("", name, 1)] = entry
    roles = {
        split: {
            role: names[name] for role, options in ROLES.items() for name in options[::-1] if name in names
        }
        for split, names in named.items()
    }
    if len(entries) == 1:
        roles = {None: {"values": entries[0]}}
    shared = {role: entry for role, entry in roles.get(None, {}).items() if role == "classes"}
    parts = [
        _Part(split or TRAIN, Member.open(archive, found.pop("values")), shared | found)
        for split, found in sorted(roles.items(), key=lambda item: item[0] or TRAIN)
        if "values" in found
    ]
    if not parts:
        held = ", ".join(f"`{entry.removesuffix('.npy')}`" for entry in entries[:10]) or "no arrays"
        raise ValueError(
            f"it holds {held}. Name them `images` and `labels`, or `x_train`, `y_train` and so on"
        )
    _check_parts(parts)
    return parts


def _check_parts(parts: list[_Part]) -> None:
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


def _column(archive: ZipFile, part: _Part, role: str) -> NDArray[Any]:
    """One value for each row of the part. One-hot labels become their indices."""
    if role not in part.columns:
        raise ValueError(f"`{part.values.name}` has no {role}. Add an array of them, named like it")
    member = Member.open(archive, part.columns[role])
    values = member.read()
    if values.ndim == 2 and values.shape[1] == 1:
        values = values[:, 0]
    elif role == "labels" and values.ndim == 2 and values.dtype.kind in "buif":
        if not (((values == 1).sum(axis=1) == 1).all() and np.count_nonzero(values) == len(values)):
            raise ValueError(f"`{member.name}` does not give each row exactly one class")
        values = values.argmax(axis=1)
    if values.shape != (len(part),):
        raise ValueError(
            f"`{member.name}` has shape {member.shape}, but needs one value for each of {len(part):,} rows"
        )
    if values.dtype.kind == "f":
        if not ((values == np.rint(values)) & (np.abs(values) < np.float64(2**53))).all():
            raise ValueError(f"`{member.name}` holds fractions or NaN. Use whole numbers or text")
        return values.astype(np.int64)
    return values


def _texts(values: NDArray[Any]) -> list[str]:
    if values.dtype.kind not in "buiUS":
        raise ValueError(
            f"labels, groups, splits and class names must be whole numbers or text, not {values.dtype}"
        )
    return [value.decode() if isinstance(value, bytes) else str(value) for value in values.ravel().tolist()]


def _labels(archive: ZipFile, parts: list[_Part]) -> tuple[NDArray[np.int64], tuple[str, ...]]:
    labels: list[str] = []
    for part in parts:
        column = _column(archive, part, "labels")
        if "classes" in part.columns and column.dtype.kind in "ui":
            column = _class_names(column, Member.open(archive, part.columns["classes"]).read().ravel())
        labels += _texts(column)
    if "" in labels:
        raise ValueError(f"the label of row {labels.index('')} is empty. Fill it in, or delete the row")
    return number_labels(labels)


def _class_names(labels: NDArray[Any], classes: NDArray[Any]) -> NDArray[Any]:
    if classes.dtype.kind in "ui" and np.isin(labels, classes).all():
        return labels  # `classes` only lists the labels that occur
    if ((labels < 0) | (labels >= len(classes))).any():
        raise ValueError(f"with {len(classes)} class names, labels must run from 0 to {len(classes) - 1}")
    return np.asarray(classes[labels])


def _groups(archive: ZipFile, parts: list[_Part]) -> NDArray[np.uint64] | None:
    if not any("groups" in part.columns for part in parts):
        return None
    return text_ids(
        group
        for part in parts
        for group in (
            _texts(_column(archive, part, "groups")) if "groups" in part.columns else [""] * len(part)
        )
    )


def _splits(archive: ZipFile, part: _Part) -> NDArray[np.int8]:
    if "splits" not in part.columns:
        return np.full(len(part), part.split, np.int8)
    names = [name.lower() for name in _texts(_column(archive, part, "splits"))]
    if unknown := set(names) - set(SPLIT_SPELLINGS):
        raise ValueError(f"one split is {min(unknown)!r}. Use {', '.join(SPLITS)}")
    return np.array([SPLIT_SPELLINGS[name] for name in names], np.int8)


def _stored(path: Path, parts: list[_Part], size: int | None, shape: tuple[int, ...] | None) -> Arrays:
    own = arrays.sample_shape(parts[0].values.shape)
    shape = shape or ((size, size, own[2]) if size and len(own) > 1 else own)
    arrays.check_fits(own, shape)
    members = [part.values for part in parts]
    dtype = (
        np.result_type(*(arrays.vector_type(m.dtype) for m in members)) if len(own) == 1 else np.dtype("u1")
    )
    stamps = stamp_files([str(path)]).ids
    cached = CachedSource("npz", str(path.absolute()), str(shape))
    nbytes = sum(map(len, parts)) * math.prod(shape) * dtype.itemsize
    return read_bundle(cached.path(stamps)) or cached.replace(
        stamps, _converted(members, shape, dtype), nbytes
    )


def _converted(members: list[Member], shape: tuple[int, ...], dtype: np.dtype[Any]) -> Blocks:
    def blocks() -> Iterator[NDArray[Any]]:
        return (block for member in members for block in member.blocks(math.prod(shape)))

    are_images = len(shape) > 1
    factor = arrays.pixel_factor(blocks()) if are_images and any(m.dtype != dtype for m in members) else 1
    ids, originals = [], []
    with progress("Reading arrays", sum(member.shape[0] for member in members), "rows") as advance:
        for block in blocks():
            original = arrays.as_pixels(block, factor) if are_images else arrays.as_vectors(block, dtype)
            values = arrays.resized(original, shape)
            originals.append(row_ids(original))
            ids.append(originals[-1] if values is original else row_ids(values))
            yield "values", values
            advance(len(block))
    yield "ids", np.concatenate(ids)
    yield "originals", np.concatenate(originals)

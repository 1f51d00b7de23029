"""From a local copy of a public set to verified arrays. Archives are read, never extracted."""

import hashlib
import tarfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import numpy as np
from numpy.typing import NDArray

from imgcls.core.errors import ImgclsError
from imgcls.data.images.formats import LFS_POINTER, is_lfs_pointer
from imgcls.data.public.catalogue import CIFAR10_BATCHES, IDX_FILES, PublicSet
from imgcls.data.public.records import gunzip, names_from_pickle, parse_cifar, parse_idx, records_from_pickle

MAX_FILE_BYTES = 256 * 2**20
_MAX_ARCHIVE_BYTES = 2**30
_PADDING_BYTES = 2**20
_IDX_SIDE = 28
_FAILURES_SHOWN = 4
_FILE_SETS: dict[str, list[tuple[str, ...]]] = {
    "cifar10": [tuple(f"{name}.bin" for name in CIFAR10_BATCHES), CIFAR10_BATCHES],
    "cifar100": [("train.bin", "test.bin", "fine_label_names.txt"), ("train", "test", "meta")],
    "idx": [tuple(f"{name}.gz" for name in IDX_FILES), IDX_FILES],
}
"""For each layout, the sets of files that make a whole copy."""

Part = tuple[NDArray[np.uint8], NDArray[np.uint8]]


class BadCopyError(ImgclsError):
    """These files are not the data set."""


@dataclass(frozen=True)
class Unpacked:
    images: NDArray[np.uint8]
    labels: NDArray[np.int64]
    classes: tuple[str, ...]
    verified: bool
    """False where only sizes and class counts could be checked."""


def unpack(known: PublicSet, source: Path) -> Unpacked:
    """Read a tar archive, or a folder that holds the set's files or its archive.

    A folder may hold several sets under the same file names, as torchvision's root does. Each is tried.
    """
    failures, unverified = [], None
    for paths in _copies(known, source) if source.is_dir() else [[source]]:
        try:
            copy = _unpacked(known, *_gather(known, paths))
        except BadCopyError as failure:
            place = paths[0].parent.relative_to(source) if source.is_dir() else Path()
            failures.append(f"in {place}, {failure}" if place.parts else str(failure))
            continue
        if copy.verified:
            return copy
        unverified = unverified or copy
    if unverified is None:
        raise BadCopyError("; ".join(failures[:_FAILURES_SHOWN]) or _incomplete(known))
    return unverified


def _copies(known: PublicSet, folder: Path) -> Iterator[list[Path]]:
    """Each archive, and each whole set of files. Two levels down, because torchvision uses MNIST/raw."""
    archives = dict.fromkeys(mirror.files for mirror in known.mirrors if known.layout != "idx")
    for pattern in ("", "*/", "*/*/"):
        for names in (*archives, *_FILE_SETS[known.layout]):
            for found in sorted(folder.glob(pattern + names[0])):
                if all(found.with_name(name).is_file() for name in names):
                    yield [found.with_name(name) for name in names]


def _incomplete(known: PublicSet) -> str:
    return f"it does not hold all of {', '.join(_FILE_SETS[known.layout][0])}"


def _unpacked(known: PublicSet, files: dict[str, bytes], verified: bool) -> Unpacked:
    classes = known.classes
    if known.layout == "idx":
        parts = _read_idx(known, files)
    else:
        parts = _read_cifar(known, files)
        classes = classes or _read_class_names(files, len(known.class_sizes))
    labels = np.concatenate([labels for _, labels in parts]).astype(np.int64)
    if tuple(np.bincount(labels).tolist()) != known.class_sizes:
        raise BadCopyError("its classes have the wrong sizes, so it is damaged or another data set")
    images = np.concatenate([images for images, _ in parts])
    return Unpacked(images, labels, classes, verified or bool(known.content_sums))


def _gather(known: PublicSet, paths: list[Path]) -> tuple[dict[str, bytes], bool]:
    """The files of an archive or a whole set by name, and whether published sums vouch for them."""
    files = {path.name: _read(path) for path in paths}
    if len(paths) == 1:
        file_sets, (archive,) = _FILE_SETS[known.layout], files.values()
        members = _read_archive(paths[0], {name for names in file_sets for name in names})
        if (names := next((names for names in file_sets if set(names) <= set(members)), None)) is None:
            raise BadCopyError(_incomplete(known))
        files = {name: members[name] for name in names}
        if names == file_sets[0] and (
            _published(known, paths[0].name, archive)
            or any(_matches(archive, expected) for expected in known.published_sums.values())
        ):
            return files, True
    checks = [_published(known, name, data) for name, data in files.items()]
    return files, all(checks)


def _read(path: Path) -> bytes:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise BadCopyError(f"{path.name} is far too large")
    if is_lfs_pointer(data := path.read_bytes()):
        raise BadCopyError(f"{path.name} is {LFS_POINTER}")
    return data


def _read_archive(path: Path, wanted: set[str]) -> dict[str, bytes]:
    members, total = {}, 0
    try:
        with tarfile.open(path) as archive:
            for member in archive:
                total += tarfile.BLOCKSIZE + member.size
                if member.size > MAX_FILE_BYTES or total > _MAX_ARCHIVE_BYTES:
                    raise BadCopyError("it unpacks to far too much")
                name = PurePosixPath(member.name).name
                if name in wanted and member.isfile() and (file := archive.extractfile(member)):
                    members[name] = file.read()
            archive.fileobj.read(_PADDING_BYTES)  # gzip checks its own sum at the very end
    except (tarfile.TarError, EOFError, OSError, zlib.error):
        raise BadCopyError("it is not a whole tar archive") from None
    return members


def _published(known: PublicSet, name: str, data: bytes) -> bool:
    """Whether a published sum vouches for this file. Unless it is a pickle, one that is known must."""
    if name in known.published_sums and not _matches(data, known.published_sums[name]):
        raise BadCopyError(f"it is not the published {name}: the checksum differs")
    return name in known.published_sums or (
        name in known.pickle_sums and _matches(data, known.pickle_sums[name])
    )


def _matches(data: bytes, expected: str) -> bool:
    algorithm, digest = expected.split(":")
    return hashlib.new(algorithm, data, usedforsecurity=False).hexdigest() == digest


def _check_content(known: PublicSet, name: str, data: bytes) -> bytes:
    if known.content_sums and hashlib.sha256(data).hexdigest() != known.content_sums[name]:
        raise ValueError("its SHA-256 checksum differs from the original's")
    return data


@contextmanager
def _blaming(name: str) -> Iterator[None]:
    try:
        yield
    except ValueError as failure:
        raise BadCopyError(f"{name} is wrong: {failure}") from None


def _read_cifar(known: PublicSet, files: dict[str, bytes]) -> list[Part]:
    hundred = known.layout == "cifar100"
    names = list(files)[:-1] if hundred else list(files)
    parts = []
    for name in names:
        rows = known.test_rows if name == names[-1] else known.train_rows // (len(names) - 1)
        data, binary = files.pop(name), name.endswith(".bin")
        with _blaming(name):
            if not binary:
                data = records_from_pickle(data, rows, "fine_labels" if hundred else "labels")
            _check_content(known, name.removesuffix(".bin"), data)
            parts.append(parse_cifar(data, rows, label_bytes=2 if hundred and binary else 1))
    return parts


def _read_class_names(files: dict[str, bytes], count: int) -> tuple[str, ...]:
    ((name, data),) = files.items()
    with _blaming(name):
        names = (
            names_from_pickle(data, "fine_label_names", count) if name == "meta" else data.decode().split()
        )
        if len(names) != count or len(set(names)) != count:
            raise ValueError(f"it does not name {count} classes")
    return tuple(names)


def _read_idx(known: PublicSet, files: dict[str, bytes]) -> list[Part]:
    arrays = []
    for name, data in files.items():
        rows = known.train_rows if name.startswith("train") else known.test_rows
        with _blaming(name):
            content = gunzip(data, MAX_FILE_BYTES) if name.endswith(".gz") else data
            _check_content(known, name.removesuffix(".gz"), content)
            arrays.append(parse_idx(content, (rows, _IDX_SIDE, _IDX_SIDE) if "images" in name else (rows,)))
    return [(images[..., None], labels) for images, labels in zip(arrays[::2], arrays[1::2], strict=True)]

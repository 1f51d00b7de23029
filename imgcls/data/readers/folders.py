"""Class folders, with or without split folders above them."""

import os
from dataclasses import dataclass, field
from operator import attrgetter
from pathlib import Path

from imgcls.core.errors import ImgclsError
from imgcls.data.dataset import SPLIT_SPELLINGS, TRAIN
from imgcls.data.images.decoding import SIGNATURE_BYTES, format_of
from imgcls.data.notices import mention_left_out
from imgcls.data.readers.file_list import Listing

IMAGE_SUFFIXES = frozenset(
    {"png", "jpg", "jpeg", "jpe", "jfif", "webp", "bmp", "gif", "tif", "tiff", "heic", "heif", "avif"}
    | {"ppm", "pgm", "pbm", "pnm", "jp2"}
    # Pictures that we cannot read: they are reported, rather than passed over as other files.
    | {"svg", "psd", "jxl", "tga", "dcm", "exr", "cr3", "raf", "orf", "rw2"}
)
_CLUTTER = frozenset(
    {"__macosx", "thumbs.db", "ehthumbs.db", "desktop.ini", "icon\r", "@eadir", "__pycache__"}
    | {"$recycle.bin", "system volume information"}
)
_RUN_FILES = frozenset({"run.json", "config.yaml"})
"""A run that was saved inside the data folder has figures, which must not become a class."""


@dataclass
class Found:
    """Paths below a folder, with forward slashes, in sorted order."""

    images: list[str] = field(default_factory=list)
    others: list[str] = field(default_factory=list)
    unreadable: list[tuple[str, str]] = field(default_factory=list)


def find_images(folder: Path) -> Found:
    """The images at any depth. Links are followed, except back into a folder that we are in."""
    found = Found()

    def visit(directory: str, prefix: str, above: frozenset[str]) -> None:
        try:
            if (real := os.path.realpath(directory)) in above:
                return
            entries = sorted(os.scandir(directory), key=attrgetter("name"))
        except OSError as failure:
            found.unreadable.append((prefix or ".", str(failure.strerror)))
            return
        if above and _RUN_FILES.issubset(entry.name for entry in entries):
            return
        for entry in entries:
            name = entry.name.lower()
            if name[0] == "." or name in _CLUTTER:
                continue
            try:
                if entry.is_dir():
                    visit(entry.path, f"{prefix}{entry.name}/", above | {real})
                elif name.rpartition(".")[2] in IMAGE_SUFFIXES or _holds_image(entry):
                    found.images.append(prefix + entry.name)
                else:
                    found.others.append(prefix + entry.name)
            except OSError as failure:
                found.unreadable.append((prefix + entry.name, str(failure.strerror)))

    visit(str(folder), "", frozenset())
    return found


def _holds_image(entry: os.DirEntry[str]) -> bool:
    entry.stat()  # a broken link may have been a folder of images: it is reported
    if not entry.is_file():
        return False
    with Path(entry).open("rb", buffering=0) as file:
        return format_of(file.read(SIGNATURE_BYTES)) is not None


def list_folder(folder: Path) -> Listing:
    found = find_images(folder)
    parts = [name.split("/", 2) for name in found.images]
    split_of = _split_folders(folder, parts)
    depth = 1 if split_of else 0
    names, labels, splits, loose = [], [], [], []
    for name, part in zip(found.images, parts, strict=True):
        if len(part) > depth + 1:
            names.append(name)
            labels.append(part[depth])
            splits.append(split_of.get(part[0], TRAIN))
        else:
            loose.append(name)
    if not names and not found.unreadable:
        raise ImgclsError(_no_classes(folder, found))
    mention_left_out(found.others, "not images")
    mention_left_out(loose, "in no class folder")
    unlabelled = tuple((name, "in no class folder") for name in loose)
    return Listing(str(folder), str(folder), names, labels, splits, None, tuple(found.unreadable), unlabelled)


def _split_folders(folder: Path, parts: list[list[str]]) -> dict[str, int]:
    """The split of each top folder, or nothing if those are classes. One class may be called `train`."""
    tops = {part[0] for part in parts if len(part) > 1}
    split_of = {
        top: SPLIT_SPELLINGS[name] for top in tops if (name := top.strip().lower()) in SPLIT_SPELLINGS
    }
    others = sorted(tops - set(split_of))
    if not others:
        return split_of
    below = {top: {part[1] for part in parts if part[0] == top and len(part) > 2} for top in split_of}
    if (len(split_of) > 1 and any(below.values())) or _has_stray_split(below, others):
        raise ImgclsError(
            f"{folder} has split folders ({', '.join(sorted(split_of))}), but also images in {others[0]}, "
            "which is not train, val, validation or test. Rename that folder, or move it out."
        )
    return {}


def _has_stray_split(below: dict[str, set[str]], others: list[str]) -> bool:
    """Whether this is `train/cat` beside something like `holdout/cat`, or a lone `unlabelled`."""
    if not any(len(classes) > 1 for classes in below.values()):
        return False
    return len(others) == 1 or any(split in other.lower() for other in others for split in SPLIT_SPELLINGS)


def _no_classes(folder: Path, found: Found) -> str:
    sources = [name for name in found.others if name.lower().endswith((".csv", ".tsv", ".npz"))]
    problem = "has images, but none in a class folder" if found.images else "holds no images"
    remedy = "Put each class in a folder of its own, or list paths and labels in a CSV file."
    return f"{folder} {problem}. " + (f"Did you mean {folder / sources[0]}?" if sources else remedy)

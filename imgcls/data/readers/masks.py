"""Telling segmentation masks from the pictures that they outline."""

import re
from collections import Counter
from pathlib import Path

import numpy as np

from imgcls.data.readers import vocabulary

_MASK_ENDING = re.compile(r"[ _.-](?:masks?|gt|seg|segmentation|label)(?:[ _.-]?\d+)?$", re.IGNORECASE)
_PAIRS_EXAMINED = 5
_PAIRED_SHARE = 0.9
_FLAT_SHARE, _FLAT_SHADES = 0.95, 8

Pairs = dict[str, str]
"""A picture for each file that may be its mask."""


def find_masks(source: Path, images: list[str], folders: list[str]) -> set[str]:
    """Files named like another, if their name or their few flat shades say that they are its mask."""
    stems = [name.rpartition(".")[0] or name for name in images]
    picture_of = dict(zip(stems, images, strict=True))
    masks = set()
    if re.search("mask|gt|seg|label", "\n".join(stems).lower()):
        for name, stem in zip(images, stems, strict=True):
            if (ending := _MASK_ENDING.search(stem)) and stem[: ending.start()] in picture_of:
                masks.add(name)
    if len(picture_of) < len(images):
        for pairs in _other_suffix(images, stems):
            if len(pairs) > len(picture_of) / 2 and _look_like_masks(source, pairs):
                masks.update(pairs)
    if marked := {path for path in set(folders) if vocabulary.names_truth(path)}:
        masks.update(_in_own_folders(source, images, folders, marked))
    return masks


def _other_suffix(images: list[str], stems: list[str]) -> list[Pairs]:
    """For each suffix, the files that differ from another only in having it."""
    first: dict[str, str] = {}
    by_suffix: dict[str, Pairs] = {}
    for name, stem in zip(images, stems, strict=True):
        if (other := first.setdefault(stem, name)) != name:
            by_suffix.setdefault(name[len(stem) :], {})[name] = other
            by_suffix.setdefault(other[len(stem) :], {})[other] = name
    return list(by_suffix.values())


def _in_own_folders(source: Path, images: list[str], folders: list[str], marked: set[str]) -> list[str]:
    """`masks/1.png` for `images/1.jpg`. A class may be called `mask` too, and its files be numbered alike."""
    by_folder: dict[str, dict[str, str]] = {}
    for name, path in zip(images, folders, strict=True):
        stem = name[len(path) :].rpartition(".")[0]
        by_folder.setdefault(path, {})[_MASK_ENDING.sub("", stem) if path in marked else stem] = name
    masks: list[str] = []
    for path in sorted(marked):
        parts, own = set(path.split("/")), by_folder[path]
        first = next(iter(own))
        partners = [
            other
            for other, theirs in by_folder.items()
            if other not in marked
            and first in theirs
            and len(own.keys() & theirs.keys()) >= _PAIRED_SHARE * len(own)
        ]
        if partners:
            partner = min(partners, key=lambda other: len(parts ^ set(other.split("/"))))
            pairs = {
                name: by_folder[partner][stem] for stem, name in own.items() if stem in by_folder[partner]
            }
            stored = any(map(vocabulary.names_storage, set(partner.split("/")) - parts))
            if stored or _look_like_masks(source, pairs):
                masks += (name for name, folder in zip(images, folders, strict=True) if folder == path)
    return masks


def _look_like_masks(source: Path, pairs: Pairs) -> bool:
    sample = list(pairs.items())[:: -(-len(pairs) // _PAIRS_EXAMINED)]
    votes = Counter(_is_flat(source / mask) and not _is_flat(source / picture) for mask, picture in sample)
    return votes[True] > votes[False]


def _is_flat(path: Path) -> bool:
    """Whether a few exact shades cover nearly all of the picture."""
    from PIL import Image

    try:
        with Image.open(path) as picture:
            counts = np.sort(picture.convert("L").histogram()) if picture.mode[0] not in "IF" else None
    except Exception:  # whatever is wrong with the file is reported when it is decoded
        return False
    return counts is not None and bool(counts[-_FLAT_SHADES:].sum() >= _FLAT_SHARE * counts.sum())

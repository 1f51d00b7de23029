"""Telling segmentation masks from the pictures that they outline."""

import re
from collections import Counter
from pathlib import Path

from imgcls.data.readers import vocabulary
from imgcls.data.readers.folders import folders_of

_MASK_ENDING = re.compile(r"[ _.-](?:masks?|gt|seg|segmentation|label)(?:[ _.-]?\d+)?$", re.IGNORECASE)
_PAIRS_EXAMINED = 5
_JUDGED_SIZE = (512, 512)
_PAIRED_SHARE = 0.9
_FLAT_SHARE, _FLAT_SHADES = 0.95, 8

Pairs = dict[str, str]
"""A picture for each file that may be its mask."""


def find_masks(source: Path, images: list[str]) -> set[str]:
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
    folders = folders_of(images)
    if marked := {path for path in set(folders) if vocabulary.names_truth(path)}:
        masks.update(_in_own_folders(source, images, folders, marked))
    return masks or _in_twin_folders(source, images, folders)


def _in_twin_folders(source: Path, images: list[str], folders: list[str]) -> set[str]:
    """`lungs/1.png` for `xray/1.png`, throughout the set. No name says so, so the shades must be exact."""
    counts = Counter(folders)
    beside: dict[str, list[str]] = {}
    for path in filter(None, counts):
        beside.setdefault(path[:-1].rpartition("/")[0], []).append(path)
    twins = [paths for paths in beside.values() if len(paths) > 1]
    if not twins or any(len(paths) > 2 or counts[paths[0]] != counts[paths[1]] for paths in twins):
        return set()
    stems = _by_stem(images, folders, set())
    masks: set[str] = set()
    for paths in twins:
        one, other = (stems[path] for path in paths)
        for own, theirs in ((one, other), (other, one)) if one.keys() == other.keys() else ():
            if _look_like_masks(source, {own[stem]: theirs[stem] for stem in own}, exact=True):
                masks.update(own.values())
                break
        else:
            return set()
    return masks


def _by_stem(images: list[str], folders: list[str], marked: set[str]) -> dict[str, dict[str, str]]:
    by_folder: dict[str, dict[str, str]] = {}
    for name, path in zip(images, folders, strict=True):
        stem = name[len(path) :].rpartition(".")[0]
        by_folder.setdefault(path, {})[_MASK_ENDING.sub("", stem) if path in marked else stem] = name
    return by_folder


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
    by_folder = _by_stem(images, folders, marked)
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


def _look_like_masks(source: Path, pairs: Pairs, exact: bool = False) -> bool:
    def is_pair(mask: str, picture: str) -> bool:
        shades = _shades(source / mask)
        drawn = 1 < len(shades) <= _FLAT_SHADES if exact else _is_flat(shades)
        return drawn and not _is_flat(_shades(source / picture))

    sample = list(pairs.items())[:: -(-len(pairs) // _PAIRS_EXAMINED)]
    return 2 * sum(is_pair(*pair) for pair in sample) > len(sample)


def _is_flat(shades: list[int]) -> bool:
    """Whether a few exact shades cover nearly all of the picture."""
    return bool(shades) and sum(shades[-_FLAT_SHADES:]) >= _FLAT_SHARE * sum(shades)


def _shades(path: Path) -> list[int]:
    """How many pixels have each shade, the commonest last."""
    from PIL import Image

    try:
        with Image.open(path) as picture:
            picture.draft("L", _JUDGED_SIZE)
            return (
                sorted(filter(None, picture.convert("L").histogram())) if picture.mode[0] not in "IF" else []
            )
    except Exception:  # whatever is wrong with the file is reported when it is decoded
        return []

""".npz files of images or feature vectors, copied once into the cache and memory-mapped from there."""

import re
import tokenize
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from zipfile import BadZipFile, ZipFile

from imgcls.core.decoding import Decoding
from imgcls.core.errors import ImgclsError
from imgcls.core.samples import Samples
from imgcls.data.dataset import TRAIN, Collection
from imgcls.data.images.survey import mention_losses
from imgcls.data.notices import NoLabelsError, setting
from imgcls.data.readers.array_rows import store
from imgcls.data.readers.array_sets import Part, check_parts, collect_parts, row_names, with_originals
from imgcls.data.readers.npz_members import Array, Member
from imgcls.data.readers.vocabulary import HEADINGS, USUAL_SPLIT_WORDS, names_subject, plain, split_mentioned
from imgcls.data.settings import Columns, DataSettings
from imgcls.support.progress import say

ROLES: dict[str, tuple[str, ...]] = {
    "values": ("x", "images", "features", "vectors", "embeddings", "data", "image", "imgs", "arr0"),
    "label": ("y", "labels", "label", "targets", "target", "arr1", *HEADINGS["label"]),
    "group": ("groups", *HEADINGS["group"], "groupids", "groupnames"),
    "split": ("split", "splits", *HEADINGS["split"]),
    "path": ("paths", "path", "filepaths", "imagepaths", "files", "filenames"),
    "classes": ("classes", "classnames", "labelnames", "targetnames"),
}
"""The names that each array may have, as `plain` spells them and without a split. Earlier ones win."""
_FORMAT_1_ROLES = ROLES | {"group": ("groups", "group"), "split": ("split", "splits")}
"""Such a run's split is drawn again from the arrays that it knew."""
_SPLIT_WORD = re.compile("|".join(sorted(USUAL_SPLIT_WORDS, key=len, reverse=True)))
_DAMAGE = (BadZipFile, EOFError, zlib.error, RuntimeError, SyntaxError, tokenize.TokenError, TypeError)


def read_npz(
    path: Path, settings: DataSettings, shape: tuple[int, ...] | None, decoding: Decoding | None
) -> Collection:
    """Rows at a run's `shape`; without one, images at `data.image_size` squared, or else as they are."""
    with _opened(path) as archive:
        roles = _FORMAT_1_ROLES if decoding and decoding.format_1 else ROLES
        parts = _find_parts(archive, roles, settings.columns or Columns())
        if unlabelled := [part.values.name for part in parts if "label" not in part.columns]:
            failure = NoLabelsError if len(unlabelled) == len(parts) else ImgclsError
            raise failure(f"{path}: `{unlabelled[0]}` has no labels. Add an array of them, named like it.")
        _mention_unused(archive, parts)
        return collect_parts(parts, settings, shape, decoding, path, lambda: _reopened(path, parts))


def read_unlabelled_npz(path: Path, shape: tuple[int, ...], decoding: Decoding) -> tuple[Samples, list[str]]:
    """Every row, and a name for each: its entry in `paths`, or one such as `photos.npz:images/7`."""
    with _opened(path) as archive:
        parts = _find_parts(archive, {role: ROLES[role] for role in ("values", "path")}, Columns())
        stored = store([part.values for part in parts], shape, decoding, None)
        names = list(map(row_names(parts, f"{path}:"), range(len(stored.samples))))
    mention_losses(stored.survey, decoding, lambda place: names[place * stored.surveyed_step])
    return with_originals(stored, parts, lambda: _reopened(path, parts)), names


@contextmanager
def _opened(path: Path) -> Iterator[ZipFile]:
    try:
        with ZipFile(path) as archive:
            yield archive
    except (*_DAMAGE, UnicodeError):
        from imgcls.data.images.formats import LFS_POINTER, SIGNATURE_BYTES, is_lfs_pointer

        with path.open("rb") as file:
            if is_lfs_pointer(file.read(SIGNATURE_BYTES)):
                raise ImgclsError(f"{path} is {LFS_POINTER}.") from None
        raise ImgclsError(f"{path} is not a whole .npz file. Save it again with `numpy.savez`.") from None
    except OSError as failure:
        raise ImgclsError(f"Cannot read {path}: {failure.strerror or failure}.") from None
    except ValueError as failure:
        raise ImgclsError(f"{path}: {failure}.") from None


@contextmanager
def _reopened(path: Path, parts: list[Part]) -> Iterator[list[Array]]:
    with _opened(path) as archive:
        yield [Member.open(archive, f"{part.values.name}.npy") for part in parts]


def _names(archive: ZipFile) -> list[str]:
    return [entry.removesuffix(".npy") for entry in archive.namelist() if entry.endswith(".npy")]


def _without_split(name: str) -> tuple[int | None, str]:
    word = _SPLIT_WORD.search(plain(name))
    return word and USUAL_SPLIT_WORDS[word[0]], _SPLIT_WORD.sub("", plain(name), 1)


def _find_parts(archive: ZipFile, wanted: dict[str, tuple[str, ...]], chosen: Columns) -> list[Part]:
    names = _names(archive)
    held = ", ".join(f"`{name}`" for name in names[:10]) or "no arrays"
    named: dict[int | None, dict[str, str]] = {None: {plain(name): name for name in names}}
    for name in names:
        split, rest = _without_split(name)
        named.setdefault(split, {})[rest] = name
    options = dict(wanted)
    for role, name in chosen.model_dump(exclude_none=True).items():
        options[role] = plain(name), _without_split(name)[1]
        if not any(spelling in found for found in named.values() for spelling in options[role]):
            raise ValueError(f"it has no array `{name}` (data.columns.{role}). It holds {held}")
    roles = {
        split: {role: found[name] for role in options for name in options[role][::-1] if name in found}
        for split, found in named.items()
    }
    if len(names) == 1:
        roles = {None: {"values": names[0]}}
    shared = {role: name for role, name in roles[None].items() if role == "classes"}
    parts = []
    for split, found in sorted(roles.items(), key=lambda item: item[0] or TRAIN):
        if "values" in found:
            if "path" in found and not chosen.path and not _names_rows(archive, found):
                del found["path"]
            members: dict[str, Array] = {
                role: Member.open(archive, f"{name}.npy") for role, name in (shared | found).items()
            }
            parts.append(Part(split or TRAIN, members.pop("values"), members))
    if not parts:
        raise ValueError(
            f"it holds {held}. Name them `images` and `labels`, or `x_train`, `y_train` and so on"
        )
    if "values" not in roles[None] and (groups := roles[None].get("group")):
        raise ValueError(f"`{groups}` belongs to no split. Save one for each, such as `{groups}_train`")
    check_parts(parts)
    return parts


def _names_rows(archive: ZipFile, found: dict[str, str]) -> bool:
    """Paths only name the rows, so an array of them that cannot be used is no reason to stop."""
    with suppress(ValueError):
        paths, values = (Member.open(archive, f"{found[role]}.npy") for role in ("path", "values"))
        return paths.dtype.kind in "US" and paths.shape == values.shape[:1]
    return False


def _mention_unused(archive: ZipFile, parts: list[Part]) -> None:
    used = {array.name for part in parts for array in (part.values, *part.columns.values())}
    unused = [name for name in _names(archive) if name not in used]
    bare = (re.sub(rf"(?i)[\W_]?(?:{_SPLIT_WORD.pattern})[\W_]?", "", name) for name in unused)
    subjects = [name for name in bare if names_subject(name) or names_subject(name.removesuffix("s"))]
    if subjects and not any("group" in part.columns for part in parts):
        say(
            f"The array `{subjects[0]}` is not used. If its rows must stay together in splits and folds, "
            f"add {setting('columns.group', subjects[0])}"
        )
    known = {part.split for part in parts}
    if other := [name for name in unused if split_mentioned(name) not in (None, *known)]:
        say(f"Left out (not named as train, val or test rows are): {', '.join(other)}")

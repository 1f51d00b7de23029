"""From what a manifest calls its images to their files: ids, bare names, or paths on another machine."""

import os
import posixpath
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote

from imgcls.core.errors import ImgclsError, SettingError
from imgcls.data.dataset import TRAIN
from imgcls.data.notices import choice_between, setting
from imgcls.data.readers import vocabulary
from imgcls.data.readers.folders import find_images, without_image_suffix
from imgcls.data.readers.masks import find_masks

_NUMBER = re.compile(r"0*(\d+)(?:\.0)?")
_SAMPLE = 20
_NEARLY_ALL = 0.9

Matches = dict[str, list[str]]
"""The files that one row could mean, by the folder at which its path would then start."""


class Locator:
    """Finds files for manifests at or below `root`, and names them from there."""

    def __init__(self, root: Path, images_setting: str | None, images: list[str] | None = None) -> None:
        self.root = root
        self._given = None if images_setting is None else self._prefix(_images_folder(root, images_setting))
        self._images = images if self._given is None else None
        # Beside a folder's own list of images, a file must have the one name that it has there.
        roots = "|".join(re.escape(each.as_posix()) for each in (root, root.resolve()))
        self._detour = None if images is None else re.compile(rf"^(?:{roots})/+|(?<![^/])\./+|(?<=[^/]/)/+")

    def finds(self, manifest: Path, cells: Sequence[str]) -> bool:
        """Whether most of these cells name images."""
        sample = list(map(_as_path, _sample(cells)))
        known = sum(_key(name.rpartition("/")[2]) in self._by_key for name in sample)
        return 2 * known > len(sample) or self._start_for(sample, self._starts(manifest)) is not None

    def files(
        self, manifest: Path, cells: Sequence[str], labels: Sequence[str], splits: Sequence[int | None]
    ) -> list[str]:
        """Each row's file. One that is nowhere keeps its name, and is reported when it is read."""
        names = list(map(_as_path, cells))
        own, *further = self._starts(manifest)
        start = self._start_for(names, [own])
        if start is None:
            if any(matches := self._matches(names)):
                return self._chosen(manifest, own, names, matches, labels, splits)
            start = self._start_for(names, further)
        start = own if start is None else start
        files = [name if name.isascii() and not start else self._spelt(start, name) for name in names]
        return [self._detour.sub("", name) or name for name in files] if self._detour else files

    def _prefix(self, folder: Path) -> str:
        inside = folder.is_relative_to(self.root) or folder == self.root.parent
        path = Path(os.path.relpath(folder, self.root)) if inside else folder
        return "" if path == Path() else path.as_posix().rstrip("/") + "/"

    def _starts(self, manifest: Path) -> list[str]:
        if self._given is not None:
            return [self._given]
        return [self._prefix(folder) for folder in (manifest.parent, manifest.parent.parent, Path.cwd())]

    def _start_for(self, names: Sequence[str], starts: Sequence[str]) -> str | None:
        """The first folder from which some of the names lead to a file as they stand."""
        sample = _sample(names)
        for start in starts:
            if any(os.path.isfile(self.root / self._spelt(start, name)) for name in sample):  # noqa: PTH113
                return start
        return None

    def _spelt(self, start: str, name: str) -> str:
        if start and name[0] != "/" and name[1:3] != ":/":
            name = posixpath.normpath(start + name)
        if name.isascii():
            return name
        # A list and its files that come from different systems may spell accents differently.
        spellings = (name, *(unicodedata.normalize(form, name) for form in ("NFC", "NFD")))
        return next((each for each in spellings if os.path.exists(self.root / each)), name)  # noqa: PTH110

    @cached_property
    def _by_key(self) -> dict[str, list[str]]:
        images = self._images
        if images is None:
            start = self._given or ""
            images = [start + name for name in find_images(self.root / start).images]
            masks = find_masks(self.root, images)
            images = [name for name in images if name not in masks]
        by_key: dict[str, list[str]] = {}
        for name in images:
            by_key.setdefault(_key(name[name.rfind("/") + 1 :]), []).append(name)
        return by_key

    def _matches(self, names: list[str]) -> list[Matches]:
        """Files whose paths end as the rows' do. Only folders that every row starts with may be dropped."""
        paths = [unicodedata.normalize("NFC", name).rpartition("/") for name in names]
        shared = os.path.commonprefix([folder + slash for folder, slash, _ in paths])  # noqa: RUF071
        cuts = [0, *(place + 1 for place, character in enumerate(shared) if character == "/")]
        alike = [self._by_key.get(_key(name), ()) for _, _, name in paths]
        matches: list[Matches] = []
        for cut in cuts:
            matches = [
                _ending_in((folder + slash)[cut:], name, files)
                for (folder, slash, name), files in zip(paths, alike, strict=True)
            ]
            if any(matches):
                break
        return matches

    def _chosen(
        self,
        manifest: Path,
        own: str,
        names: list[str],
        matches: list[Matches],
        labels: Sequence[str],
        splits: Sequence[int | None],
    ) -> list[str]:
        """Where folders number their files alike, the row's split or label says which is meant."""
        files = [self._spelt(own, name) for name in names]
        for split in dict.fromkeys(splits):
            rows = [row for row, each in enumerate(splits) if each == split and matches[row]]
            starts = Counter(start for row in rows for start in matches[row])
            allowed = {start for start in starts if start.startswith(own)} or set(starts)
            if split is not None:
                allowed = {start for start in allowed if split_of_path(start) == split} or allowed
            options = {row: [start for start in matches[row] if start in allowed] for row in rows}
            by_label = {row: [s for s in options[row] if labels[row] in s.split("/")] for row in rows}
            if any(len(each) > 1 for each in options.values()):
                if sum(len(each) == 1 for each in by_label.values()) >= _NEARLY_ALL * len(rows):
                    options = by_label
                else:
                    start = self._one_folder(
                        manifest, Counter({s: starts[s] for s in sorted(allowed)}), len(rows)
                    )
                    options = {row: [start] if start in matches[row] else [] for row in rows}
            for row, chosen in options.items():
                if len(found := [file for start in chosen for file in matches[row][start]]) > 1:
                    raise ImgclsError(
                        f"{manifest}: {names[row]} could be {' or '.join(found[:2])}. Write its whole path."
                    )
                files[row] = found[0] if found else files[row]
        return files

    def _one_folder(self, manifest: Path, starts: Counter[str], rows: int) -> str:
        whole = [start for start in starts if starts[start] >= _NEARLY_ALL * rows]
        training = [start for start in whole if split_of_path(start) == TRAIN]
        if len(whole) == 1 or (len(training) == 1 and all(split_of_path(s) is not None for s in whole)):
            return (training or whole)[0]
        raise choice_between(
            f"{manifest} names files that lie in several folders. Write their paths, or choose:",
            [(f"for those in {start or './'}", setting("images", start or ".")) for start in whole or starts],
        )


def split_of_path(path: str) -> int | None:
    """The split that the outermost folder or file which names one does."""
    return next((s for s in map(vocabulary.split_mentioned, path.split("/")) if s is not None), None)


def _images_folder(root: Path, written: str) -> Path:
    path = Path(written.replace("\\", "/")).expanduser()
    for folder in (root / path, path.absolute()):
        if folder.is_dir():
            return Path(os.path.normpath(folder))
    raise SettingError("data.images", f"there is no folder {written} in {root}, or in the current folder.")


def _sample(cells: Sequence[str]) -> list[str]:
    filled = [cell for cell in cells if cell]
    return filled[:: len(filled) // _SAMPLE + 1]


def _as_path(cell: str) -> str:
    """Label Studio writes a local file as `/data/local-files/?d=photos/1.jpg`."""
    return cell.replace("\\", "/").replace("/?d=", "/")


def _key(name: str) -> str:
    """What is left of a name whatever a spreadsheet, a link, Windows or a change of format did to it."""
    stem = unicodedata.normalize("NFC", unquote(without_image_suffix(name))).lower()
    return number[1] if (number := _NUMBER.fullmatch(stem)) else stem


def _ending_in(folder: str, name: str, files: Sequence[str]) -> Matches:
    matches: Matches = {}
    for file in files:
        theirs = unicodedata.normalize("NFC", file[: file.rfind("/") + 1])
        if f"/{theirs}".endswith(f"/{folder}"):
            matches.setdefault(theirs.removesuffix(folder), []).append(file)
    for start, alike in matches.items():
        if len(alike) > 1:
            exact = [f for f in alike if name in (own := f.rpartition("/")[2], without_image_suffix(own))]
            matches[start] = exact or alike
    return matches

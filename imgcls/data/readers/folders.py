"""Finding the images below a folder, and the tree of folders that holds them."""

import os
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from operator import attrgetter
from pathlib import Path

from imgcls.data.images.formats import SIGNATURE_BYTES, format_of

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
_PAGE_MARK, _FIGURE_MARK = b'<meta name="generator" content="imgcls', b"tEXtSoftware\0imgcls"


@dataclass
class Found:
    """Paths below a folder, with forward slashes, in sorted order."""

    images: list[str] = field(default_factory=list)
    others: list[str] = field(default_factory=list)
    unreadable: list[tuple[str, str]] = field(default_factory=list)


def find_images(folder: Path) -> Found:
    """The images at any depth. Links are followed, except back into a folder that we are in.

    Runs and reports that were saved inside the folder are passed over, or their figures would become a class.
    """
    found = Found()

    def visit(directory: str, prefix: str, above: frozenset[str]) -> None:
        try:
            if (real := os.path.realpath(directory)) in above:
                return
            entries = sorted(os.scandir(directory), key=attrgetter("name"))
        except OSError as failure:
            found.unreadable.append((prefix or ".", str(failure.strerror)))
            return
        names = {entry.name for entry in entries}
        if above and (names >= _RUN_FILES or "baseline.json" in names):
            return
        has_page = "index.html" in names
        for entry in entries:
            name = entry.name.lower()
            if name[0] == "." or name in _CLUTTER:
                continue
            try:
                if entry.is_dir():
                    if not _serves_a_page(entry.name, names):
                        visit(entry.path, f"{prefix}{entry.name}/", above | {real})
                elif (has_page or name[-5:] == ".html") and _is_ours(entry):
                    continue
                elif name.rpartition(".")[2] in IMAGE_SUFFIXES or _holds_image(entry):
                    found.images.append(prefix + entry.name)
                else:
                    found.others.append(prefix + entry.name)
            except OSError as failure:
                found.unreadable.append((prefix + entry.name, str(failure.strerror)))

    visit(str(folder), "", frozenset())
    return found


def _serves_a_page(folder: str, beside: set[str]) -> bool:
    """A browser or a notebook saves the pictures of `notes.html` in `notes_files`."""
    page = folder.removesuffix("_files")
    return page != folder and any(page + suffix in beside for suffix in (".html", ".htm", ".md"))


def _holds_image(entry: os.DirEntry[str]) -> bool:
    return format_of(_start(entry, SIGNATURE_BYTES)) is not None


def _is_ours(entry: os.DirEntry[str]) -> bool:
    start = _start(entry, 1024)
    return _PAGE_MARK in start or _FIGURE_MARK in start


def _start(entry: os.DirEntry[str], size: int) -> bytes:
    entry.stat()  # a broken link may have been a folder of images: it is reported
    if not entry.is_file():
        return b""
    with Path(entry).open("rb", buffering=0) as file:
        return file.read(size)


def has_image_suffix(name: str) -> bool:
    stem, _, suffix = name.rpartition(".")
    return bool(stem) and suffix.lower() in IMAGE_SUFFIXES


def without_image_suffix(name: str) -> str:
    return name.rpartition(".")[0] if has_image_suffix(name) else name


@dataclass(eq=False)
class Folder:
    """A folder with images at some depth."""

    path: str = ""
    """Below the source, with a final slash."""
    images: int = 0
    """How many, at any depth."""
    folders: dict[str, "Folder"] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return self.path[:-1].rpartition("/")[2]

    @property
    def loose(self) -> int:
        return self.images - sum(folder.images for folder in self.folders.values())


def folders_of(images: Iterable[str]) -> list[str]:
    """Each image's folder, as `Folder.path` spells it."""
    return [name[: name.rfind("/") + 1] for name in images]


def folder_tree(paths: Iterable[str]) -> Folder:
    """The tree of the folders that `folders_of` gave."""
    root = Folder()
    for path, count in Counter(paths).items():
        folder = root
        root.images += count
        for name in path.split("/")[:-1]:
            if name not in folder.folders:
                folder.folders[name] = Folder(f"{folder.path}{name}/")
            folder = folder.folders[name]
            folder.images += count
    return root

"""Manifests that lie beside class folders. They may repeat them, add to them or contradict them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from pathlib import Path

from imgcls.core.errors import ImgclsError
from imgcls.data.notices import choice_between, setting, some_of
from imgcls.data.readers import discovery, vocabulary
from imgcls.data.readers.file_list import Listing
from imgcls.data.readers.locate import Locator
from imgcls.data.readers.manifest import Manifest, read_manifest
from imgcls.data.readers.patterns import FOLDER_PATTERN
from imgcls.data.readers.sheet import Sheet, read_sheet
from imgcls.data.settings import DataSettings
from imgcls.support.progress import say

_AGREEMENT = 0.8


def with_manifests(
    listing: Listing, starts: Sequence[Sheet], locator: Locator, settings: DataSettings
) -> Listing:
    """The folders' labels stand. A manifest may label the images outside them, such as a test split."""
    root, folder_of = locator.root, dict(zip(listing.names, listing.labels, strict=True))
    manifests = [each for sheet in starts if (each := _read(sheet, listing, locator, settings))]
    class_of = {label: label for label in set(listing.labels)}
    outside = []
    for each in (each for each in manifests if each.names and _plainly_labels(root, each)):
        rows = zip(each.names, each.labels, strict=True)
        pairs = Counter((label, folder_of[name]) for name, label in rows if name in folder_of)
        if 2 * pairs.total() > len(each.names):
            class_of |= (agreed := _one_to_one(pairs))
            fits = bool(agreed)
        else:
            outside.append(each)
            fits = len(each.names) <= len(listing.names) or class_of.keys() >= set(each.labels)
        if not fits:
            raise _two_readings(root, listing, each.sheet, f"the classes {some_of(sorted(set(each.labels)))}")
    unused = [sheet.path for sheet in starts]
    for each in discovery.labelled_set(
        root, [each for each in outside if class_of.keys() >= set(each.labels)]
    ):
        listing = _extended(listing, each, class_of)
        unused.remove(each.sheet.path)
        say(f"Read {discovery.relative(root, each)}: the labels of images outside the class folders.")
    lists = {each.sheet.path: each for each in manifests if not each.names}
    options = setting("layout", "manifests")
    if all(path in lists for path in unused):  # they have no labels, but may give a published split
        unused = [path for path in unused if _gives_a_split(lists[path], folder_of)]
        options += f" {setting('label_pattern', FOLDER_PATTERN)}"
    if unused:
        names = some_of([path.name for path in unused])
        say(f"The labels are the folders' names. To go by {names} and any splits there: {options}")
    return listing


def _read(start: Sheet, listing: Listing, locator: Locator, settings: DataSettings) -> Manifest | None:
    """A column that holds the folders' names is the label. A list that cannot be read is mostly no matter."""
    classes = set(listing.labels)
    alike = [
        name for name, cells in zip(start.headings, start.columns, strict=True) if classes.issuperset(cells)
    ]
    try:
        return read_manifest(
            read_sheet(start.path, settings), locator, settings, alike if len(alike) == 1 else ()
        )
    except ImgclsError:
        if vocabulary.names_truth(start.path.stem) and not alike:
            raise _two_readings(locator.root, listing, start, "its labels") from None
        return None


def _gives_a_split(manifest: Manifest, folder_of: dict[str, str]) -> bool:
    has_split = (
        manifest.roles.split is not None or vocabulary.split_mentioned(manifest.sheet.path.stem) is not None
    )
    return has_split and any(name in folder_of for name in manifest.unlabelled)


def _two_readings(root: Path, listing: Listing, sheet: Sheet, theirs: str) -> ImgclsError:
    return choice_between(
        f"{root} has folders that could be classes, and other labels in "
        f"{sheet.path.relative_to(root).as_posix()}. Choose:",
        [
            (f"for {theirs}", setting("layout", "manifests")),
            (f"for the classes {some_of(sorted(set(listing.labels)))}", setting("layout", "folders")),
        ],
    )


def _plainly_labels(root: Path, manifest: Manifest) -> bool:
    """Whether a list is meant to give the classes, rather than, say, each picture's author."""
    headings = manifest.label_headings
    if len(headings) > 1 or vocabulary.plain(headings[0]) in vocabulary.HEADINGS["label"]:
        return True
    named_split = vocabulary.split_mentioned(manifest.sheet.path.stem) is not None
    return named_split or vocabulary.names_truth(discovery.relative(root, manifest))


def _one_to_one(pairs: Counter[tuple[str, str]]) -> dict[str, str]:
    """Each label's folder, if nearly all images bear that out. Otherwise nothing."""
    folder_of: dict[str, str] = {}
    taken = set()
    for (label, folder), _ in pairs.most_common():
        if label not in folder_of and folder not in taken:
            folder_of[label] = folder
            taken.add(folder)
    return folder_of if sum(pairs[pair] for pair in folder_of.items()) >= _AGREEMENT * pairs.total() else {}


def _extended(listing: Listing, manifest: Manifest, class_of: dict[str, str]) -> Listing:
    known = set(listing.names)
    new = [name not in known for name in manifest.names]
    listed = set(manifest.names)
    return replace(
        listing,
        names=[*listing.names, *compress(manifest.names, new)],
        labels=[*listing.labels, *(class_of[label] for label in compress(manifest.labels, new))],
        splits=[*listing.splits, *compress(manifest.splits or (), new)],
        unlabelled=tuple(each for each in listing.unlabelled if each[0] not in listed),
    )

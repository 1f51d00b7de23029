"""Finding the manifests that label a folder's images, among its other text files."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from imgcls.core.errors import ImgclsError
from imgcls.data.dataset import TRAIN
from imgcls.data.notices import choice_between, setting
from imgcls.data.readers import columns, vocabulary
from imgcls.data.readers.file_columns import file_columns
from imgcls.data.readers.folders import folders_of
from imgcls.data.readers.locate import Locator, split_of_path
from imgcls.data.readers.manifest import MANIFEST_SUFFIXES, Manifest, read_manifest
from imgcls.data.readers.sheet import Sheet, peek_at_sheet, read_sheet
from imgcls.data.settings import DataSettings

_SUFFIXES = tuple(suffix for suffix in MANIFEST_SUFFIXES if suffix != ".json")
"""A .json file is mostly something else, so it is read only where it is named."""
_SHEETS_PER_FOLDER = 40
"""A folder with more has one for each image, such as its boxes or its caption."""
_PLACEHOLDER_ROWS = 10


def sheets_among(others: Sequence[str]) -> list[str]:
    """The files that might be manifests, by their names."""
    names = [name for name in others if name.lower().endswith(_SUFFIXES)]
    kinds = [(folder, name[-4:]) for name, folder in zip(names, folders_of(names), strict=True)]
    counts = Counter(kinds)
    return [
        name
        for name, kind in zip(names, kinds, strict=True)
        if counts[kind] <= _SHEETS_PER_FOLDER and not vocabulary.names_answers(name)
    ]


def lists_of_images(others: Sequence[str], locator: Locator, settings: DataSettings) -> list[Sheet]:
    """The start of each file that lists images which are there, and is not the output of a model."""
    found = []
    for name in sheets_among(others):
        path = locator.root / name
        try:
            sheet = peek_at_sheet(path, settings) if path.is_file() else None
            if sheet and sheet.lines and not _is_output(sheet):
                places = file_columns(sheet, locator, settings)
                if any(locator.finds(path, sheet.columns[place]) for place in places):
                    found.append(sheet)
        except (ImgclsError, OSError):
            continue
    return found


def _is_output(sheet: Sheet) -> bool:
    headings = [vocabulary.plain(heading) for heading in sheet.headings]
    ours = headings[:3] == ["path", "label", "score"] or set(headings) >= columns.AUDIT_HEADINGS
    return ours or any(heading.startswith(("predict", "ypred")) for heading in headings)


def read_manifests(starts: Sequence[Sheet], locator: Locator, settings: DataSettings) -> list[Manifest]:
    """Each of them whole, the fullest first: a small one may not show which column is the label."""
    # A list of test images may lack the column of labels that the settings name.
    starts = [sheet for sheet in starts if columns.has_named_labels(sheet, settings)] or starts
    manifests: dict[Path, Manifest] = {}
    usual: dict[tuple[str, ...], list[str]] = {}
    for start in sorted(starts, key=lambda sheet: (-len(sheet.headings), -sheet.path.stat().st_size)):
        if any(_lacks_the_labels_of(other, start) for other in manifests.values()):
            continue
        sheet = read_sheet(start.path, settings)
        manifests[sheet.path] = read_manifest(sheet, locator, settings, usual.get(tuple(sheet.headings), ()))
        usual.setdefault(tuple(sheet.headings), manifests[sheet.path].label_headings)
    return [manifests[start.path] for start in starts if start.path in manifests]


def _lacks_the_labels_of(manifest: Manifest, sheet: Sheet) -> bool:
    """A competition's test list has the training list's columns, such as age and sex, but for the answer."""
    others = set(manifest.sheet.headings) - set(manifest.label_headings)
    return bool(sheet.header_line and manifest.names and manifest.roles.labels) and others >= set(
        sheet.headings
    )


def labelled_set(root: Path, manifests: Sequence[Manifest]) -> list[Manifest]:
    """The manifests that label each image once, with the splits that their names or folders give."""
    labelled = [each for each in manifests if each.names and not _holds_placeholders(root, each)]
    options = [(f"for {relative(root, each)}", setting("source", each.sheet.path)) for each in labelled]
    pairs = {each.sheet.path: set(zip(each.names, each.labels, strict=True)) for each in labelled}
    # A list of everything adds nothing to the lists of each split, nor a list of some rows to a full one.
    for each in sorted(labelled, key=lambda each: (_detail(root, each), len(each.names))):
        rest = [
            other for other in labelled if other is not each and _detail(root, other) >= _detail(root, each)
        ]
        parts = [other for other in rest if not _are_two_splits(root, each, other)]
        if pairs[each.sheet.path] <= set().union(*(pairs[other.sheet.path] for other in parts)):
            labelled = [other for other in labelled if other is not each]
    counts = Counter(name for each in labelled for name in set(each.names))
    if any(4 * sum(counts[name] > 1 for name in each.names) > len(each.names) for each in labelled):
        raise choice_between(f"{root} has several manifests for the same images. Choose:", options)
    with_splits = [replace(each, splits=each.splits or _implied_splits(root, each)) for each in labelled]
    return sorted(with_splits, key=lambda each: min(each.splits or [TRAIN]))


def relative(root: Path, manifest: Manifest) -> str:
    return manifest.sheet.path.relative_to(root).as_posix()


def _named_split(root: Path, manifest: Manifest) -> int | None:
    return split_of_path("/".join(reversed(relative(root, manifest).split("/"))))


def _detail(root: Path, manifest: Manifest) -> int:
    """How much a manifest says beyond labels: `trainval.txt` says less than `train.txt` and `val.txt`."""
    has_split = bool(manifest.splits) or _named_split(root, manifest) is not None
    joint = "trainval" in vocabulary.plain(manifest.sheet.path.stem)
    return 2 * has_split - joint + bool(manifest.groups)


def _are_two_splits(root: Path, one: Manifest, other: Manifest) -> bool:
    """A test list that only repeats training rows is a leak to report, not a copy to pass over."""
    splits = {_named_split(root, one), _named_split(root, other)}
    return None not in splits and len(splits) > 1 and _detail(root, one) == _detail(root, other)


def _holds_placeholders(root: Path, manifest: Manifest) -> bool:
    """A competition's test list gives every image the same label."""
    alike = len(manifest.labels) >= _PLACEHOLDER_ROWS and len(set(manifest.labels)) == 1
    return alike and TRAIN not in _implied_splits(root, manifest)


def _implied_splits(root: Path, manifest: Manifest) -> list[int]:
    split = _named_split(root, manifest)
    return manifest.folder_splits() if split is None else [split] * len(manifest.names)

"""Manifests: lists of image files with their labels, and perhaps splits and groups."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path

from imgcls.core.errors import ImgclsError
from imgcls.data.dataset import TRAIN
from imgcls.data.notices import NoLabelsError, choice_between, mention_left_out, setting, some_of
from imgcls.data.readers import columns, patterns, vocabulary
from imgcls.data.readers.file_columns import file_column
from imgcls.data.readers.file_list import Listing
from imgcls.data.readers.folders import folders_of
from imgcls.data.readers.labels import cells_in, checked_labels, labels_in
from imgcls.data.readers.locate import Locator
from imgcls.data.readers.sheet import Sheet, read_sheet
from imgcls.data.settings import DataSettings
from imgcls.support.progress import say

MANIFEST_SUFFIXES = (".csv", ".tsv", ".txt", ".tab", ".jsonl", ".ndjson", ".json")
NO_LABEL = "no label yet"


@dataclass(frozen=True)
class Manifest:
    """The labelled rows of one sheet, with files named from the locator's root."""

    sheet: Sheet
    roles: columns.Roles
    names: list[str]
    labels: list[str]
    splits: list[int] | None
    groups: list[str] | None
    unlabelled: list[str]
    moved: str
    """Where the first file was found, unless that is where the sheet says."""

    @property
    def label_headings(self) -> list[str]:
        return [self.sheet.headings[place] for place in self.roles.labels]

    def folder_splits(self) -> list[int]:
        """The split that each file's folders name, unless they name its class."""
        folders = folders_of(self.names)
        parts = {path: path.split("/") for path in set(folders)}
        named = vocabulary.splits_among(set().union(*parts.values()) - set(self.labels))
        split_of = {
            path: next((named[part] for part in parts[path] if part in named), TRAIN) for path in parts
        }
        return [split_of[path] for path in folders]

    def inferences(self) -> list[str]:
        """What the headings and the paths did not say outright."""
        roles, headings = self.roles, self.sheet.headings
        said = [f"labels from the one-hot columns {some_of(self.label_headings)}"] * (len(roles.labels) > 1)
        label = roles.labels[0] if len(roles.labels) == 1 else None
        for role, what, place in (
            ("path", "files", roles.path),
            ("label", "labels", label),
            ("split", "splits", roles.split),
        ):
            if place is not None and vocabulary.plain(headings[place]) not in vocabulary.HEADINGS[role]:
                said.append(f"{what} from column {headings[place]}")
        return said + [self.moved] * bool(self.moved)


def list_manifest(path: Path, settings: DataSettings) -> Listing:
    sheet = read_sheet(path, settings)
    manifest = read_manifest(sheet, Locator(path.parent, settings.images), settings)
    if not manifest.names:
        raise no_labels(manifest)
    if inferences := manifest.inferences():
        say(f"Read {path.name}: {'; '.join(inferences)}.")
    if manifest.splits is None and len(set(manifest.folder_splits())) > 1:
        say(
            f"{path.name} has no column of splits, so its files' train and test folders count for nothing. "
            f"To go by those, give its folder, with {setting('layout', 'manifests')}"
        )
    mention_left_out(manifest.unlabelled, NO_LABEL)
    return joined(str(path), path.parent, [manifest], settings)


def manifest_files(path: Path, settings: DataSettings) -> list[Path]:
    """The file of every row, with or without a label."""
    sheet, locator = read_sheet(path, settings), Locator(path.parent, settings.images)
    cells = [cell for cell in cells_in(sheet, file_column(sheet, locator, settings), settings) if cell]
    split = vocabulary.split_mentioned(path.stem)
    return [
        path.parent / name for name in locator.files(path, cells, [""] * len(cells), [split] * len(cells))
    ]


def read_manifest(
    sheet: Sheet, locator: Locator, settings: DataSettings, usual: Sequence[str] = ()
) -> Manifest:
    """`usual` are the headings of the label in another manifest of the set."""
    place = file_column(sheet, locator, settings)
    roles, cells = columns.find_roles(sheet, place, settings, usual), cells_in(sheet, place, settings)
    labels = labels_in(sheet, roles.labels, settings) if roles.labels else [""] * len(cells)
    rows = [row for row, cell in enumerate(cells) if cell]
    if len(rows) < len(cells):
        for line, cell, label in zip(sheet.lines, cells, labels, strict=True):
            if label and not cell:
                raise ImgclsError(
                    f"{sheet.path}, line {line}: the path is empty. Fill it in, or delete the row."
                )
    wanted = rows if settings.label_pattern else [row for row in rows if labels[row]]
    splits = columns.splits_in(sheet, roles.split, wanted)
    hints: list[int | None] = [vocabulary.split_mentioned(sheet.path.stem)] * len(cells)
    for row, split in zip(wanted, splits or (), strict=False):
        hints[row] = split
    if len(rows) < len(cells):
        cells, labels, hints = [cells[r] for r in rows], [labels[r] for r in rows], [hints[r] for r in rows]
    names = locator.files(sheet.path, cells, labels, hints)
    if settings.label_pattern:
        labels = patterns.required_in(names, settings.label_pattern, "label_pattern")
    groups = None
    if roles.group is not None:
        given = cells_in(sheet, roles.group, settings)
        groups = [unicodedata.normalize("NFC", given[row]) for row in compress(rows, labels)]
    as_written = not names or sheet.path.parent / cells[0].replace("\\", "/") == locator.root / names[0]
    return Manifest(
        sheet,
        roles,
        list(compress(names, labels)),
        list(filter(None, labels)),
        splits and [hint or TRAIN for hint in compress(hints, labels)],
        groups,
        [name for name, label in zip(names, labels, strict=True) if not label],
        "" if as_written else f"{cells[0]} is the file {names[0]}",
    )


def no_labels(manifest: Manifest) -> ImgclsError:
    sheet, names = manifest.sheet, manifest.unlabelled
    if manifest.roles.labels:
        return NoLabelsError(
            f"{sheet.path} has no label in any row. Fill in {some_of(manifest.label_headings)}."
        )
    problem = f"{sheet.path} has no column that plainly holds the labels. {columns.shown(sheet)} "
    problem += f"Add one called `label`, or name it with {setting('columns.label', 'HEADING')}"
    advice = patterns.label_advice(names, [patterns.FOLDER_PATTERN]) + patterns.label_advice(names)
    return choice_between(
        problem + ", or take the labels from the paths:" * bool(advice), advice, NoLabelsError
    )


def joined(source: str, root: Path, manifests: Sequence[Manifest], settings: DataSettings) -> Listing:
    """The rows of all these manifests, one after the other."""
    check_named_columns([each.sheet for each in manifests], [each.roles for each in manifests], settings)
    names = [name for each in manifests for name in each.names]
    labels = checked_labels(source, names, [label for each in manifests for label in each.labels], settings)
    splits = [split for each in manifests for split in each.splits or [TRAIN] * len(each.names)]
    groups = [group for each in manifests for group in each.groups or [""] * len(each.names)]
    has_groups = any(each.groups is not None for each in manifests)
    unused = dict.fromkeys(
        name for each in manifests for name in columns.unused_columns(each.sheet, each.roles)
    )
    sheets = some_of(list(dict.fromkeys(each.sheet.path.name for each in manifests)))
    columns.mention_unused(sheets, list(unused), has_groups or bool(settings.group_pattern))
    listing = Listing(source, str(root), names, labels, splits, groups if has_groups else None)
    return replace(
        listing, unlabelled=tuple((name, NO_LABEL) for each in manifests for name in each.unlabelled)
    )


def check_named_columns(
    sheets: Sequence[Sheet], roles: Sequence[columns.Roles], settings: DataSettings
) -> None:
    """One split's manifest may lack the column of groups or splits that the settings name, but not all."""
    for role in ("split", "group"):
        if (given := getattr(settings.columns, role, None)) and all(getattr(r, role) is None for r in roles):
            raise columns.no_such_column(sheets[0], role, given)

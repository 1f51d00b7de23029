"""Tables that hold the images themselves: a row for each, with a column for each pixel or one for all."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from imgcls.core.decoding import Decoding
from imgcls.data.dataset import TRAIN, Collection
from imgcls.data.notices import NoLabelsError, choice_between, mention_left_out, setting, some_of
from imgcls.data.readers import columns, vocabulary
from imgcls.data.readers.labels import checked_labels, labels_in
from imgcls.data.readers.manifest import NO_LABEL, check_named_columns
from imgcls.data.readers.pixel_cells import PixelTable, parse_pixels, pixel_tables, read_pixels
from imgcls.data.settings import DataSettings
from imgcls.support.progress import say


def read_pixel_tables(
    tables: Sequence[PixelTable],
    settings: DataSettings,
    shape: tuple[int, ...] | None,
    decoding: Decoding | None,
) -> Collection:
    """The labelled rows of one table, or of a folder's table for each split."""
    from imgcls.data.readers.in_memory import collection_from_arrays

    parts, sheets, roles = [], [], []
    names: list[str] = []
    labels: list[str] = []
    splits: list[int] = []
    groups: list[str] = []
    unlabelled: list[str] = []
    for table in tables:
        sheet, images = read_pixels(table, settings)
        if len(tables) > 1 and not columns.has_named_labels(sheet, settings):
            continue
        found = columns.find_roles(sheet, None, settings, sheet.headings * (not table.header_line))
        cells = labels_in(sheet, found.labels, settings) if found.labels else [""] * len(images)
        rows = [row for row, cell in enumerate(cells) if cell]
        unlabelled += [
            f"{table.path.name}:{line}" for line, cell in zip(sheet.lines, cells, strict=True) if not cell
        ]
        if rows:
            own = vocabulary.split_mentioned(table.path.stem) if len(tables) > 1 else None
            splits += columns.splits_in(sheet, found.split, rows) or [own or TRAIN] * len(rows)
            names += [f"{table.path.name}:{sheet.lines[row]}" for row in rows]
            labels += [cells[row] for row in rows]
            groups += ["" if found.group is None else sheet.columns[found.group][row] for row in rows]
            parts.append(images if len(rows) == len(images) else images[rows])
            sheets.append(sheet)
            roles.append(found)
    if not parts:
        raise NoLabelsError(
            f"{tables[0].path} holds pixels, but no column plainly holds the labels. "
            f"Add one called `label`, or name it with {setting('columns.label', 'HEADING')}"
        )
    files = [sheet.path.name for sheet in sheets]
    alike = len({part.shape[1:] for part in parts}) == 1
    if not alike or (len(parts) > 1 and None in [vocabulary.split_mentioned(name) for name in files]):
        raise choice_between(
            f"{settings.source} has several tables of pixels that are not the splits of one set. Choose:",
            [(f"for {sheet.path.name}", setting("source", sheet.path)) for sheet in sheets],
        )
    check_named_columns(sheets, roles, settings)
    labels = checked_labels(settings.source, names, labels, settings)
    side, _, channels = parts[0].shape[1:]
    kind = "grey" if channels == 1 else "colour"
    say(f"Read {some_of(files)}: {len(names):,} {kind} images of {side}×{side}, one a row.")
    columns.mention_unused(files[0], columns.unused_columns(sheets[0], roles[0]), any(groups))
    mention_left_out(unlabelled, NO_LABEL)
    images = parts[0] if len(parts) == 1 else np.concatenate(parts)
    collection = collection_from_arrays(
        images, labels, settings, shape, decoding, groups=groups if any(groups) else None, splits=splits
    )
    return replace(
        collection, name_of=names.__getitem__, unlabelled=tuple((name, NO_LABEL) for name in unlabelled)
    )


def unlabelled_pixels(path: Path, settings: DataSettings) -> tuple[NDArray[Any], list[str]] | None:
    """Every row's image and name, with or without a label. None if the file is no table of pixels."""
    for table in pixel_tables([path.absolute()], settings):
        images, (lines, *_) = parse_pixels(table, settings)  # predicting writes nothing to the cache
        return images, [f"{path}:{line}" for line in lines]
    return None

"""Which columns of a manifest hold the files, the labels, the splits and the groups."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from imgcls.core.errors import ImgclsError, SettingError
from imgcls.data.dataset import SPLITS, TEST, TRAIN, VALIDATION
from imgcls.data.notices import choice_between, setting
from imgcls.data.readers import vocabulary
from imgcls.data.readers.folders import has_image_suffix
from imgcls.data.readers.sheet import Sheet
from imgcls.data.settings import DataSettings
from imgcls.support.progress import say

_FLAG_WORDS = {
    **dict.fromkeys(("true", "yes", "y", "t"), True),
    **dict.fromkeys(("false", "no", "n", "f", ""), False),
}
AUDIT_HEADINGS = frozenset({"suggestedlabel", "problem"})
"""What `check --manifest` writes beside the data's own columns."""
_MEASURES = frozenset({"width", "height", "size", "x", "y", "w", "h", "xmin", "ymin", "xmax", "ymax", "fold"})
_MEASURES |= {"kfold", "index", "unnamed"}
_GRADES = 11
"""A column of fractions with more values than this is a measurement."""
_HEADINGS_SHOWN = 20


@dataclass(frozen=True)
class Roles:
    """The place of each column that is used."""

    path: int | None
    labels: list[int]
    """One column, several one-hot columns, or none."""
    split: int | None
    group: int | None


@lru_cache(maxsize=64)
def flag(cell: str) -> bool | None:
    """True or false, if the cell says so in words or as 1 or 0."""
    try:
        return {1.0: True, 0.0: False}.get(float(cell.replace(",", ".")))
    except ValueError:
        return _FLAG_WORDS.get(cell.lower())


def _share_of_flags(cells: Sequence[str]) -> float:
    return sum(count for cell, count in Counter(cells).items() if flag(cell) is not None) / len(cells)


def named_column(sheet: Sheet, role: str, settings: DataSettings) -> int | None:
    """The column that the settings or its heading give this role."""
    if given := getattr(settings.columns, role, None):
        if (place := _place(sheet, given)) is None and role in ("path", "label"):
            raise no_such_column(sheet, role, given)
        return place
    headings = [vocabulary.plain(heading) for heading in sheet.headings]
    taken = {_place(sheet, name) for name in dict(settings.columns or ()).values() if name}
    for name in vocabulary.HEADINGS[role]:
        places = [place for place, heading in enumerate(headings) if heading == name and place not in taken]
        if len(places) > 1:
            raise ImgclsError(
                f"{sheet.path}, line {sheet.header_line}: two columns could be the {role}. Rename one."
            )
        if places:
            return places[0]
    return None


def _place(sheet: Sheet, heading: str) -> int | None:
    """Headings are matched exactly if they can be, and else whatever their case and punctuation."""
    for spelt in (str.strip, vocabulary.plain):
        if spelt(heading) and spelt(heading) in (headings := list(map(spelt, sheet.headings))):
            return headings.index(spelt(heading))
    return None


def no_such_column(sheet: Sheet, role: str, heading: str) -> SettingError:
    return SettingError(f"data.columns.{role}", f"{sheet.path} has no column {heading}. {shown(sheet)}")


def shown(sheet: Sheet) -> str:
    if not sheet.header_line:
        return f"It has no header row, so its columns go by number, from 1 to {len(sheet.headings)}."
    headings = [heading for heading in sheet.headings if heading]
    more = ", …" if len(headings) > _HEADINGS_SHOWN else ""
    return f"Its headings are {', '.join(headings[:_HEADINGS_SHOWN])}{more}."


def find_roles(sheet: Sheet, path: int | None, settings: DataSettings, usual: Sequence[str] = ()) -> Roles:
    """`usual` are the headings of the label in a manifest of the same set."""
    split, group = (named_column(sheet, role, settings) for role in ("split", "group"))
    labels = _named_labels(sheet, settings) or [p for name in usual if (p := _place(sheet, name)) is not None]
    taken = (path, split, group, *labels)
    free = [
        p
        for p, name in enumerate(sheet.headings)
        if p not in taken and vocabulary.plain(name) not in AUDIT_HEADINGS
    ]
    if split is None and settings.layout != "literal" and not (settings.columns and settings.columns.split):
        splits = [place for place in free if _holds_splits(sheet, place)]
        if len(splits) > 1:
            raise column_choice(sheet, "split", [sheet.headings[place] for place in splits])
        if splits and (labels or len(free) > 1 or _flagged_split(sheet, splits[0]) is None):
            free.remove(split := splits[0])
    if not labels and not settings.label_pattern:
        labels = _only_candidate(sheet, free)
    return Roles(path, [] if settings.label_pattern else labels, split, group)


def has_named_labels(sheet: Sheet, settings: DataSettings) -> bool:
    try:
        _named_labels(sheet, settings)
    except SettingError:
        return False
    return True


def _named_labels(sheet: Sheet, settings: DataSettings) -> list[int]:
    given = settings.columns.label if settings.columns else None
    if given and _place(sheet, given) is None:
        places = [place for name in given.split(",") if (place := _place(sheet, name)) is not None]
        if len(places) == len(given.split(",")):
            return places
    return [] if (place := named_column(sheet, "label", settings)) is None else [place]


def _only_candidate(sheet: Sheet, free: list[int]) -> list[int]:
    """The one column, or the one set of one-hot columns, whose values repeat as classes do."""
    flags = [
        p for p in free if sheet.header_line and sheet.headings[p] and _share_of_flags(sheet.columns[p]) > 0.9
    ]
    free = [place for place in free if _may_be_labels(sheet, place)]
    # Any heading names a class, even `person` or `camera`, if no row has two of them.
    rows = zip(*(map(flag, sheet.columns[place]) for place in flags), strict=True)
    if len(flags) < 2 or any(row.count(True) > 1 for row in rows):
        flags = [place for place in flags if place in free]
    readings = [[place] for place in free if place not in flags or len(flags) == 1]
    if len(flags) > 1:
        readings.append(flags)
    varied = [
        places for places in readings if len(places) > 1 or len(set(sheet.columns[places[0]]) - {""}) > 1
    ]
    readings = varied or readings
    if len(readings) == 2 and len(readings[1]) == 1:
        # A class's number beside its name is one reading.
        first, second = (sheet.columns[places[0]] for places in readings)
        if len(set(first)) == len(set(second)) == len(set(zip(first, second, strict=True))):
            return min(readings, key=lambda places: "".join(sheet.columns[places[0]]).isdecimal())
    if len(readings) > 1:
        raise column_choice(
            sheet, "label", [",".join(sheet.headings[p] for p in places) for places in readings]
        )
    return readings[0] if readings else []


def _may_be_labels(sheet: Sheet, place: int) -> bool:
    heading, cells = sheet.headings[place], [cell for cell in sheet.columns[place] if cell]
    if not heading or not cells or vocabulary.names_subject(heading):
        return False
    if len(sheet.headings) == 2 and not sheet.header_line and has_image_suffix(sheet.columns[0][0]):
        return True  # the plainest list needs no header, however short
    values = set(cells)
    measured = sheet.header_line and set(vocabulary.words(heading) or ["-"]) <= _MEASURES
    continuous = len(values) > _GRADES and any(re.fullmatch(r"-?\d*[.,]\d*[1-9]\d*", each) for each in values)
    repeats = 3 * len(values) <= 2 * len(cells) or _share_of_flags(cells) == 1
    return repeats and not (
        continuous or (measured and len(heading) > 1) or any(map(has_image_suffix, values))
    )


def column_choice(sheet: Sheet, role: str, headings: list[str]) -> ImgclsError:
    return choice_between(
        f"{sheet.path}: several columns could be the {role}. {shown(sheet)} Choose:",
        [(f"for {heading}", setting(f"columns.{role}", heading)) for heading in headings],
    )


def _holds_splits(sheet: Sheet, place: int) -> bool:
    """Whether a column gives splits. An `is_valid` that is mostly true speaks of quality."""
    cells = sheet.columns[place]
    if (split := _flagged_split(sheet, place)) is not None:
        first, *rest = vocabulary.words(sheet.headings[place])
        asks = first in ("is", "in", "for") and vocabulary.split_named(" ".join(rest)) is not None
        return asks and (split != VALIDATION or 3 * sum(map(bool, map(flag, cells))) <= 2 * len(cells))
    values = set(cells) - {""}
    splits = set(map(vocabulary.split_named, values)) if len(values) < 10 else {None}
    return None not in splits and bool(splits) and values != {"valid"}


def _flagged_split(sheet: Sheet, place: int) -> int | None:
    """The split of the rows that are true in a column such as `is_valid`."""
    split = vocabulary.split_mentioned(sheet.headings[place])
    return split if split is not None and _share_of_flags(sheet.columns[place]) == 1 else None


def splits_in(sheet: Sheet, place: int | None, rows: Sequence[int]) -> list[int] | None:
    """The split of each of those rows, or None if the sheet gives none."""
    if place is None or not any(cells := [sheet.columns[place][row] for row in rows]):
        return None
    if (flagged := _flagged_split(sheet, place)) is not None:
        other = TEST if flagged == TRAIN else TRAIN
        return [flagged if flag(cell) else other for cell in cells]
    split_of = vocabulary.splits_among(set(cells))
    for row, cell in zip(rows, cells, strict=True):
        if cell not in split_of:
            raise ImgclsError(
                f"{sheet.path}, line {sheet.lines[row]}: the split is {cell!r}. "
                f"Write one of {', '.join(SPLITS)}."
            )
    return [split_of[cell] for cell in cells]


def unused_columns(sheet: Sheet, roles: Roles) -> list[str]:
    used = {roles.path, roles.split, roles.group, *roles.labels}
    return [
        heading
        for place, heading in enumerate(sheet.headings)
        if heading and place not in used and vocabulary.plain(heading) not in AUDIT_HEADINGS
    ]


def mention_unused(name: str, unused: Sequence[str], has_groups: bool) -> None:
    if not unused:
        return
    subjects = [heading for heading in unused if vocabulary.names_subject(heading)]
    options = " or ".join(setting("columns.group", heading) for heading in subjects or ["HEADING"])
    advice = "" if has_groups and not subjects else f" To keep related images in one split: {options}"
    if flags := [heading for heading in unused if vocabulary.split_named(heading) is not None]:
        advice += f" If {flags[0]} marks a split: {setting('columns.split', flags[0])}"
    more = ", …" if len(unused) > _HEADINGS_SHOWN else "."
    say(f"{name}: columns not used: {', '.join(unused[:_HEADINGS_SHOWN])}{more}{advice}")

"""One label for each row of a manifest, or why its cells do not give one."""

import re
from collections import Counter
from collections.abc import Sequence
from decimal import Decimal

from imgcls.core.errors import ImgclsError
from imgcls.data.notices import choice_between, setting, some_of
from imgcls.data.readers import vocabulary
from imgcls.data.readers.columns import flag
from imgcls.data.readers.sheet import Sheet
from imgcls.data.settings import DataSettings

_NUMBER = re.compile(r"([+-]?\d{1,30})(?:[.,](?=\d)(\d*?)0*)?")
_RARE = 0.1
_SPREADSHEET_ERRORS = frozenset({"#N/A", "#REF!", "#VALUE!", "#NAME?"})
_GUARDED_FORMULA = re.compile(r"'(?=[\t\r]|\s*[=+\-@＝＋－＠])")
_ONE_CLASS = "imgcls gives each image one class."


def cells_in(sheet: Sheet, place: int, settings: DataSettings) -> list[str]:
    """A column without the `'` that keeps a spreadsheet from running a cell."""
    cells = sheet.columns[place]
    if settings.layout == "literal" or "'" not in "".join(cells):
        return cells
    return [cell[1:] if cell[:1] == "'" and _GUARDED_FORMULA.match(cell) else cell for cell in cells]


def labels_in(sheet: Sheet, places: list[int], settings: DataSettings) -> list[str]:
    """Empty for a row that has no label yet."""
    if len(places) > 1:
        return _from_one_hot(sheet, places)
    labels = cells_in(sheet, places[0], settings)
    if not _as_written(settings):
        labels = ["" if label in _SPREADSHEET_ERRORS else label for label in labels]
        _refuse_combinations(sheet, places[0], labels)
    return labels


def _as_written(settings: DataSettings) -> bool:
    return settings.label_type == "text" or settings.layout == "literal"


def _from_one_hot(sheet: Sheet, places: list[int]) -> list[str]:
    labels = [""] * len(sheet.lines)
    for place in places:
        heading = sheet.headings[place]
        for row, cell in enumerate(sheet.columns[place]):
            if (is_set := flag(cell)) is None:
                raise ImgclsError(
                    f"{sheet.path}, line {sheet.lines[row]}: {heading} is {cell!r}. Write 0 or 1."
                )
            if is_set and labels[row]:
                raise ImgclsError(
                    f"{sheet.path}, line {sheet.lines[row]}: this image has several labels, "
                    f"{labels[row]} and {heading}. {_ONE_CLASS} Keep one, or learn a single column as yes or "
                    f"no, as with {setting('columns.label', heading)}"
                )
            if is_set:
                labels[row] = heading
    return ["" if vocabulary.plain(label) in ("unlabeled", "unlabelled") else label for label in labels]


def _refuse_combinations(sheet: Sheet, place: int, labels: list[str]) -> None:
    """A cell holds several labels if it is a list, or is made of labels that other rows have."""
    values = dict.fromkeys(filter(None, labels))
    tags = vocabulary.plain(sheet.headings[place]) == "tags"
    listed: list[str] = []
    phrases: list[str] = []
    for value in values:
        parts = re.split(r"\s*[|;,+]\s*", value)
        known = [part in values for part in (parts if len(parts) > 1 else value.split())]
        if re.fullmatch(r"(\{.*)?\[.+,.+\]\}?", value):
            listed.append(value)
        elif len(known) > 1 and (tags or all(known) or (any(known) and re.search("[|;]", value))):
            (listed if tags or len(parts) > 1 else phrases).append(value)
    # Among many classes, a `sea lion` beside `sea` and `lion` is chance.
    for value in listed + phrases * (len(phrases) > _RARE * len(values)):
        raise choice_between(
            f"{sheet.path}, line {sheet.lines[labels.index(value)]}: {value!r} looks like several "
            f"labels on one image. {_ONE_CLASS} Keep one, or choose:",
            [("to make each combination a class", setting("label_type", "text"))],
        )


def _spaced_alike(labels: list[str]) -> list[str]:
    """Labels that differ only in what cannot be seen, such as a non-breaking space, are one."""
    values = sorted(set(labels), key=lambda value: (not value.isascii(), len(value), value))
    first: dict[str, str] = {}
    spelt = {
        value: first.setdefault(" ".join(value.replace("\u200b", "").split()), value) for value in values
    }
    return labels if len(first) == len(values) else [spelt[label] for label in labels]


def _shortest(number: re.Match[str]) -> str:
    """`1` for `01.0`, and `-0.5` for `-0,50`."""
    return format(Decimal(".".join(number.groups(""))), "zf")


def checked_labels(source: str, names: Sequence[str], labels: list[str], settings: DataSettings) -> list[str]:
    """The labels of a whole set, which may come from several manifests."""
    if _as_written(settings):
        return labels
    labels = _spaced_alike(labels)
    values = dict.fromkeys(labels)
    number_of = {value: _shortest(match) for value in values if (match := _NUMBER.fullmatch(value))}
    if settings.label_type == "number":
        labels = [number_of.get(label, label) for label in labels]
    else:
        spellings = {number: value for value, number in number_of.items() if not re.search("[.,]", value)}
        for value, number in number_of.items():
            if re.search("[.,]", value) and (other := spellings.setdefault(number, value)) != value:
                raise choice_between(
                    f"{source} has the labels {other} and {value} (for {names[labels.index(value)]}), "
                    "which may be one class. Spell them alike, or choose:",
                    [
                        ("for one class", setting("label_type", "number")),
                        ("for two", setting("label_type", "text")),
                    ],
                )
    if len(set(names)) < len(names):
        counts = Counter(name for name, _ in dict.fromkeys(zip(names, labels, strict=True)))
        # A few are mistakes, which `check` lists.
        if len(several := [name for name in counts if counts[name] > 1]) > max(2, len(counts) / 10):
            raise choice_between(
                f"{source} gives several labels to {some_of(several)}, on separate rows. {_ONE_CLASS} "
                "Keep one row for each, or choose:",
                [("to use every row as it stands", setting("label_type", "text"))],
            )
    return labels

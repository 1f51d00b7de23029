"""CSV and TSV lists of image files, as spreadsheets save them."""

import csv
import io
import os
import re
import unicodedata
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from imgcls.core.errors import ImgclsError
from imgcls.data.dataset import SPLIT_SPELLINGS, SPLITS, TRAIN
from imgcls.data.readers.file_list import Listing
from imgcls.data.readers.folders import IMAGE_SUFFIXES
from imgcls.support.files import read_text
from imgcls.support.progress import say

COLUMNS = {
    "path": ("path", "filepath", "imagepath", "file", "filename", "imagefile", "imagename", "image", "img"),
    "label": ("label", "labels", "class", "classname", "category", "target"),
    "split": ("split", "subset", "set"),
    "group": ("group", "groups", "groupid", "groupname"),
}
"""The headings that each column may have, in lower case without punctuation. Earlier ones win."""
_DELIMITERS = ",;\t|"
_ROWS_BEFORE_HEADER = 50

Row = tuple[int, list[str]]
"""A line number, and the cells without surrounding space."""


def list_manifest(path: Path) -> Listing:
    text = read_text(path)
    delimiter, header_line, header = _find_header(path, text)
    columns = _columns(header)
    for role, column in columns.items():
        if [_plain(heading) for heading in header].count(_plain(header[column])) > 1:
            raise ImgclsError(f"{path}, line {header_line}: two columns could be the {role}. Rename one.")
    if unused := [
        heading for column, heading in enumerate(header) if heading and column not in columns.values()
    ]:
        say(f"{path.name}: columns not used: {', '.join(unused)}. Rows stay together by one named `group`.")

    lines, table = [], {role: list[str]() for role in columns}
    for line, cells in _rows(path, text, delimiter, header_line, strict=True):
        if cells == header:  # where two lists were joined
            continue
        if any(cells[len(header) :]):
            raise ImgclsError(
                f"{path}, line {line}: more cells than the {len(header)} columns. "
                f"Put a value that holds {delimiter!r} in double quotes."
            )
        cells += [""] * (len(header) - len(cells))
        for role in ("path", "label"):
            if not cells[columns[role]]:
                raise ImgclsError(f"{path}, line {line}: the {role} is empty. Fill it in, or delete the row.")
        lines.append(line)
        for role, column in columns.items():
            table[role].append(cells[column])
    if not lines:
        raise ImgclsError(f"{path} lists no images. Add a row for each, with its path and label.")

    names = [_file_name(path.parent, name) for name in table["path"]]
    splits = _splits(path, lines, table.get("split", []))
    groups = [unicodedata.normalize("NFC", group) for group in table.get("group", [])]
    return Listing(str(path), str(path.parent), names, table["label"], splits, groups or None)


def _rows(path: Path, text: str, delimiter: str, after: int = 0, strict: bool = False) -> Iterator[Row]:
    """The rows below line `after` that are not empty. Unless `strict`, a stray quote swallows rows."""
    lines = islice(io.StringIO(re.sub(f'" +(?=[{delimiter}\n]|$)', '"', text)), after, None)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
    line = after + 1
    try:
        for row in reader:
            if any(cells := [cell.strip() for cell in row]):
                yield line, cells
            line = after + reader.line_num + 1
    except csv.Error as failure:
        raise ImgclsError(f"{path}, line {line}: {failure}. Look for a quote that is not closed.") from None


def _find_header(path: Path, text: str) -> tuple[str, int, list[str]]:
    """The delimiter, and the line and cells of the first row that names a path and a label."""
    start = text[: csv.field_size_limit() - 1]
    tops = {mark: list(islice(_rows(path, start, mark), _ROWS_BEFORE_HEADER)) for mark in _DELIMITERS}
    for delimiter, rows in tops.items():
        for line, cells in rows:
            if {"path", "label"} <= set(_columns(cells)):
                return delimiter, line, cells
    for delimiter, rows in tops.items():
        for _, cells in rows[:1]:
            if len(cells) == 2 and cells[0].rpartition(".")[2].lower() in IMAGE_SUFFIXES:
                return delimiter, 0, ["path", "label"]
    if "\0" in start:
        raise ImgclsError(f'{path} is not UTF-8 text. Save it again (in a spreadsheet, as "CSV UTF-8").')
    raise ImgclsError(
        f"{path}, line 1: no header row names the columns `path` and `label`. "
        "Add one, such as `path,label`; `split` and `group` may follow."
    )


def _plain(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading.lower())


def _columns(header: list[str]) -> dict[str, int]:
    headings = [_plain(cell) for cell in header]
    return {
        role: headings.index(name)
        for role, names in COLUMNS.items()
        for name in names[::-1]
        if name in headings
    }


def _file_name(folder: Path, written: str) -> str:
    name = written.replace("\\", "/")
    if name.isascii():
        return name
    # A list and its files that come from different systems may spell accents differently.
    spellings = (name, *(unicodedata.normalize(form, name) for form in ("NFC", "NFD")))
    return next((spelling for spelling in spellings if os.path.exists(folder / spelling)), name)  # noqa: PTH110


def _splits(path: Path, lines: list[int], cells: list[str]) -> list[int]:
    if not any(cells):
        return [TRAIN] * len(lines)
    for line, cell in zip(lines, cells, strict=True):
        if cell.lower() not in SPLIT_SPELLINGS:
            raise ImgclsError(
                f"{path}, line {line}: the split is {cell!r}. Write one of {', '.join(SPLITS)}."
            )
    return [SPLIT_SPELLINGS[cell.lower()] for cell in cells]

"""The cells of a CSV, TSV, JSON-lines or space-separated file, however it was saved."""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice, pairwise
from pathlib import Path

from imgcls.core.errors import ImgclsError
from imgcls.data.images.formats import LFS_POINTER, SIGNATURE_BYTES, is_lfs_pointer
from imgcls.data.notices import setting
from imgcls.data.readers.folders import IMAGE_SUFFIXES, has_image_suffix
from imgcls.data.readers.vocabulary import HEADINGS, plain, split_named
from imgcls.data.settings import DataSettings

DELIMITERS = ",;\t|"
_ROWS_BEFORE_HEADER = 50
_START_BYTES = 2**15
_SPACED = re.compile(
    rf"""(?:"([^"]+)"|(.+?\.(?:{"|".join(sorted(IMAGE_SUFFIXES))}))(?!\S)|(\S+))\s*(.*)""", re.IGNORECASE
)
"""A file, which may have spaces in its name, and the rest of the line."""
_BETWEEN_OBJECTS = re.compile(r"(?:[\s,\[\]]++|(?:#|//|```).*+)*+")

Row = tuple[int, list[str]]
"""A line number, and the cells without surrounding space."""


@dataclass(frozen=True)
class Sheet:
    path: Path
    headings: list[str]
    """Without a header, the columns' numbers from 1."""
    header_line: int
    """0 without a header."""
    lines: list[int]
    columns: list[list[str]]


def read_sheet(path: Path, settings: DataSettings) -> Sheet:
    return _parsed(path, decoded(path, path.read_bytes(), settings), settings, whole=True)


def peek_at_sheet(path: Path, settings: DataSettings) -> Sheet:
    """The first rows, with whatever is wrong in them passed over: enough to tell what the file is about."""
    with path.open("rb") as file:
        start = file.read(_START_BYTES)
    _refuse_pointer(path, start)
    text = _tidy(start.decode(settings.encoding, "ignore"))
    return _parsed(path, text.rpartition("\n")[0] if len(start) == _START_BYTES else text, settings, False)


def decoded(path: Path, data: bytes, settings: DataSettings) -> str:
    _refuse_pointer(path, data)
    try:
        text = data.decode(settings.encoding)
        line = int(text.count("\0", 0, 64) > len(text[:64]) / 4)  # UTF-16 has a zero byte for each letter
    except UnicodeError as failure:
        line = data.count(b"\n", 0, getattr(failure, "start", 0)) + 1
    if line:
        raise ImgclsError(
            f"{path}, line {line}: this is not {settings.encoding.upper()} text. Save it again (in a "
            'spreadsheet, as "CSV UTF-8"), or name its encoding, as in '
            f"{setting('encoding', 'cp1252')} or {setting('encoding', 'utf-16')}"
        )
    return _tidy(text)


def _refuse_pointer(path: Path, start: bytes) -> None:
    if is_lfs_pointer(start[:SIGNATURE_BYTES]):
        raise ImgclsError(f"{path}: {LFS_POINTER}.")


def _tidy(text: str) -> str:
    """Plain line ends, no padding, and no byte-order marks: each of two joined files may have had one."""
    return (
        text.replace("\ufeff", "").replace("\0", "").replace("\r\n", "\n").replace("\r", "\n").rstrip("\x1a")
    )


def _parsed(path: Path, text: str, settings: DataSettings, whole: bool) -> Sheet:
    if (gap := _BETWEEN_OBJECTS.match(text)) and re.compile(r'\{\s*"').match(text, gap.end()):
        return _json(path, text)
    start = text[: csv.field_size_limit() - 1]
    tops = {mark: list(islice(_delimited(path, start, mark), _ROWS_BEFORE_HEADER)) for mark in DELIMITERS}
    tops[" "] = _spaced(path, start.split("\n")[:_ROWS_BEFORE_HEADER])
    mark, (first, cells), is_header = _first_row(tops, settings)
    after = first if is_header else first - 1
    if mark == " ":
        rows: Iterable[Row] = _spaced(path, text.split("\n"), first)
        cells = next(iter(rows), (0, cells))[1]
        rows = (row for row in rows if row[0] > after)
    else:
        rows = _delimited(path, text, mark, after, strict=whole)
    lines, table, width = [], [], len(cells)
    for line, row in rows:
        if is_header and row == cells:  # where two lists were joined
            continue
        if len(row) != width:
            if whole and any(row[width:]):
                raise ImgclsError(
                    f"{path}, line {line}: more cells than the {width} columns. "
                    f"Put a value that holds {mark!r} in double quotes."
                )
            row = (row + [""] * width)[:width]
        lines.append(line)
        table.append(row)
    headings = cells if is_header else [str(number + 1) for number in range(width)]
    columns = [[row[column] for row in table] for column in range(width)]
    return Sheet(path, headings, first if is_header else 0, lines, columns)


def _first_row(tops: dict[str, list[Row]], settings: DataSettings) -> tuple[str, Row, bool]:
    """The delimiter, the row at which the table starts below any titles, and whether that is a header."""
    given = settings.columns.model_dump() if settings.columns else {}
    wanted = [{plain(given.get(role) or ""), *HEADINGS[role]} - {""} for role in ("path", "label")]
    for mark, rows in tops.items():
        for line, cells in rows:
            is_header = all(names.intersection(map(plain, cells)) for names in wanted)
            if is_header and not any(map(has_image_suffix, cells)):
                return mark, (line, cells), True

    def files(mark: str) -> int:
        return sum(any(map(has_image_suffix, cells)) for _, cells in tops[mark])

    def table_rows(mark: str) -> int:
        widths = Counter(len(cells) for _, cells in tops[mark] if len(cells) > 1)
        return max(widths.values(), default=0)

    # Spaces occur in every kind of file, so they count only where nothing else makes a table.
    mark = max(
        DELIMITERS, key=lambda mark: (2 * table_rows(mark) > len(tops[mark]), files(mark), table_rows(mark))
    )
    if 2 * table_rows(mark) <= len(tops[mark]) or 2 * files(mark) < files(" "):
        mark = " " if table_rows(" ") else mark
    rows = tops[mark]
    if not rows:
        return mark, (1, []), False
    filled = [sum(map(bool, cells)) for _, cells in rows]
    usual = Counter(filled).most_common(1)[0][0]
    if 2 * files(mark) >= len(rows):
        place = next(n for n, (_, cells) in enumerate(rows) if any(map(has_image_suffix, cells)))
        line, above = next((row for row in rows[:place][::-1] if any(map(plain, row[1]))), (0, []))
        is_header = len(above) >= len(rows[place][1]) and sum(map(bool, above)) >= min(usual, 2)
        is_header = is_header and (mark != " " or _spaced_headings(above))
        return mark, (line, above) if is_header else rows[place], is_header
    # A header is followed at once by its rows, and a title mostly by an empty line.
    starts = [n for n in range(len(rows)) if filled[n] >= min(usual, 2) and len(rows[n][1]) >= usual]
    place = next((n for n, m in pairwise(starts) if rows[m][0] == rows[n][0] + 1), starts[0])
    below = {cell for _, cells in rows[place + 1 :] for cell in cells}
    return mark, rows[place], not all(cell in below or re.search(r"\d", cell) for cell in rows[place][1])


def _spaced_headings(cells: list[str]) -> bool:
    """Whether a line of words is a header rather than a title."""
    return all(" " not in cell for cell in cells) and plain(cells[0]) in {"id", "name", *HEADINGS["path"]}


def _delimited(path: Path, text: str, delimiter: str, after: int = 0, strict: bool = False) -> Iterator[Row]:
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


def _spaced(path: Path, lines: list[str], first: int = 1) -> list[Row]:
    """A file and its label on each line. Either may hold spaces, so further columns must be plain to see."""
    rows = []
    for number, line in enumerate(map(str.strip, lines), 1):
        if number >= first and (match := _SPACED.fullmatch(line)) and not line.startswith("#"):
            rows.append((number, match[1] or match[2] or match[3], match[4]))
    if rows and not any(rest for _, _, rest in rows[1:]):  # `3 a.jpg`, unless that is the file's name
        name = rows[-1][1]
        if all(len(name.split()) > 1 for _, name, _ in rows[1:]) and not _exists(path.parent / name):
            return [(number, f"{name} {rest}".strip().split(None, 1)) for number, name, rest in rows]
    further = [rest.split() for _, _, rest in rows if rest]
    body = further[1:] or further
    is_table = len(set(map(len, body))) == 1 and len(body[0]) > 1 and _has_plain_column(body)
    return [
        (number, [name, *(rest.split() if is_table else [rest.strip('"')] if rest else [])])
        for number, name, rest in rows
    ]


def _has_plain_column(rows: list[list[str]]) -> bool:
    """Whether a column of splits or numbers stands apart, as it does not in `grade 1` and `grade 2`."""
    columns = [set(column) for column in zip(*rows, strict=True)]
    numbers = [all(re.fullmatch(r"[-+\d.e]+", cell) for cell in column) for column in columns]
    if all(split_named(cell) is not None for cell in columns[-1]):
        return True
    return numbers[0] or (any(numbers) and len(columns[0]) > 1)


def _exists(path: Path) -> bool:
    try:
        return path.is_file()
    except OSError:
        return False


def _json(path: Path, text: str) -> Sheet:
    """An object on each line, or one list of objects. The keys are the headings."""
    parse = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=lambda _: None).raw_decode
    lines, records, line, counted, end = [], [], 1, 0, 0
    while (gap := _BETWEEN_OBJECTS.match(text, end)) and (start := gap.end()) < len(text):
        line, counted = line + text.count("\n", counted, start), start
        try:
            record, end = parse(text, start)
        except (ValueError, RecursionError):
            record = None
        if not isinstance(record, dict):
            raise ImgclsError(
                f"{path}, line {line}: this is not one whole JSON object. "
                'Write each image on a line of its own, as in {"path": "1.jpg", "label": "cat"}'
            )
        lines.append(line)
        records.append({key.strip(): value for key, value in record.items()})
    headings = list(dict.fromkeys(key for record in records for key in record))
    columns = [[_cell(record.get(heading)) for record in records] for heading in headings]
    return Sheet(path, headings, lines[0], lines, columns)


def _cell(value: object) -> str:
    if isinstance(value, list) and len(value) < 2:
        value = value[0] if value else None
    return "" if value is None else value.strip("\0").strip() if isinstance(value, str) else json.dumps(value)

"""Finding the pixels in a table, and turning their text into images."""

import json
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from imgcls.core.errors import ImgclsError
from imgcls.data.changes import CachedSource, file_states
from imgcls.data.dataset import TRAIN
from imgcls.data.notices import choice_between, setting
from imgcls.data.readers import vocabulary
from imgcls.data.readers.manifest import MANIFEST_SUFFIXES
from imgcls.data.readers.sheet import DELIMITERS, Sheet, decoded
from imgcls.data.settings import DataSettings
from imgcls.support.cache import content_key, read_bundle
from imgcls.support.resources import require_memory

_FEWEST_PIXELS = 16
_SAMPLE_ROWS = 100
_LONGEST_LINE = 2**24
_BLOCK_VALUES = 2**21
_PIXEL_HEADING = re.compile(r"(?:pixel|pix|px)[\W_\d]*\d|\d+x\d+", re.IGNORECASE)


@dataclass(frozen=True)
class PixelTable:
    path: Path
    delimiter: str
    headings: list[str]
    header_line: int
    """0 without a header."""
    start: int
    stop: int
    """The span of columns that holds the pixels. In a single one, spaces separate them."""


def pixel_tables(paths: Sequence[Path], settings: DataSettings) -> list[PixelTable]:
    """Those of the files that hold pixels, the training split first."""
    sheets = [path for path in paths if path.suffix.lower() in MANIFEST_SUFFIXES and path.is_file()]
    sheets.sort(key=lambda path: vocabulary.split_mentioned(path.stem) or TRAIN)
    return [table for path in sheets if (table := _pixel_table(path, settings))]


def _pixel_table(path: Path, settings: DataSettings) -> PixelTable | None:
    """The table's columns, if its first rows show that it holds pixels."""
    with path.open(encoding=settings.encoding, errors="ignore") as file:
        top = [
            line.lstrip("\ufeff")
            for line in islice(iter(lambda: file.readline(_LONGEST_LINE), ""), _SAMPLE_ROWS)
        ]
    wide = [n for n, line in enumerate(top) if len(re.findall(r"\d+", line[:999])) >= _FEWEST_PIXELS]
    if 2 * len(wide) < len([line for line in top if line.strip(DELIMITERS + " \n")]) or not wide:
        return None
    delimiter = max(DELIMITERS, key=top[wide[-1]].count)
    rows = [(n + 1, _cells(line, delimiter)) for n, line in enumerate(top) if line.strip(DELIMITERS + " \n")]
    last = _cells(top[wide[-1]], delimiter)
    line, first = next(
        row for row in rows if len(row[1]) >= len(last) and sum(map(bool, row[1])) > len(last) / 2 - 1
    )
    body = [cells for number, cells in rows if number > line and len(cells) == len(first)]
    if not body:
        return None
    span = [place for place, heading in enumerate(first) if _PIXEL_HEADING.fullmatch(heading)]
    if not span:
        span = [place for place, cell in enumerate(body[0]) if re.fullmatch(r"(\d+ +){15,}\d+", cell)]
        if len(span) == 1:
            return PixelTable(path, delimiter, first, line, span[0], span[0] + 1)
        # Numbered columns may hold any features. They are pixels only if their values are bytes.
        span = [place for place, heading in enumerate(first) if heading.isdecimal()]
        values = {cells[place] for cells in body for place in span}
        if not all(value.isdecimal() and int(value) < 256 for value in values) or len(values) < 3:
            return None
        if len(span) == len(first) and len({int(first[place]) - place for place in span}) > 1:
            return _without_header(path, delimiter, body, settings)
    if len(span) < _FEWEST_PIXELS or span[-1] - span[0] >= len(span):
        return None
    return PixelTable(path, delimiter, first, line, span[0], span[-1] + 1)


def _without_header(
    path: Path, delimiter: str, rows: list[list[str]], settings: DataSettings
) -> PixelTable | None:
    """The label comes first or last. A corner pixel that never changes tells which."""
    width = len(rows[0])
    headings = [str(number + 1) for number in range(width)]
    if width <= _FEWEST_PIXELS or not _picture_shape(width - 1):
        return PixelTable(path, delimiter, headings, 0, 0, width) if _picture_shape(width) else None
    ends = [place for place in (0, width - 1) if len({cells[place] for cells in rows}) > 1]
    if settings.columns and settings.columns.label:
        ends = [0 if settings.columns.label == "1" else width - 1]
    if len(ends) != 1:
        raise choice_between(
            f"{path} has no header row, and the label could be its first column or its last. Choose:",
            [
                ("for the first", setting("columns.label", 1)),
                ("for the last", setting("columns.label", width)),
            ],
        )
    return PixelTable(path, delimiter, headings, 0, *((0, width - 1) if ends[0] else (1, width)))


def read_pixels(table: PixelTable, settings: DataSettings) -> tuple[Sheet, NDArray[Any]]:
    """The other columns, and the images as N×H×W×C. The text is parsed once, and then kept in the cache."""
    cached = CachedSource("pixel table", str(table.path), settings.encoding, f"{table.start} {table.stop}")
    version = content_key(file_states([str(table.path)]).ids)
    if (stored := read_bundle(cached.path(version))) is None:
        images, rest = parse_pixels(table, settings)
        blocks = {"images": images, "rest": np.frombuffer(json.dumps(rest).encode(), np.uint8)}
        stored = cached.replace(version, blocks.items(), images.nbytes)
    lines, *cells = json.loads(stored["rest"].tobytes())
    headings = table.headings[: table.start] + table.headings[table.stop :]
    return Sheet(table.path, headings, table.header_line, lines, cells), stored["images"]


def parse_pixels(table: PixelTable, settings: DataSettings) -> tuple[NDArray[Any], list[list[Any]]]:
    """The images, and then each row's line number and the other columns."""
    require_memory(3 * table.path.stat().st_size, f"Reading {table.path}", "Save the images in an .npz file.")
    rows = _rows(table, decoded(table.path, table.path.read_bytes(), settings))
    delimiter = table.delimiter if table.stop - table.start > 1 else None
    blocks: list[NDArray[Any]] = []
    rest = []
    while block := list(islice(rows, 1 + _BLOCK_VALUES // blocks[0].shape[1] if blocks else 1)):
        width = blocks[0].shape[1] if blocks else None if delimiter is None else table.stop - table.start
        try:
            blocks.append(_numbers([pixels for _, _, pixels in block], delimiter, width))
        except ValueError:
            for line, _, pixels in block:
                try:
                    _numbers([pixels], delimiter, width)
                except ValueError:
                    raise ImgclsError(
                        f"{table.path}, line {line}: this row does not hold a number for each pixel. "
                        "Repair it, or delete it."
                    ) from None
            raise
        rest += [(line, *cells) for line, cells, _ in block]
    return _as_images(table.path, np.concatenate(blocks)), [
        list(column) for column in zip(*rest, strict=True)
    ]


def _rows(table: PixelTable, text: str) -> Iterator[tuple[int, list[str], str]]:
    """Each row's line, its other cells, and its pixels as text. Only the ends of a line are taken apart."""
    mark, lines, after = table.delimiter, text.split("\n"), len(table.headings) - table.stop
    header = lines[table.header_line - 1] if table.header_line else None
    for number, line in enumerate(lines[table.header_line :], table.header_line + 1):
        if line == header or not line.strip(mark + " "):
            continue
        if '"' in line:
            cells = _cells(line, mark)
            before, pixels, behind = (
                cells[: table.start],
                mark.join(cells[table.start : table.stop]),
                cells[table.stop :],
            )
        else:
            *before, remainder = line.split(mark, table.start)
            pixels, *behind = remainder.rsplit(mark, after)
        whole = len(before) + len(behind) == table.start + after
        yield number, [cell.strip() for cell in before + behind], pixels if whole and pixels.strip() else "?"


def _cells(line: str, delimiter: str) -> list[str]:
    """The csv module would refuse a cell as long as a large picture."""
    cells = re.findall(
        rf' *(?:"((?:[^"]|"")*)" *|([^{delimiter}]*))(?:[{delimiter}]|$)', line.rstrip("\n") + delimiter
    )
    return [(quoted.replace('""', '"') or bare).strip() for quoted, bare in cells[:-1]]


def _numbers(lines: list[str], delimiter: str | None, width: int | None) -> NDArray[Any]:
    # As floats, since some versions of NumPy would cut 0.5 or 300 down to a byte without a word.
    decimal_points = [line.replace(",", ".") for line in lines] if delimiter != "," else lines
    values = np.loadtxt(decimal_points, np.float32, None, delimiter, ndmin=2)
    if width not in (None, values.shape[1]) or not np.isfinite(values).all():
        raise ValueError
    small = values.clip(0, 255).astype(np.uint8)
    return small if np.array_equal(small, values) else values


def _picture_shape(count: int) -> tuple[int, int, int] | None:
    sides = ((math.isqrt(count // channels), channels) for channels in (1, 3))
    return next(((side, side, c) for side, c in sides if side * side * c == count >= _FEWEST_PIXELS), None)


def _as_images(path: Path, values: NDArray[Any]) -> NDArray[Any]:
    if (shape := _picture_shape(values.shape[1])) is None:
        raise ImgclsError(
            f"{path} has {values.shape[1]:,} pixels in a row, which make no square image. "
            "Give the images their shape, and save them in an .npz file."
        )
    # Colours come pixel by pixel or plane by plane. Read the wrong way, neighbouring pixels are unrelated.
    orders = values.reshape(-1, *shape), values.reshape(-1, shape[2], *shape[:2]).transpose(0, 2, 3, 1)
    return np.ascontiguousarray(min(orders, key=_roughness))


def _roughness(images: NDArray[Any]) -> float:
    sample = images[:: len(images) // _SAMPLE_ROWS + 1].astype(np.float32)
    return sum(float(np.abs(np.diff(sample, axis=axis)).mean()) for axis in (1, 2))

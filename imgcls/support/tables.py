"""One table, written as CSV or Markdown with users' text kept as text."""

import csv
import io
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from imgcls.support.files import write_text
from imgcls.support.progress import printable

_FORMULA_START = re.compile(r"[\t\r]|\s*[=+\-@＝＋－＠]")
_PLAIN_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
_MARKDOWN_SPECIAL = re.compile(r"[\\`*\[\]<>|$&~]|(?<![^\W_])_|_(?![^\W_])")


@dataclass(frozen=True)
class Table:
    columns: Sequence[str]
    rows: Sequence[Sequence[Any]]
    formats: Mapping[str, str] = field(default_factory=dict)
    """How readers see a column's numbers, such as `{:.1%}`. CSV keeps them whole."""
    caption: str = ""

    @classmethod
    def of(
        cls, records: Sequence[Mapping[str, Any]], formats: Mapping[str, str], caption: str = ""
    ) -> "Table":
        """The columns that `formats` names, in its order."""
        return cls(list(formats), [[row[key] for key in formats] for row in records], formats, caption)

    def without(self, columns: Sequence[str]) -> "Table":
        kept = [number for number, name in enumerate(self.columns) if name not in columns]
        header, *rows = ([row[number] for number in kept] for row in (self.columns, *self.rows))
        return replace(self, columns=header, rows=rows)

    def shown_rows(self) -> list[list[str]]:
        patterns = [self.formats.get(column, "{}") for column in self.columns]
        return [[_shown(*pair) for pair in zip(row, patterns, strict=True)] for row in self.rows]

    def holds_numbers(self, column: int) -> bool:
        return any(type(row[column]) in (int, float) for row in self.rows)

    def markdown(self) -> str:
        def line(cells: Sequence[str]) -> str:
            return f"| {' | '.join(map(_markdown_text, cells))} |"

        rule = ["--:" if self.holds_numbers(column) else "---" for column in range(len(self.columns))]
        lines = [line(self.columns), line(rule), *map(line, self.shown_rows())]
        return "\n".join([*lines, "", _markdown_text(self.caption)]).rstrip() + "\n"

    def csv(self) -> str:
        out = io.StringIO()
        csv.writer(out).writerows(
            [_inert(cell) if isinstance(cell, str) else cell for cell in row]
            for row in (self.columns, *self.rows)
        )
        return out.getvalue()

    def write_csv(self, path: Path) -> None:
        text = self.csv()
        # Without a byte-order mark, Excel takes anything past ASCII for a local code page.
        write_text(path, text if text.isascii() else "\ufeff" + text)


def _shown(value: Any, pattern: str) -> str:
    if value is None:
        return ""
    if isinstance(value, bool):
        return "yes" if value else "no"
    return printable(value) if isinstance(value, str) else pattern.format(value)


def _markdown_text(text: str) -> str:
    return _MARKDOWN_SPECIAL.sub(r"\\\g<0>", " ".join(printable(text).splitlines()))


def _inert(value: str) -> str:
    runs = _FORMULA_START.match(value) and not _PLAIN_NUMBER.fullmatch(value)
    return f"'{value}" if runs else value

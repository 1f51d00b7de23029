"""Standard output through Rich, with markup off so that users' text stays text."""

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from imgcls.support.progress import printable
from imgcls.support.tables import Table

_UNLIMITED_WIDTH = 10_000
_MOST_RICH_ROWS = 300  # Rich takes about a millisecond a row


def _console() -> Console:
    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = _UNLIMITED_WIDTH
    return console


def show(text: str = "", style: str = "") -> None:
    _console().print(Text(printable(text), style), soft_wrap=True)


def fits(table: Table) -> bool:
    return (
        sum(_widths([list(table.columns), *table.shown_rows()])) + 2 * len(table.columns) <= _console().width
    )


def show_table(table: Table, highlight: int | None = None) -> None:
    rows = [[cell.replace("\n", "\\n") for cell in row] for row in (table.columns, *table.shown_rows())]
    if len(rows) > _MOST_RICH_ROWS:
        widths = _widths(rows)
        padded = (
            [cell + " " * (w - cell_len(cell)) for cell, w in zip(row, widths, strict=True)] for row in rows
        )
        print(*(printable("  ".join(row).rstrip()) for row in padded), sep="\n")
    else:
        rich_table = RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
        for number, name in enumerate(rows[0]):
            numeric = table.holds_numbers(number)
            rich_table.add_column(
                Text(printable(name)), justify="right" if numeric else "left", overflow="fold"
            )
        for number, row in enumerate(rows[1:]):
            rich_table.add_row(*map(Text, row), style="bold green" if number == highlight else None)
        _console().print(rich_table)
    if table.caption:
        show(table.caption, "dim")
    show()


def _widths(rows: list[list[str]]) -> list[int]:
    return [max(map(cell_len, column)) for column in zip(*rows, strict=True)]

"""`download` and `check`."""

from collections.abc import Mapping, Sized
from itertools import groupby
from typing import Any

from imgcls.cli.terminal import show, show_table
from imgcls.evaluation.tables import COUNT
from imgcls.support.tables import Table

Result = Mapping[str, Any]

_MOST_CLASSES = 25
_MOST_PROBLEMS = 10
_MOST_PATHS = 6


def download(result: Result) -> None:
    state = "verified and ready" if result["verified"] else "ready, but not verified by a checksum"
    show(f"{result['name']} is {state}, in {result['path']}")


def check(result: Result) -> None:
    classes, sizes = result["classes"], result["sizes"]
    show(f"{result['images']:,} images in {len(classes):,} classes, from {result['source']}", "bold")
    if len(classes) > _MOST_CLASSES:
        show("The smallest and the largest classes:")
        by_size = sorted(classes, key=lambda row: row["total"])
        classes = by_size[:10] + by_size[-5:]
    splits = [split for split in ("train", "validation", "test") if any(row[split] for row in classes)]
    show_table(
        Table.of(classes, {"name": "{}", "total": COUNT} | dict.fromkeys(splits * (len(splits) > 1), COUNT))
    )
    if sizes:
        common = ", ".join(f"{size['width']}×{size['height']} ({size['count']:,})" for size in sizes[:5])
        show(f"Sizes: {common}{_more(sizes, 5)}")
    for note in result["notes"]:
        show(note, "dim")
    for kind, found in groupby(result["problems"], key=lambda problem: str(problem["kind"])):
        problems = list(found)
        show(f"\n{kind.replace('_', ' ').capitalize()}: {len(problems):,}", "bold yellow")
        for problem in problems[:_MOST_PROBLEMS]:
            paths = problem["paths"]
            show(f"  {', '.join(paths[:_MOST_PATHS])}{_more(paths, _MOST_PATHS)}: {problem['detail']}")
        if more := _more(problems, _MOST_PROBLEMS):
            show(f" {more}; --json lists them all.", "dim")
    if not result["problems"]:
        show("No problems found.", "bold green")


def _more(items: Sized, shown: int) -> str:
    return f" and {len(items) - shown:,} more" if len(items) > shown else ""

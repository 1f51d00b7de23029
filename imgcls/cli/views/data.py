"""`download` and `check`."""

from collections.abc import Mapping, Sized
from itertools import groupby
from typing import TYPE_CHECKING, Any

from imgcls.cli.terminal import show, show_table

if TYPE_CHECKING:
    from imgcls.experiments.audit.findings import Audit

Result = Mapping[str, Any]

_MOST_CLASSES = 25
_MOST_PROBLEMS = 10
_MOST_PATHS = 6


def download(result: Result) -> None:
    state = "verified and ready" if result["verified"] else "ready, but not verified by a checksum"
    show(f"{result['name']} is {state}, in {result['path']}")


def check(audit: "Audit", report: str) -> None:
    classes, sizes = audit.classes(), audit.sizes()
    show(f"{len(audit.groups):,} images in {len(classes):,} classes, from {audit.source}", "bold")
    if len(classes) > _MOST_CLASSES:
        show("The smallest and the largest classes:")
        by_size = sorted(classes, key=lambda row: row["total"])
        classes = by_size[:10] + by_size[-5:]
    show_table(audit.table_of(classes))
    if sizes:
        common = ", ".join(f"{size['width']}×{size['height']} ({size['count']:,})" for size in sizes[:5])
        show(f"Sizes: {common}{_more(sizes, 5)}")
    for note in audit.notes:
        show(note, "dim")
    for _, found in groupby(audit.problems, key=lambda problem: problem.kind):
        problems = list(found)
        show(f"\n{problems[0].title}: {len(problems):,}", "bold yellow")
        for problem in problems[:_MOST_PROBLEMS]:
            paths = audit.paths(problem)
            place = f"{', '.join(paths[:_MOST_PATHS])}{_more(paths, _MOST_PATHS)}: " if paths else ""
            show(f"  {place}{problem.detail}")
        if more := _more(problems, _MOST_PROBLEMS):
            show(f" {more}; --json lists them all.", "dim")
    show()
    if audit.unexamined:
        show(audit.unexamined, "yellow")
    elif not audit.problems:
        show("No problems found.", "bold green")
    show(f"Page to review: {report}")
    if audit.manifest:
        show(f"Manifest: {audit.manifest}. Correct its labels, and give it to any command as the data.")


def _more(items: Sized, shown: int) -> str:
    return f" and {len(items) - shown:,} more" if len(items) > shown else ""

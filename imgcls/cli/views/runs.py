"""`runs` and `report`."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING

from imgcls.cli.terminal import show, show_table
from imgcls.evaluation.metrics import METRIC_NAMES
from imgcls.evaluation.tables import PERCENT
from imgcls.support.tables import Table

if TYPE_CHECKING:
    from imgcls.experiments.runs import RunList
    from imgcls.reports.build import Reported


def report(result: "Reported") -> None:
    from imgcls.reports.comparison_tables import comparison_tables

    for title, table in comparison_tables(result.comparisons or ()):
        show(title, "bold")
        show_table(table)
    for missing in result.missing:
        show(f"Not drawn: {missing['figure']}. {missing['reason']}", "yellow")
    show(f"Report: {result.page}")


def runs(result: "RunList") -> None:
    if not result.entries:
        show("No runs yet. Make one with: imgcls crossval digits")
        return
    inside = result.root.parent if Path(result.entries[0].run) == result.root else result.root
    rows = [
        vars(entry)
        | {
            "run": str(Path(entry.run).relative_to(inside)),
            "data": Path(entry.data or "").name,
            "model": "(bench)" if entry.command == "bench" else entry.model,
            "cv": entry.cross_validation,
            "metric": entry.metric and METRIC_NAMES[entry.metric],
        }
        for entry in result.entries
    ]
    scores = {
        name: PERCENT for name in ("cv", "validation", "test") if any(row[name] is not None for row in rows)
    }
    metric = {"metric": "{}"} if any(row["metric"] not in (None, "accuracy") for row in rows) else {}
    formats = {
        "run": "{}",
        "model": "{}",
        "data": "{}",
        **scores,
        **metric,
        "seconds": "{:,.1f}",
        "status": "{}",
    }
    show_table(Table.of(rows, formats))
    for entry, row in zip(result.entries, rows, strict=True):
        if entry.error:
            show(f"{row['run']}: {entry.error}", "dim")
        if entry.tested_in:
            show(f"{row['run']} learned from every row. Its test score is that of {entry.tested_in}", "dim")
        if entry.status == "interrupted" and entry.command == "crossval":
            show(f"Go on with: imgcls crossval --resume {shlex.quote(entry.run)}", "dim")

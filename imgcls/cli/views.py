"""Each command's result, as people read it."""

import shlex
import sys
from collections.abc import Sized
from itertools import groupby
from pathlib import Path

from imgcls.cli.terminal import fits, show, show_table
from imgcls.experiments import result_tables as tables
from imgcls.experiments.result_tables import COUNT, PERCENT, Result
from imgcls.reports.comparison_tables import comparison_tables
from imgcls.support.tables import Table

_MOST_CLASSES = 25
_MOST_PROBLEMS = 10
_MOST_PATHS = 6
_NEIGHBOURS_SHOWN = 3


def download(result: Result) -> None:
    show(f"{result['name']} is verified and ready, in {result['path']}")


def train(result: Result) -> None:
    if result["validation"]:
        show(f"Validation: {_accuracy(result['validation'])}", "bold")
    show(f"Saved in {result['run']}")
    show(f"Score it on the test rows with: imgcls eval {shlex.quote(result['run'])}", "dim")


def crossval(result: Result) -> None:
    best, table = result["best"], tables.sweep_table(result)
    if not fits(table):
        table = table.without([column for column in table.columns if column.startswith("fold ")])
    show_table(table, highlight=result["candidates"].index(best))
    settings = ", ".join(f"{key}={tables.setting_cell(value)}" for key, value in best["params"].items())
    spread = f" ± {best['std']:.1%}" if len(best["fold_accuracies"]) > 1 else ""
    show(f"Best: {best['mean']:.1%}{spread}{' with ' if settings else ''}{settings}", "bold")
    for key, end in result["edges"].items():
        show(f"The best {key} is the {end} that was tried; a wider grid may do better.", "yellow")
    train(result)


def evaluation(result: Result) -> None:
    per_class = result["per_class"]
    if len(per_class) > _MOST_CLASSES:
        weakest = sorted((row for row in per_class if row["total"]), key=lambda row: row["recall"])[:10]
        show(f"The weakest of {len(per_class)} classes:")
        show_table(tables.class_table({"per_class": weakest}))
    else:
        show_table(tables.class_table(result))
        confusion = tables.confusion_table(result)
        if not fits(confusion):
            rows = [[f"{number} {row[0]}", *row[1:]] for number, row in enumerate(confusion.rows)]
            confusion = Table(["true class", *map(str, range(len(rows)))], rows, caption=confusion.caption)
        if fits(confusion):
            show_table(confusion)
    _test_score(result)
    show(
        f"Tables and per-image predictions are in {Path(result['run'], 'evaluations', result['evaluation'])}"
    )


def _test_score(result: Result) -> None:
    show(f"Accuracy: {_accuracy(result)}", "bold")
    show(f"Balanced accuracy: {result['balanced_accuracy']:.1%}")
    if result["without_repeats"]:
        show(
            f"Repeats of training images, or of their groups: {result['repeats']:,} of {result['total']:,}.",
            "yellow",
        )
        show(f"Without them: {_accuracy(result['without_repeats'])}", "bold")
    elif result["repeats"]:
        show("Every one of these is a training image, so this score says nothing about new ones.", "yellow")
    if result["unknown_classes"]:
        show(f"Unknown to the model, and counted as wrong: {', '.join(result['unknown_classes'])}", "yellow")


def _accuracy(score: Result) -> str:
    low, high = score["interval"]
    counts = f"{score['correct']:,} / {score['total']:,}"
    return f"{score['accuracy']:.1%} ({counts}), 95% interval {low:.1%} to {high:.1%}"


def bench(result: Result) -> None:
    show_table(tables.bench_table(result).without(["repeats"]))
    show(f"Saved in {result['run']}")


def baseline(result: Result) -> None:
    show_table(tables.baseline_table(result), highlight=result["rows"].index(result["best"]))
    show(f"The winner, {result['best']['name']}, on the test rows:")
    _test_score(result["test"])
    show(f"Saved in {result['best']['run']}")
    show(f"Report: {result['report']}")


def predictions(result: Result) -> None:
    if "csv" in result:
        show(f"Wrote {len(result['predictions']):,} predictions to {result['csv']}")
    else:
        show_table(tables.prediction_table(result, _NEIGHBOURS_SHOWN))


def predictions_as_csv(result: Result) -> None:
    sys.stdout.buffer.write(tables.prediction_table(result).csv().encode(errors="backslashreplace"))


def report(result: Result) -> None:
    for title, table in comparison_tables(result.get("comparisons") or ()):
        show(title, "bold")
        show_table(table)
    for missing in result["missing"]:
        show(f"Not drawn: {missing['figure']}. {missing['reason']}", "yellow")
    show(f"Report: {result['report']}")


def runs(result: Result) -> None:
    if not result["runs"]:
        show("No runs yet. Make one with: imgcls crossval digits")
        return
    rows = [
        row
        | {
            "run": Path(row["run"]).name,
            "data": Path(row["data"] or "").name,
            "model": "(bench)" if row["command"] == "bench" else row["model"],
            "cv": row["cross_validation"],
            "path": row["run"],
        }
        for row in result["runs"]
    ]
    scores = dict.fromkeys(("cv", "validation", "test"), PERCENT)
    table = Table.of(
        rows, {"run": "{}", "model": "{}", "data": "{}", **scores, "seconds": "{:,.1f}", "status": "{}"}
    )
    show_table(table.without([name for name in scores if all(row[name] is None for row in rows)]))
    for row in rows:
        if row["error"]:
            show(f"{row['run']}: {row['error']}", "dim")
        if row["status"] == "interrupted" and row["command"] == "crossval":
            show(f"Go on with: imgcls crossval --resume {shlex.quote(row['path'])}", "dim")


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

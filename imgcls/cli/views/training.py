"""`train`, `crossval`, `baseline` and `bench`."""

import shlex
from typing import TYPE_CHECKING

from imgcls.cli.terminal import fits, show, show_table
from imgcls.cli.views.scoring import accuracy, headline
from imgcls.evaluation import tables
from imgcls.evaluation.metrics import METRIC_NAMES
from imgcls.evaluation.verdicts import cautions, with_interval

if TYPE_CHECKING:
    from imgcls.experiments.baseline import Climbed
    from imgcls.experiments.bench import Benched
    from imgcls.experiments.train import Trained


def train(result: "Trained") -> None:
    record, path = result.run.record, shlex.quote(str(result.run.path))
    if result.validation:
        scores = result.validation.headline
        balanced = f"balanced accuracy {with_interval(scores.balanced_accuracy)}"
        show(f"Validation: {accuracy(scores) if scores.metric == 'accuracy' else balanced}", "bold")
        for caution in cautions(result.validation):
            show(caution, "yellow")
    show(f"Saved in {result.run.path}")
    if record.all_rows:
        tested = f" Its settings were tested in {record.tested_in}." if record.tested_in else ""
        show(f"It learned from all {record.data.rows['train']:,} rows, so it has no test score.{tested}")
        show(f"Use it with: imgcls predict {path} PATH, or imgcls export {path} model.onnx", "dim")
    elif record.data.rows["test"]:
        show(f"Score it on the test rows with: imgcls eval {path}", "dim")


def crossval(result: "Trained") -> None:
    assert result.sweep
    sweep, best, table = result.sweep, result.sweep.best, tables.sweep_table(result.sweep)
    if not fits(table):
        table = table.without([column for column in table.columns if column.startswith("fold ")])
    show_table(table, highlight=sweep.winner)
    settings = ", ".join(f"{key}={tables.setting_cell(value)}" for key, value in best.params.items())
    spread = f" ± {best.std:.1%}" if len(best.fold_scores) > 1 else ""
    metric = "" if sweep.metric == "accuracy" else f" {METRIC_NAMES[sweep.metric]}"
    show(f"Best: {best.mean:.1%}{spread}{metric}{' with ' if settings else ''}{settings}", "bold")
    for key, end in sweep.edges.items():
        show(f"The best {key} is the {end} that was tried; a wider grid may do better.", "yellow")
    train(result)


def baseline(result: "Climbed", report: str) -> None:
    ladder = result.ladder
    show_table(ladder.table(), highlight=ladder.rungs.index(ladder.best))
    if ladder.plain_folds is not None:
        show(
            f"{ladder.winner} gets {ladder.best.mean:.1%} with copies and look-alikes kept together, and "
            f"{ladder.plain_folds:.1%} on plain folds, which put them on both sides."
        )
    show(f"{ladder.more_data}\n")
    if result.test:
        show(f"The winner, {ladder.winner}, on the test rows:")
        headline(result.test.evaluation)
    if not (ladder.beats_majority or (result.test and result.test.evaluation.beats_majority is False)):
        show(
            "On these folds, the winner is no better than always answering with the commonest class.",
            "yellow",
        )
    show(f"Saved in {result.folder.path}")
    show(f"Report: {report}")
    if ladder.beats_majority:
        show(f"To ship it: imgcls train {shlex.quote(str(result.folder.path))} --all-rows", "dim")


def bench(result: "Benched") -> None:
    show_table(tables.bench_table(result.timings).without(["repeats"]))
    show(f"Saved in {result.run.path}")

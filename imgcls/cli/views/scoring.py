"""`eval`, and the headline that other commands share with it."""

from typing import TYPE_CHECKING

from imgcls.cli.terminal import fits, show, show_table
from imgcls.evaluation import tables
from imgcls.evaluation.scores import Evaluation, Scores
from imgcls.evaluation.verdicts import cautions, with_interval
from imgcls.support.tables import Table

if TYPE_CHECKING:
    from imgcls.experiments.evaluate import Evaluated

_MOST_CLASSES = 25
_WEAKEST_SHOWN = 10


def evaluation(result: "Evaluated") -> None:
    show(f"{result.run.path}: {result.model}\n", "bold")
    scores = result.evaluation.headline
    if len(scores.classes) > _MOST_CLASSES:
        show(f"The weakest of {len(scores.classes):,} classes:")
        show_table(tables.class_table(scores.weakest_first[:_WEAKEST_SHOWN]))
    else:
        show_table(tables.class_table(scores.per_class))
        confusion = tables.confusion_table(scores)
        if not fits(confusion):
            rows = [[f"{number} {row[0]}", *row[1:]] for number, row in enumerate(confusion.rows)]
            confusion = Table(["true class", *map(str, range(len(rows)))], rows, caption=confusion.caption)
        if fits(confusion):
            show_table(confusion)
    headline(result.evaluation)
    show(f"Tables and per-image predictions are in {result.run.evaluation_folder(result.name)}")


def headline(evaluation: Evaluation) -> None:
    scores = evaluation.headline
    if scores.metric == "accuracy":
        show(f"Accuracy: {accuracy(scores)}", "bold")
        show(f"Balanced accuracy: {scores.balanced_accuracy.value:.1%}")
    else:
        weakest = scores.weakest_first[0]
        show(f"Balanced accuracy: {with_interval(scores.balanced_accuracy)}", "bold")
        show(
            f"Weakest class: {weakest.name}, with a recall of {weakest.recall:.1%} "
            f"({weakest.correct:,} / {weakest.total:,})",
            "bold",
        )
        if scores.metric == "macro_f1":
            show(f"Macro F1: {scores.macro_f1:.1%}")
        show(f"Accuracy: {accuracy(scores)}")
    if scores.groups < scores.total:
        show(
            f"The intervals allow for these {scores.total:,} images coming from {scores.groups:,} groups.",
            "dim",
        )
    if (error := scores.calibration_error) is not None:
        show(f"Calibration error of the probabilities: {error:.3f}")
    for caution in cautions(evaluation):
        show(caution, "yellow")


def accuracy(scores: Scores) -> str:
    return with_interval(scores.accuracy).replace(",", f" ({scores.correct:,} / {scores.total:,}),", 1)

"""Results as tables: the same ones go to the terminal, the run folder and the report."""

from collections.abc import Sequence
from typing import Any

from imgcls.evaluation.metrics import METRIC_NAMES, confused_pairs
from imgcls.evaluation.scores import ClassScore, Evaluation, Scores
from imgcls.evaluation.sweeps import SweepScores
from imgcls.evaluation.timings import Timings
from imgcls.support.tables import Table

PERCENT = "{:.1%}"
COUNT = "{:,}"


def class_table(per_class: Sequence[ClassScore]) -> Table:
    shares = dict.fromkeys(("recall", "precision", "f1"), PERCENT)
    formats = {"class": "{}", "correct": COUNT, "total": COUNT, **shares}
    return Table.of([row.as_dict() for row in per_class], formats)


def confusion_table(scores: Scores) -> Table:
    """The matrix; or, where there are too many classes for one, a row for each kind of mistake."""
    classes = scores.classes
    if (confusion := scores.confusion) is None:
        pairs = confused_pairs(scores.answers.truth, scores.answers.predicted).tolist()
        return Table(["true class", "answer", "mistakes"], [[classes[t], classes[a], n] for t, a, n in pairs])
    rows = [[name, *counts] for name, counts in zip(classes, confusion.tolist(), strict=True)]
    return Table(["true class", *classes], rows, caption="Each column is a predicted class.")


def answer_table(evaluation: Evaluation, names: Sequence[str]) -> Table:
    answers, classes = evaluation.answers, evaluation.classes
    columns: dict[str, Sequence[Any]] = {
        "path": names,
        "label": [classes[label] for label in answers.truth.tolist()],
        "predicted": [classes[label] for label in answers.predicted.tolist()],
        "score": answers.score.tolist(),
        "correct": answers.right.tolist(),
        "repeats_training_image": answers.repeated.tolist(),
    }
    if answers.probability is not None and answers.probabilities is not None:
        columns["probability"] = answers.probability.astype(float).round(6).tolist()
        if answers.likeliest is None:
            each = answers.probabilities.T.astype(float).round(6).tolist()
            columns |= {
                probability_heading(name): column for name, column in zip(classes, each, strict=False)
            }
    return Table(list(columns), list(zip(*columns.values(), strict=True)))


def probability_heading(name: str) -> str:
    return f"p({name})"


def sweep_table(sweep: SweepScores) -> Table:
    keys = list(dict.fromkeys(key for candidate in sweep.candidates for key in candidate.params))
    count = len(sweep.best.fold_scores)
    folds = [f"fold {number + 1}" for number in range(count)] if count > 1 else []
    scores = [*folds, "mean", "std"] if folds else ["validation"]
    winner = sweep.winner
    rows = [
        [
            *(setting_cell(candidate.params.get(key, "")) for key in keys),
            *([*candidate.fold_scores, candidate.mean, candidate.std] if folds else [candidate.mean]),
            "diverged" if candidate.diverged else "best" if number == winner else "",
        ]
        for number, candidate in enumerate(sweep.candidates)
    ]
    formats = dict.fromkeys(scores, PERCENT) | dict.fromkeys(keys, "{:g}")
    caption = "" if sweep.metric == "accuracy" else f"Scores are {METRIC_NAMES[sweep.metric]}."
    return Table([*keys, *scores, "note"], rows, formats, caption)


def setting_cell(value: Any) -> str | int | float:
    """A swept value as it would be typed: `hog(cell=4) + hue_histogram`, `true`, `0.1`."""
    if isinstance(value, list):
        return " + ".join(str(setting_cell(item)) for item in value)
    if isinstance(value, dict):
        options = ", ".join(f"{name}={setting_cell(item)}" for name, item in value.items() if name != "type")
        return f"{value['type']}({options})" if "type" in value else options
    return str(value).lower() if value is None or isinstance(value, bool) else value


def bench_table(bench: Timings) -> Table:
    formats = {
        "metric": "{}",
        "name": "{}",
        "seconds": "{:,.4f}",
        "spread": "±{:.0%}",
        "speedup": "{:,.1f}×",
        "agrees": "{}",
        "scaled": "{}",
        "queries": COUNT,
        "repeats": COUNT,
    }
    caption = (
        f"{bench.queries:,} queries × {bench.train:,} training rows × {bench.dimensions:,} values, "
        f"k={bench.k}, on {bench.hardware['processor']} with {bench.hardware['threads']} threads. "
        "Scaled rows were timed on fewer queries (--full times all). "
        "Seconds are the median; the spread is half the range."
    )
    return Table.of([vars(row) for row in bench.rows], formats, caption)

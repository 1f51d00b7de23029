"""Which classes a model gets right, and which it confuses."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.colors import PowerNorm
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from imgcls.evaluation.metrics import confused_pairs, confusion_matrix
from imgcls.evaluation.scores import Scores
from imgcls.evaluation.significance import grouped_interval
from imgcls.evaluation.tables import class_table
from imgcls.reports import charts
from imgcls.reports.charts import BLUE, GREY, INK, ORANGE, SKY, as_percent, chart_panel, shorten
from imgcls.reports.page import Panel
from imgcls.reports.saved import Scored
from imgcls.support.tables import Table

_MOST_COUNTED = 12  # classes whose cells have room for a number
_MOST_NARROW = 24
_MOST_DRAWN = 110
_MOST_ROWS = 24
_MOST_PAIRS = 10
_MOST_LISTED = 500


def class_panels(scored: Scored) -> list[Panel]:
    scores = scored.evaluation.headline
    pairs = confused_pairs(scores.answers.truth, scores.answers.predicted)
    matrix, per_class = _confusion_matrix(scored.name, scores, pairs), _per_class(scored.name, scores)
    if len(scores.classes) <= _MOST_COUNTED:
        return [matrix, per_class]
    return [per_class, *_commonest_confusions(scored.name, scores.classes, pairs), matrix]


def _confusion_matrix(name: str, scores: Scores, pairs: NDArray[np.int64]) -> Panel:
    classes, answers = scores.classes, scores.answers
    note = "Each row is a true class, shaded by the share of it that went to each answer."
    kept = np.arange(len(classes))
    if len(classes) > _MOST_DRAWN:
        confused = pairs[:_MOST_NARROW, :2].ravel().tolist()
        kept = np.sort(list(dict.fromkeys([*confused, *kept.tolist()]))[:_MOST_NARROW])
        note += (
            f" These are the {len(kept)} most confused of {len(classes):,} classes; confusion.csv has all."
        )
    # The classes that are not drawn share a last row and column.
    places = np.full(len(classes), len(kept))
    places[kept] = range(len(kept))
    whole = confusion_matrix(places[answers.truth], places[answers.predicted], len(kept) + 1)
    confusion = whole[:-1, :-1]
    shares = confusion / np.maximum(whole[:-1].sum(axis=1, keepdims=True), 1)

    count = len(kept)
    wide = count > _MOST_NARROW
    side = 10.0 if wide else charts.WIDTH
    size = min(9.0, 72 * (side - 1.3) / count)
    names = [shorten(classes[number], 18 if wide else 14) for number in kept.tolist()]
    slanted = max(map(len, names)) * count > 30
    height = 3.0 if count <= 4 else max(side - (0.2 if slanted else 0.5), 2 + 0.125 * count)
    figure, axes = charts.new_chart(height, side)
    # Among many classes each confusion is a small share, which a straight scale would leave white.
    norm = PowerNorm(1 if count <= _MOST_COUNTED else 0.5, 0, 1)
    image = axes.imshow(shares, cmap="Blues", norm=norm, aspect="auto")
    axes.set_yticks(range(count), names, size=9 if count <= _MOST_COUNTED else 8)
    slant: dict[str, Any] = (
        {"rotation": 45, "va": "top"} if count <= _MOST_COUNTED else {"rotation": 90, "va": "center"}
    )
    turn = {**slant, "rotation_mode": "anchor", "ha": "right"} if slanted else {}
    axes.set_xticks(range(count), names, size=size, **turn)
    axes.set(xlabel="predicted class", ylabel="true class")
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    if count <= _MOST_COUNTED:
        size = min(11.0, 300 / count / max(3, len(str(confusion.max()))))
        for row, column in np.argwhere(confusion).tolist():
            colour = "white" if shares[row, column] > 0.55 else INK
            text = str(confusion[row, column])
            axes.text(column, row, text, color=colour, size=size, ha="center", va="center", in_layout=False)
    else:
        guides = np.arange(5, count, 5) - 0.5
        axes.hlines(guides, -0.5, count - 0.5, GREY, lw=0.3)
        axes.vlines(guides, -0.5, count - 0.5, GREY, lw=0.3)
        bar = figure.colorbar(image, location="top", shrink=0.4 if wide else 0.9, aspect=35, pad=0.01)
        bar.set_ticks([0, 0.05, 0.25, 0.5, 1], labels=["0", "5%", "25%", "50%", "100%"])
    return chart_panel(f"{name}-confusion", "Confusion matrix", figure, note)


def _per_class(name: str, scores: Scores) -> Panel:
    tested, answers = scores.weakest_first, scores.answers
    rows, note = tested[:_MOST_ROWS], "Recall (at the right): how much of a class was found."
    note += " Precision: how often that answer held."
    if len(tested) > _MOST_ROWS:
        note += f" These are the weakest {_MOST_ROWS} of {len(tested):,} classes."
    figure, axes = charts.row_chart([row.name for row in rows], 18, margin=1.2)
    places = range(len(rows))
    members = (answers.truth == scores.classes.index(row.name) for row in rows)
    lows, highs = np.array(
        [grouped_interval(answers.right[each], answers.groups[each]) for each in members]
    ).T
    band = axes.hlines(places, lows, highs, SKY, lw=5, alpha=0.45)
    recalls, precisions = np.array([(row.recall, row.precision) for row in rows], float).T
    (precision,) = axes.plot(precisions, places, "D", ms=5, mfc="none", mew=1.3, color=ORANGE)
    (recall,) = axes.plot(recalls, places, "o", ms=5, color=BLUE)
    as_percent(axes.xaxis)
    axes.set_xlabel("recall and precision")
    charts.write_beside(axes, [f"{row.recall:.0%}" for row in rows])
    charts.legend(figure, [(recall, "recall"), (band, "its 95% interval"), (precision, "precision")])
    table = class_table(scores.per_class if len(scores.classes) <= _MOST_LISTED else tested[:_MOST_LISTED])
    if len(table.rows) < len(scores.classes):
        table = replace(table, caption=f"The weakest {len(table.rows):,} classes; per_class.csv has all.")
    return chart_panel(f"{name}-per-class", "Each class, weakest first", figure, note, table)


def _commonest_confusions(name: str, classes: Sequence[str], pairs: NDArray[np.int64]) -> list[Panel]:
    pairs = pairs[: _MOST_ROWS if len(classes) > _MOST_ROWS else _MOST_PAIRS]
    if not len(pairs):
        return []
    listed = [(classes[truth], classes[answer], count) for truth, answer, count in pairs.tolist()]
    labels = [f"{shorten(truth, 13)} → {shorten(answer, 13)}" for truth, answer, _ in listed]
    figure, axes = charts.row_chart(labels, 30)
    axes.barh(range(len(pairs)), pairs[:, 2], 0.65, color=BLUE)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set_xlabel("mistakes")
    charts.write_beside(axes, [f"{count:,}" for count in pairs[:, 2]])
    table = Table(["true class", "answer", "mistakes"], listed)
    note = "The true class, and then the model's answer."
    return [chart_panel(f"{name}-confused-pairs", "The commonest confusions", figure, note, table)]

"""Which classes a model gets right, and which it confuses."""

from typing import Any

import numpy as np
from matplotlib.colors import PowerNorm
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from imgcls.evaluation.scores import ClassScore
from imgcls.evaluation.significance import wilson_interval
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


def class_panels(scored: Scored) -> list[Panel]:
    confusion = np.array(scored.summary["confusion"])
    matrix = _confusion_matrix(scored, confusion)
    if len(confusion) <= _MOST_COUNTED:
        return [matrix, _per_class(scored)]
    return [_per_class(scored), *_commonest_confusions(scored, confusion), matrix]


def _confusion_matrix(scored: Scored, confusion: NDArray[Any]) -> Panel:
    classes = scored.summary["classes"]
    shares = confusion / np.maximum(confusion.sum(axis=1, keepdims=True), 1)
    note = "Each row is a true class, shaded by the share of it that went to each answer."
    kept = np.arange(len(classes))
    if len(classes) > _MOST_DRAWN:
        pairs = _confused_pairs(confusion, _MOST_NARROW)
        kept = np.sort(list(dict.fromkeys([*pairs.ravel().tolist(), *kept.tolist()]))[:_MOST_NARROW])
        note += (
            f" These are the {len(kept)} most confused of {len(classes):,} classes; confusion.csv has all."
        )
        confusion, shares = confusion[np.ix_(kept, kept)], shares[np.ix_(kept, kept)]

    count = len(kept)
    wide = count > _MOST_NARROW
    side = 10.0 if wide else charts.WIDTH
    size = min(9.0, 72 * (side - 1.3) / count)
    names = [shorten(classes[number], 18 if wide else 14) for number in kept]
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
    return chart_panel(f"{scored.name}-confusion", "Confusion matrix", figure, note)


def _per_class(scored: Scored) -> Panel:
    rows = sorted(
        (row for row in scored.summary["per_class"] if row["total"]),
        key=lambda row: (row["recall"], -row["total"]),
    )
    note = "Recall (at the right): how much of a class was found. Precision: how often that answer held."
    if len(rows) > _MOST_ROWS:
        note += f" These are the weakest {_MOST_ROWS} of {len(rows):,} classes."
    rows = rows[:_MOST_ROWS]
    figure, axes = charts.row_chart([row["class"] for row in rows], 18, margin=1.2)
    places = range(len(rows))
    lows, highs = zip(*(wilson_interval(row["correct"], row["total"]) for row in rows), strict=True)
    band = axes.hlines(places, lows, highs, SKY, lw=5, alpha=0.45)
    precisions = np.array([row["precision"] for row in rows], float)
    (precision,) = axes.plot(precisions, places, "D", ms=5, mfc="none", mew=1.3, color=ORANGE)
    (recall,) = axes.plot([row["recall"] for row in rows], places, "o", ms=5, color=BLUE)
    as_percent(axes.xaxis)
    axes.set_xlabel("recall and precision")
    charts.write_beside(axes, [f"{row['recall']:.0%}" for row in rows])
    charts.legend(figure, [(recall, "recall"), (band, "its 95% interval"), (precision, "precision")])
    return chart_panel(
        f"{scored.name}-per-class",
        "Each class, weakest first",
        figure,
        note,
        class_table([ClassScore(*row.values()) for row in scored.summary["per_class"]]),
    )


def _commonest_confusions(scored: Scored, confusion: NDArray[Any]) -> list[Panel]:
    classes = scored.summary["classes"]
    pairs = _confused_pairs(confusion, _MOST_ROWS if len(classes) > _MOST_ROWS else _MOST_PAIRS)
    if not len(pairs):
        return []
    labels = [f"{shorten(classes[truth], 13)} → {shorten(classes[answer], 13)}" for truth, answer in pairs]
    counts = confusion[pairs[:, 0], pairs[:, 1]]
    figure, axes = charts.row_chart(labels, 30)
    axes.barh(range(len(pairs)), counts, 0.65, color=BLUE)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set_xlabel("mistakes")
    charts.write_beside(axes, [f"{count:,}" for count in counts])
    listed = [[classes[truth], classes[answer], int(confusion[truth, answer])] for truth, answer in pairs]
    table = Table(["true class", "answer", "mistakes"], listed)
    note = "The true class, and then the model's answer."
    return [chart_panel(f"{scored.name}-confused-pairs", "The commonest confusions", figure, note, table)]


def _confused_pairs(confusion: NDArray[Any], most: int) -> NDArray[np.intp]:
    """Pairs × (true class, answer), commonest first."""
    pairs = np.argwhere(confusion)
    pairs = pairs[pairs[:, 0] != pairs[:, 1]]
    order = np.argsort(-confusion[pairs[:, 0], pairs[:, 1]], kind="stable")
    return np.asarray(pairs[order[:most]])

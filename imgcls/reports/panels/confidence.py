"""Whether a model's probabilities can be trusted, and what a threshold on them would buy."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from imgcls.evaluation.scores import Scores
from imgcls.evaluation.significance import grouped_interval
from imgcls.evaluation.tables import COUNT, PERCENT
from imgcls.reports import charts
from imgcls.reports.charts import BLUE, GREY, RED, SKY, as_percent, chart_panel, shorten
from imgcls.reports.page import Panel
from imgcls.reports.saved import SavedRun, Scored
from imgcls.support.tables import Table

_MOST_BINS, _LEAST_IN_A_BIN = 15, 20
_MOST_POINTS = 300
_COVERAGES = (0.1, 0.25, 0.5, 0.75, 0.9, 1)


def confidence_panels(saved: SavedRun, scored: Scored) -> list[Panel]:
    scores = scored.evaluation.headline
    probability, probabilities = scores.answers.probability, scores.answers.probabilities
    if probability is None or probabilities is None:
        return []
    calibrated_here = scored.split == "validation" and saved.record.data.rows["validation"] > 0
    panels = [
        _reliability(scored.name, scores, probability, calibrated_here),
        _coverage(scored.name, scores, probability, saved.noun),
    ]
    if probabilities.shape[1] == 2 and all(row.total for row in scores.per_class[:2]):
        panels.append(_precision_recall(scored.name, scores, probabilities))
    return panels


def above_thresholds(
    values: NDArray[Any], hits: NDArray[np.bool_]
) -> tuple[NDArray[Any], NDArray[np.intp], NDArray[np.int64]]:
    """Each distinct value from the highest down, how many rows reach it, and how many of those are hits."""
    order = np.argsort(-values, kind="stable")
    lasts = np.flatnonzero(np.diff(values[order], append=-np.inf))
    return values[order[lasts]], lasts + 1, np.cumsum(hits[order], dtype=np.int64)[lasts]


def _reliability(name: str, scores: Scores, probability: NDArray[Any], calibrated_here: bool) -> Panel:
    right, groups = scores.answers.right, scores.answers.groups
    # Equal probabilities share a bin: cut apart, they would show only the order of the rows.
    count = np.clip(len(right) // _LEAST_IN_A_BIN, 1, _MOST_BINS)
    bin_of = np.searchsorted(np.quantile(probability, np.arange(1, count) / count), probability)
    bins = [np.flatnonzero(bin_of == number) for number in np.unique(bin_of)]
    stated, found = ([float(column[rows].mean()) for rows in bins] for column in (probability, right))
    lows, highs = np.array([grouped_interval(right[rows], groups[rows]) for rows in bins]).T

    figure, axes = _share_chart("probability given to the answer", "share of answers right")
    least = max(0, min(*stated, *lows) - 0.03)
    (diagonal,) = axes.plot([least, 1], [least, 1], "--", lw=1, color=GREY)
    band = axes.vlines(stated, lows, highs, SKY, lw=4, alpha=0.45)
    (line,) = axes.plot(stated, found, "o-", ms=4, lw=1.2, color=BLUE)
    charts.legend(figure, [(line, "answers"), (band, "95% interval"), (diagonal, "perfect")])
    note = (
        "Each dot holds answers of about one probability; below the line the model is too sure. "
        f"The average gap (calibration error) is {scores.calibration_error:.3f}."
    )
    if calibrated_here:
        note += " The probabilities were calibrated on these rows, so expect a larger one on others."
    rows = list(zip(stated, found, map(len, bins), strict=True))
    formats = {"probability": PERCENT, "right": PERCENT, "answers": COUNT}
    table = Table(list(formats), rows, formats)
    return chart_panel(f"{name}-reliability", "Do the probabilities come true?", figure, note, table)


def _coverage(name: str, scores: Scores, probability: NDArray[Any], noun: str) -> Panel:
    thresholds, accepted, right = above_thresholds(probability, scores.answers.right)
    coverage, accuracy = accepted / scores.total, right / accepted
    figure, axes = _share_chart(f"share of {noun} answered (coverage)", "accuracy on those")
    # The first few answers swing between 0 and 100%, which would flatten the rest.
    steady = np.flatnonzero(accepted >= min(max(10, 0.02 * scores.total), scores.total))
    shown = steady[_thinned(len(steady))]
    axes.plot(coverage[shown], accuracy[shown], "o-" if len(shown) <= _MOST_BINS else "-", ms=4, color=BLUE)
    axes.set_xlim(0, 1.03)
    listed = np.unique(np.searchsorted(coverage, _COVERAGES))
    formats = {"least probability": "{:.4f}", "coverage": PERCENT, "accuracy": PERCENT}
    rows = np.column_stack([thresholds, coverage, accuracy])[listed].tolist()
    half = np.searchsorted(coverage, 0.5)
    note = "The model answers only where it is surest, and leaves the rest to a person."
    if coverage[half] < 1:
        note += f" On its surest {coverage[half]:.0%} it is right {accuracy[half]:.1%} of the time."
    table = Table(list(formats), rows, formats, "`imgcls predict --accuracy` chooses a threshold for you.")
    return chart_panel(f"{name}-coverage", "Accuracy against coverage", figure, note, table)


def _precision_recall(name: str, scores: Scores, probabilities: NDArray[Any]) -> Panel:
    label = int(scores.per_class[1].total <= scores.per_class[0].total)
    rarer = scores.per_class[label]
    _, flagged, found = above_thresholds(probabilities[:, label], scores.answers.truth == label)
    recall, precision = found / rarer.total, found / flagged
    average = np.diff(recall, prepend=0) @ precision

    short = shorten(rarer.name, 20)
    figure, axes = _share_chart(f"recall of {short}", "precision")
    shown = _thinned(len(recall))
    (line,) = axes.step(np.r_[0, recall[shown]], np.r_[precision[0], precision[shown]], color=BLUE)
    entries = [
        (line, "each threshold"),
        (axes.axhline(rarer.total / scores.total, ls="--", lw=1, c=GREY), "chance"),
    ]
    if rarer.recall is not None and rarer.precision is not None:
        (mark,) = axes.plot(rarer.recall, rarer.precision, "D", ms=7, color=RED, mec="white")
        entries.insert(1, (mark, "the model's answers"))
    axes.set(xlim=(0, 1.03), ylim=(0, 1.03))
    charts.legend(figure, entries)
    note = (
        f"A lower threshold on the probability of {rarer.name} finds more of it (recall), with more "
        f"false alarms (less precision). The average precision is {average:.1%}."
    )
    return chart_panel(f"{name}-precision-recall", "Precision against recall", figure, note)


def _share_chart(across: str, up: str) -> tuple[Figure, Axes]:
    figure, axes = charts.new_chart(2.9)
    axes.set(xlabel=across, ylabel=up)
    as_percent(axes.xaxis)
    as_percent(axes.yaxis)
    axes.grid()
    return figure, axes


def _thinned(count: int) -> NDArray[np.intp]:
    return np.linspace(0, count - 1, min(count, _MOST_POINTS)).round().astype(np.intp)

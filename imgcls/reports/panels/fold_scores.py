"""Fold scores as dots, means and error bars: the marks that sweeps and rankings share."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from imgcls.evaluation.metrics import METRIC_NAMES, Metric
from imgcls.evaluation.sweeps import CandidateScore
from imgcls.reports import charts
from imgcls.reports.charts import BLUE, GREY, INK, RED

_MOST_AT_FULL_SIZE = 30


def draw_scores(
    axes: Axes,
    places: Sequence[float],
    rows: Sequence[CandidateScore],
    best: CandidateScore,
    metric: Metric,
    upright: bool,
) -> None:
    """Each row's folds, mean and deviation at its place. The score runs up if `upright`, or else across."""

    def plot(at: Any, scores: Any, marker: str, **style: Any) -> Line2D:
        return axes.plot(*((at, scores) if upright else (scores, at)), marker, **style)[0]

    at, size = np.array(places), 1.0 if len(rows) <= _MOST_AT_FULL_SIZE else 0.4
    means, deviations = np.array([(row.mean, row.std) for row in rows], float).T
    folds = np.array([row.fold_scores for row in rows], float)
    folded = folds.shape[1] > 1
    entries = []
    if folded:
        dots = plot(at.repeat(folds.shape[1]), folds.ravel(), "o", ms=4 * size, mew=0, color=GREY)
        entries.append((dots, "one fold"))
        bars: dict[str, Any] = (
            {"x": at, "y": means, "yerr": deviations}
            if upright
            else {"x": means, "y": at, "xerr": deviations}
        )
        axes.errorbar(**bars, fmt="none", color=BLUE, elinewidth=size, capsize=2.5 * size, zorder=3)
    line = plot(at, means, "o-" if upright else "o", ms=4.5 * size, color=BLUE, zorder=4)
    entries.append((line, "mean ± std" if folded else "validation"))
    if best in rows and len(rows) > 1:
        diamond = plot(at[rows.index(best)], best.mean, "D", ms=7, color=RED, mec="white", zorder=5)
        entries.append((diamond, f"best: {best.mean:.1%}"))
    if (diverged := np.isnan(means)).any():
        edge = axes.get_xaxis_transform() if upright else axes.get_yaxis_transform()
        entries.append(
            (plot(at[diverged], [0.03] * diverged.sum(), "x", color=INK, transform=edge), "diverged")
        )
    (axes.set_ymargin if upright else axes.set_xmargin)(0.1)
    axis = axes.yaxis if upright else axes.xaxis
    charts.as_percent(axis)
    axis.set_label_text(f"{'cross-validation' if folded else 'validation'} {METRIC_NAMES[metric]}")
    charts.legend(axes.figure, entries)

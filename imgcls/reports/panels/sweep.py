"""Accuracy against the swept settings."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from imgcls.evaluation.sweeps import SweepScores
from imgcls.evaluation.tables import sweep_table
from imgcls.reports import charts
from imgcls.reports.charts import INK, MUTED, RED, SMALL, as_percent, chart_panel, shorten
from imgcls.reports.page import Panel
from imgcls.reports.panels.fold_scores import draw_scores
from imgcls.reports.result import Result
from imgcls.reports.saved import SavedRun
from imgcls.reports.wording import setting, settings, short_key
from imgcls.rundir import slug

_MOST_CURVES = 6
_FEW = 12
_MOST_ROWS = 30
_MOST_TABLE_ROWS = 200
_MOST_HEAT_LABELS = 16
_LETTERS_ACROSS = 46  # that fit side by side under a chart
_UNUSED = "(not used)"


def sweep_panels(saved: SavedRun) -> list[Panel]:
    sweep = saved.metrics()
    candidates, best = sweep["candidates"], sweep["best"]
    every_key = dict.fromkeys(key for candidate in candidates for key in candidate["params"])
    values = {key: _values(candidates, key) for key in every_key}
    keys = sorted((key for key in values if len(values[key]) > 1), key=lambda key: -len(values[key]))
    panels = []
    if len(keys) > 1:
        panels.append(_heat_map(candidates, best, keys, values))
    for number, key in enumerate(keys[:_MOST_CURVES]):
        winners = _winners(candidates, best, key)
        note = _explain(best) + (" Each is the best over the other settings." if len(keys) > 1 else "")
        name = f"cross-validation-{slug(key)}" if number else "cross-validation"
        figure = _profile(key, values[key], [winners[repr(value),] for value in values[key]], best)
        panels.append(chart_panel(name, f"Accuracy against {short_key(key)}", figure, note))
    if not keys:
        figure = _rows([settings(best["params"]) or saved.record.model], [best], best)
        panels.append(chart_panel("cross-validation", "The one candidate", figure, _explain(best)))
    return [*panels, _table(sweep)]


def _explain(best: Result) -> str:
    folds = len(best["fold_accuracies"])
    if folds == 1:
        return "Scored on the validation rows."
    return f"The mean of {folds} folds, with one standard deviation on each side."


def _values(candidates: Sequence[Result], key: str) -> list[Any]:
    """A key's distinct values: numbers in order, and then the rest as the grid has them."""
    found = {repr(c["params"][key]): c["params"][key] for c in candidates if key in c["params"]}.values()
    return [*sorted(filter(_is_number, found)), *(value for value in found if not _is_number(value))]


def _is_number(value: Any) -> bool:
    return type(value) in (int, float)


def _winners(candidates: Sequence[Result], best: Result, *keys: str) -> dict[tuple[str, ...], Result]:
    """The best candidate for each combination of these keys' values, as their reprs."""
    worst_first = [*sorted(candidates, key=_rank)[::-1], best]
    return {tuple(repr(c["params"].get(key, _UNUSED)) for key in keys): c for c in worst_first}


def _rank(candidate: Result) -> float:
    return 1.0 if candidate["diverged"] else -float(candidate["mean"])


def _profile(key: str, values: Sequence[Any], points: Sequence[Result], best: Result) -> Figure:
    labels = [setting(value) for value in values]
    if not all(map(_is_number, values)):
        return _rows(labels, points, best, short_key(key))
    # Values spread over decades go on a log scale; with a zero among them, at even steps.
    places = np.array(values, float)
    positive = places[places > 0]
    scale = ""
    if len(positive) > 1 and positive[-1] >= 16 * positive[0]:
        logarithmic = len(positive) == len(places)
        places = np.log(places) if logarithmic else np.arange(len(places), dtype=float)
        scale = " (log scale)" if logarithmic else " (evenly spaced)"
    figure, axes = charts.new_chart()
    draw_scores(axes, places.tolist(), points, best, upright=True)
    span = places[-1] - places[0]
    axes.set(xlim=(places[0] - 0.05 * span, places[-1] + 0.05 * span), xlabel=short_key(key) + scale)
    first = points.index(best) if best in points else 0
    shown = _spaced((places - places[0]) / span, labels, first)
    axes.set_xticks(places[shown], [labels[number] for number in shown])
    axes.grid(axis="y")
    return figure


def _spaced(shares: Any, labels: Sequence[str], first: int) -> list[int]:
    """The labels that fit without touching, at these shares of the width: `first`, the ends, then any."""
    kept: list[int] = []
    gap = 1 if len(labels) <= _FEW else 4
    for number in (first, 0, len(labels) - 1, *range(len(labels))):
        room = [(len(labels[number]) + len(labels[other]) + gap) / 2 / _LETTERS_ACROSS for other in kept]
        if (np.abs(shares[kept] - shares[number]) >= room).all():
            kept.append(number)
    return sorted(kept)


def _rows(labels: Sequence[str], points: Sequence[Result], best: Result, key: str = "") -> Figure:
    kept = sorted(np.argsort(list(map(_rank, points)), kind="stable")[:_MOST_ROWS])
    figure, axes = charts.row_chart([labels[number] for number in kept], 28, margin=1.1)
    draw_scores(axes, range(len(kept)), [points[number] for number in kept], best, upright=False)
    axes.set_ylabel(shorten(key, 12 + 3 * len(kept)))
    return figure


def _heat_map(
    candidates: Sequence[Result], best: Result, keys: Sequence[str], values: dict[str, list[Any]]
) -> Panel:
    down, across = keys[:2]
    rows, columns = (
        values[key] + [_UNUSED] * any(key not in c["params"] for c in candidates) for key in (down, across)
    )
    winners = _winners(candidates, best, down, across)
    cells = [[winners.get((repr(row), repr(column))) for column in columns] for row in rows]
    means = np.array([[cell and cell["mean"] for cell in row] for row in cells], float)

    high = float(best["mean"])
    low = min(float(np.nanmin(means)), high - 0.005)
    figure, axes = charts.new_chart(min(1.7 + 0.28 * len(rows), 5))
    image = axes.imshow(means, cmap="cividis", aspect="auto", vmin=low, vmax=high)
    as_percent(figure.colorbar(image, aspect=25, label="accuracy").ax.yaxis)
    for axis, shown, key in ((axes.yaxis, rows, down), (axes.xaxis, columns, across)):
        step = -(-len(shown) // _MOST_HEAT_LABELS)
        axis.set_ticks(range(0, len(shown), step), [shorten(setting(value), 16) for value in shown[::step]])
        axis.set_label_text(short_key(key))
    labels = axes.get_xticklabels()
    if len(labels) * max(len(label.get_text()) + 1 for label in labels) > 0.65 * _LETTERS_ACROSS:
        for label in labels:
            label.set(rotation=40, rotation_mode="anchor", ha="right", va="top")
    axes.spines[:].set_visible(False)
    roomy = len(columns) <= 7 and len(rows) <= _MOST_HEAT_LABELS
    darker = low + 0.55 * (high - low)
    for (row, column), mean in np.ndenumerate(means):
        cell = cells[row][column]
        if cell == best:
            axes.add_patch(
                Rectangle((column - 0.5, row - 0.5), 1, 1, fill=False, ec=RED, lw=2.5, clip_on=False)
            )
        if cell and roomy:
            text = "×" if cell["diverged"] else f"{100 * mean:.1f}"
            colour = MUTED if cell["diverged"] else "white" if mean < darker else INK
            axes.text(column, row, text, color=colour, size=SMALL, ha="center", va="center", in_layout=False)
    note = "Accuracy in percent; the best is framed." if roomy else "The best is framed."
    note += " Each cell is the best over the other settings." if len(keys) > 2 else ""
    if any(cell and cell["diverged"] for row in cells for cell in row):
        note += " × diverged." if roomy else " Blank cells diverged."
    return chart_panel("heat-map", f"{short_key(down)} against {short_key(across)}", figure, note)


def _table(sweep: Result) -> Panel:
    table, note = sweep_table(SweepScores.from_dict(sweep)), "In the order of the grid."
    table = table.without([column for column in table.columns if column.startswith("fold ")])
    if len(table.rows) > _FEW:
        order = np.argsort(list(map(_rank, sweep["candidates"])), kind="stable")
        cut = len(order) > _MOST_TABLE_ROWS
        note = f"The best {_MOST_TABLE_ROWS} of {len(order):,}." if cut else "The best first."
        table = replace(table, rows=[table.rows[number] for number in order[:_MOST_TABLE_ROWS]])
    note += " Every fold's score is in crossval.csv, in the run's folder."
    return Panel("Candidates", note, table=table, wide=len(table.columns) > 6)

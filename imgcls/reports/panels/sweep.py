"""A sweep's score against its settings."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from imgcls.evaluation.metrics import METRIC_NAMES
from imgcls.evaluation.sweeps import CandidateScore, SweepScores
from imgcls.evaluation.tables import sweep_table
from imgcls.reports import charts
from imgcls.reports.charts import INK, MUTED, RED, SMALL, as_percent, chart_panel, shorten
from imgcls.reports.page import Panel
from imgcls.reports.panels.fold_scores import draw_scores
from imgcls.reports.saved import SavedRun
from imgcls.reports.wording import capital, counted, setting, settings, short_key
from imgcls.rundir import slug

_MOST_CURVES = 6
_FEW = 12
_MOST_ROWS = 30
_MOST_TABLE_ROWS = 200
_MOST_HEAT_LABELS = 16
_UNUSED = "(not used)"


def sweep_panels(saved: SavedRun) -> list[Panel]:
    if not (sweep := saved.sweep()):
        return []
    candidates, best, metric = sweep.candidates, sweep.best, capital(METRIC_NAMES[sweep.metric])
    every_key = dict.fromkeys(key for candidate in candidates for key in candidate.params)
    values = {key: _values(candidates, key) for key in every_key}
    keys = sorted((key for key in values if len(values[key]) > 1), key=lambda key: -len(values[key]))
    panels = []
    if len(keys) > 1:
        panels.append(_heat_map(sweep, keys, values))
    for number, key in enumerate(keys[:_MOST_CURVES]):
        winners = _winners(candidates, key)
        note = _explain(best) + (" Each is the best over the other settings." if len(keys) > 1 else "")
        name = f"cross-validation-{slug(key)}" if number else "cross-validation"
        figure = _profile(key, values[key], [winners[repr(value),] for value in values[key]], sweep)
        panels.append(chart_panel(name, f"{metric} against {short_key(key)}", figure, note))
    if not keys:
        figure = _rows([settings(best.params) or saved.description()], [best], sweep)
        panels.append(chart_panel("cross-validation", "The one candidate", figure, _explain(best)))
    return [*panels, _table(sweep)]


def summary(sweep: SweepScores) -> str:
    best, count = sweep.best, len(sweep.candidates)
    if count == 1:
        return "There was one candidate, so nothing to choose."
    sentences = [
        f"The best of {count:,} candidates is {settings(best.params)}.",
        f"Its {best.mean:.1%} is a little optimistic, because it was picked for that score.",
        *(
            f"The best {short_key(key)} is the {end} that was tried; a wider grid may do better."
            for key, end in sweep.edges.items()
        ),
    ]
    if diverged := sum(candidate.diverged for candidate in sweep.candidates):
        sentences.append(f"{counted(diverged, 'candidates')} diverged.")
    return " ".join(sentences)


def _explain(best: CandidateScore) -> str:
    folds = len(best.fold_scores)
    if folds == 1:
        return "Scored on the validation rows."
    return f"The mean of {folds} folds, with one standard deviation on each side."


def _values(candidates: Sequence[CandidateScore], key: str) -> list[Any]:
    """A key's distinct values: numbers in order, and then the rest as the grid has them."""
    found = {repr(c.params[key]): c.params[key] for c in candidates if key in c.params}.values()
    return [*sorted(filter(_is_number, found)), *(value for value in found if not _is_number(value))]


def _is_number(value: Any) -> bool:
    return type(value) in (int, float)


def _winners(candidates: Sequence[CandidateScore], *keys: str) -> dict[tuple[str, ...], CandidateScore]:
    """The best candidate for each combination of these keys' values, as their reprs."""
    worst_first = (candidates[number] for number in reversed(_best_first(candidates)))
    return {tuple(repr(c.params.get(key, _UNUSED)) for key in keys): c for c in worst_first}


def _best_first(candidates: Sequence[CandidateScore]) -> list[int]:
    return sorted(range(len(candidates)), key=lambda number: -candidates[number].rank)


def _profile(key: str, values: Sequence[Any], points: Sequence[CandidateScore], sweep: SweepScores) -> Figure:
    labels = [setting(value) for value in values]
    if not all(map(_is_number, values)):
        return _rows(labels, points, sweep, short_key(key))
    # Values spread over decades go on a log scale; with a zero among them, at even steps.
    places = np.array(values, float)
    positive = places[places > 0]
    scale = ""
    if len(positive) > 1 and positive[-1] >= 16 * positive[0]:
        logarithmic = len(positive) == len(places)
        places = np.log(places) if logarithmic else np.arange(len(places), dtype=float)
        scale = " (log scale)" if logarithmic else " (evenly spaced)"
    figure, axes = charts.new_chart()
    draw_scores(axes, places.tolist(), points, sweep.best, sweep.metric, upright=True)
    span = places[-1] - places[0]
    axes.set(xlim=(places[0] - 0.05 * span, places[-1] + 0.05 * span), xlabel=short_key(key) + scale)
    first = points.index(sweep.best) if sweep.best in points else 0
    shown = charts.spaced((places - places[0]) / span, labels, first)
    axes.set_xticks(places[shown], [labels[number] for number in shown])
    axes.grid(axis="y")
    return figure


def _rows(
    labels: Sequence[str], points: Sequence[CandidateScore], sweep: SweepScores, key: str = ""
) -> Figure:
    kept = sorted(_best_first(points)[:_MOST_ROWS])
    figure, axes = charts.row_chart([labels[number] for number in kept], 28, margin=1.1)
    draw_scores(
        axes, range(len(kept)), [points[number] for number in kept], sweep.best, sweep.metric, upright=False
    )
    axes.set_ylabel(shorten(key, 12 + 3 * len(kept)))
    return figure


def _heat_map(sweep: SweepScores, keys: Sequence[str], values: dict[str, list[Any]]) -> Panel:
    candidates, best, metric = sweep.candidates, sweep.best, METRIC_NAMES[sweep.metric]
    down, across = keys[:2]
    rows, columns = (
        values[key] + [_UNUSED] * any(key not in c.params for c in candidates) for key in (down, across)
    )
    winners = _winners(candidates, down, across)
    cells = [[winners.get((repr(row), repr(column))) for column in columns] for row in rows]
    means = np.array([[cell and cell.mean for cell in row] for row in cells], float)

    high = float(np.nanmax(means))
    low = min(float(np.nanmin(means)), high - 0.005)
    figure, axes = charts.new_chart(min(1.7 + 0.28 * len(rows), 5))
    image = axes.imshow(means, cmap="cividis", aspect="auto", vmin=low, vmax=high)
    as_percent(figure.colorbar(image, aspect=25, label=metric).ax.yaxis)
    for axis, shown, key in ((axes.yaxis, rows, down), (axes.xaxis, columns, across)):
        step = -(-len(shown) // _MOST_HEAT_LABELS)
        axis.set_ticks(range(0, len(shown), step), [shorten(setting(value), 16) for value in shown[::step]])
        axis.set_label_text(short_key(key))
    labels = axes.get_xticklabels()
    if len(labels) * max(len(label.get_text()) + 1 for label in labels) > 0.65 * charts.LETTERS_ACROSS:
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
            text = "×" if cell.diverged else f"{100 * mean:.1f}"
            colour = MUTED if cell.diverged else "white" if mean < darker else INK
            axes.text(column, row, text, color=colour, size=SMALL, ha="center", va="center", in_layout=False)
    note = f"{capital(metric)} in percent; the best is framed." if roomy else "The best is framed."
    note += " Each cell is the best over the other settings." if len(keys) > 2 else ""
    if any(cell and cell.diverged for row in cells for cell in row):
        note += " × diverged." if roomy else " Blank cells diverged."
    return chart_panel("heat-map", f"{short_key(down)} against {short_key(across)}", figure, note)


def _table(sweep: SweepScores) -> Panel:
    table, note = sweep_table(sweep), "In the order of the grid."
    table = table.without([column for column in table.columns if column.startswith("fold ")])
    if len(table.rows) > _FEW:
        order = _best_first(sweep.candidates)
        cut = len(order) > _MOST_TABLE_ROWS
        note = f"The best {_MOST_TABLE_ROWS} of {len(order):,}." if cut else "The best first."
        table = replace(table, rows=[table.rows[number] for number in order[:_MOST_TABLE_ROWS]])
    note += " Every fold's score is in crossval.csv, in the run's folder."
    return Panel("Candidates", note, table=table, wide=len(table.columns) > 6)

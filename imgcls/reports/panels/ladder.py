"""What a baseline's race found: the rungs, the cost of honest folds, and the learning curve."""

import numpy as np
from matplotlib.ticker import NullLocator

from imgcls.evaluation.ladder import Ladder
from imgcls.evaluation.metrics import METRIC_NAMES
from imgcls.evaluation.tables import COUNT, PERCENT
from imgcls.reports import charts
from imgcls.reports.charts import BLUE, GREY, MUTED, RED, SKY, as_percent, chart_panel
from imgcls.reports.page import Panel
from imgcls.support.tables import Table


def rungs(ladder: Ladder) -> Panel:
    best = ladder.best
    figure, axes = charts.row_chart([rung.name for rung in ladder.rungs], margin=1.3)
    entries = {}
    for place, rung in enumerate(ladder.rungs):
        if rung is best:
            kind, marker, colour, face = "winner", "D", RED, RED
        elif rung.rows < best.rows or rung.folds < best.folds:
            kind, marker, colour, face = "fewer rows or folds", "o", MUTED, "white"
        else:
            kind, marker, colour, face = "mean", "o", BLUE, BLUE
        axes.hlines(place, rung.mean - rung.std, rung.mean + rung.std, colour, lw=1.4)
        entries[kind] = axes.plot(rung.mean, place, marker, ms=5.5, color=colour, mfc=face)[0]
    as_percent(axes.xaxis)
    axes.set_xlabel(METRIC_NAMES[ladder.metric])
    charts.write_beside(axes, [f"{rung.mean:.1%}" for rung in ladder.rungs])
    charts.legend(figure, [(mark, kind) for kind, mark in entries.items()])
    note = "Each model's mean over the folds, with one standard deviation on each side."
    return chart_panel("ladder", "How each model scored", figure, note)


def tables(ladder: Ladder) -> list[Panel]:
    panels = [Panel("What each was judged on", table=ladder.table(), wide=True)]
    if ladder.skipped:
        panels.append(Panel("Skipped", table=Table(["name", "reason"], list(ladder.skipped.items()))))
    return panels


def plain_folds(ladder: Ladder) -> list[Panel]:
    if ladder.plain_folds is None:
        return []
    scores = [ladder.best.mean, ladder.plain_folds]
    figure, axes = charts.row_chart(["groups kept together", "plain folds"], margin=0.5)
    axes.barh(range(2), scores, 0.6, color=[BLUE, GREY])
    as_percent(axes.xaxis)
    axes.set(xlim=(0, 1), xlabel=METRIC_NAMES[ladder.metric])
    charts.write_beside(axes, [f"{score:.1%}" for score in scores])
    note = (
        "Plain folds put copies and look-alikes on both sides, so a model can score by recognising a "
        "picture. The first bar is what to expect on new objects."
    )
    return [chart_panel("plain-folds", "The winner with and without groups", figure, note)]


def learning_curve(ladder: Ladder) -> list[Panel]:
    title, curve = "Would more data help?", ladder.learning_curve
    if len(curve) < 2:
        return [Panel(title, ladder.more_data)]
    rows, means, lows, highs = np.array([(p.rows, p.mean, p.low, p.high) for p in curve]).T
    figure, axes = charts.new_chart(2.8)
    band = axes.fill_between(rows, lows, highs, color=SKY, alpha=0.3, lw=0)
    (line,) = axes.plot(rows, means, "o-", ms=4.5, color=BLUE)
    axes.set(xscale="log", xlabel="training rows (log scale)", ylabel=METRIC_NAMES[ladder.metric])
    labels = [f"{point.rows:,}" for point in curve]
    shown = charts.spaced(np.log(rows / rows[0]) / (np.log(rows[-1] / rows[0]) or 1), labels, 0)
    axes.set_xticks(rows[shown], [labels[number] for number in shown])
    axes.xaxis.set_minor_locator(NullLocator())
    as_percent(axes.yaxis)
    axes.grid(axis="y")
    charts.legend(figure, [(line, ladder.winner), (band, "95% interval")])
    table = Table.of(
        list(map(vars, curve)), {"rows": COUNT, **dict.fromkeys(("mean", "low", "high"), PERCENT)}
    )
    return [chart_panel("learning-curve", title, figure, ladder.more_data, table)]

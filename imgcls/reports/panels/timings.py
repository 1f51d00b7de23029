"""Where a run's time went, and how the distance variants compare."""

from collections.abc import Sequence

from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from imgcls.evaluation.tables import bench_table
from imgcls.reports import charts
from imgcls.reports.charts import BLUE, GREY, chart_panel
from imgcls.reports.page import Panel
from imgcls.reports.saved import SavedRun, Scored
from imgcls.reports.wording import counted, duration


def stages(saved: SavedRun, scores: Sequence[Scored]) -> list[Panel]:
    seconds = dict(saved.record.seconds)
    seconds |= {f"eval: {s.label}": s.evaluation.seconds for s in scores if s.split != "validation"}
    if not seconds:
        return []
    note = "Each stage, in order."
    if hardware := saved.record.hardware:
        note = (
            f"Each stage in order, on {hardware['processor']} with {counted(hardware['threads'], 'threads')}."
        )
    return [time_bars("time", "Where the time went", list(seconds), list(seconds.values()), note)]


def time_bars(name: str, title: str, labels: Sequence[str], seconds: Sequence[float], note: str) -> Panel:
    figure, axes = charts.row_chart(labels)
    axes.barh(range(len(labels)), seconds, 0.65, color=BLUE)
    axes.set_xlabel("seconds")
    charts.write_beside(axes, [duration(each) for each in seconds])
    return chart_panel(name, title, figure, note)


def distance_variants(saved: SavedRun) -> list[Panel]:
    if not (bench := saved.timings()):
        return []
    panels, times = [], [row.seconds for row in bench.rows]
    for metric in dict.fromkeys(row.metric for row in bench.rows):
        rows = [row for row in bench.rows if row.metric == metric]
        figure, axes = charts.row_chart([row.name.replace("_", " ") for row in rows], margin=1.0)
        colours = [BLUE if row.name == "tuned" else GREY for row in rows]
        axes.barh(range(len(rows)), [row.seconds for row in rows], 0.65, color=colours, log=True)
        axes.set(xlim=(min(times) / 4, max(times) * 1.5), xlabel="seconds (log scale)")
        axes.xaxis.set_major_locator(LogLocator(numticks=5))
        axes.xaxis.set_minor_locator(NullLocator())
        axes.xaxis.set_major_formatter(FuncFormatter(lambda seconds, _: f"{seconds:g}"))
        charts.write_beside(axes, [f"{duration(row.seconds)}, {row.speedup:,.1f}×" for row in rows])
        note = "Each variant's time up to the k neighbours, and its speed-up over two loops."
        panels.append(chart_panel(f"bench-{metric}", f"{metric.upper()} distance variants", figure, note))
    return [*panels, Panel("All timings", table=bench_table(bench), wide=True)]

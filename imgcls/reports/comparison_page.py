"""The page that compares several runs."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from imgcls.reports import charts, comparison_tables, wording
from imgcls.reports.charts import BLUE, MUTED, RED, chart_panel
from imgcls.reports.comparison import compare
from imgcls.reports.comparison_tables import p_value
from imgcls.reports.names import name_runs
from imgcls.reports.page import Notice, Page, Panel, Section, Stat
from imgcls.reports.panels import provenance, timings
from imgcls.reports.panels.fold_scores import draw_scores
from imgcls.reports.result import Result
from imgcls.reports.run_page import describe_model, run_notices, run_sections, score_stats
from imgcls.reports.saved import SavedRun
from imgcls.support.tables import Table

_LONGEST_NAME = 24
_MOST_ROWS = 40
_TITLES = {
    "test": "Test ranking",
    "other": "Ranking on other data",
    "cross_validation": "Cross-validation ranking",
    "validation": "Validation ranking",
}
_MARKS = {"best": ("D", RED), "too close to call": ("o", BLUE), "worse": ("s", MUTED)}


def comparison_page(runs: Sequence[SavedRun]) -> tuple[Page, list[dict[str, Any]]]:
    """The page, and the comparisons that it shows. The first ranking's leader is shown in full."""
    named, listing = name_runs(runs), Section("The runs")
    comparisons = compare(named, listing)
    rankings = [group for group in comparisons if group["ranked"]]
    leading = [row["name"] for row in rankings[0]["rows"]] if rankings else []
    lone = comparison_tables.unranked(comparisons)
    if any(group["rows"][0]["name"] not in leading[:1] for group in lone):
        listing.panels.append(Panel("Not ranked", table=comparison_tables.unranked_table(lone), wide=True))
    listing.panels.append(Panel("What each one is", table=_run_table(named), wide=True))
    sources = dict.fromkeys(wording.data_name(saved.record) for saved in runs)
    subtitle = f"{len(runs)} runs on {', '.join(sources)}"
    if not rankings:
        return Page("These runs cannot be ranked", subtitle, [], [_how_to_rank(runs)], [listing]), comparisons

    first, name = rankings[0], leading[0]
    leader = named[name]
    stats = [_leading_stat(first), _runner_up_stat(first)]
    if first["kind"] != "test" and leader.is_tested():
        test = score_stats(leader)[0]
        stats.insert(0, replace(test, label=f"{test.label} of {name}"))
    notices = [Notice(f"{name}: {notice.text}", notice.command) for notice in run_notices(leader)]
    if outside := [other for other in named if other not in leading]:
        text = f"Not in this ranking, for want of a fair score on the same images: {', '.join(outside)}."
        notices.insert(0, Notice(text))
    sections = [
        *(_ranking_section(group, number) for number, group in enumerate(rankings, 1)),
        listing,
        *(replace(section, owner=name) for section in run_sections(leader)),
    ]
    return Page(_headline(first), subtitle, stats, notices, sections), comparisons


def _how_to_rank(runs: Sequence[SavedRun]) -> Notice:
    text = "No two of them were scored on the same images."
    if untested := [s for s in runs if s.awaits_test() and s.record.data.rows["test"]]:
        commands = "\n".join(provenance.command("eval", saved.run.path) for saved in untested)
        return Notice(f"{text} To score the test rows, run:", commands)
    return Notice(
        f"{text} To score each on one set, run:", provenance.command("eval", "RUN", "--data", "PATH")
    )


def _headline(group: Result) -> str:
    best, *others = group["rows"]
    if group["kind"] == "cross_validation":
        verb = "ties for the lead" if best["mean"] == others[0]["mean"] else "leads"
        return f"{best['name']} {verb} in cross-validation"
    if close := [row["name"] for row in others if not row["worse"]]:
        rivals = close[0] if len(close) == 1 else f"{len(close)} others"
        return f"Too close to call: {best['name']} and {rivals}"
    if group["kind"] == "validation":
        return f"{best['name']} leads on the validation rows"
    return f"{best['name']} is the best, and the gap is real"


def _leading_stat(group: Result) -> Stat:
    best = group["rows"][0]
    if group["kind"] == "cross_validation":
        detail = f"± {100 * best['std']:.1f} over {len(best['fold_accuracies'])} folds"
        return Stat(f"Cross-validation of {best['name']}", f"{best['mean']:.1%}", detail)
    detail = f"on {group['scored_on']}\n{wording.margin(best)}: the 95% interval is {wording.interval(best)}"
    return Stat(f"Accuracy of {best['name']}", f"{best['accuracy']:.1%}", detail)


def _runner_up_stat(group: Result) -> Stat:
    best, second, *_ = group["rows"]
    if group["kind"] == "cross_validation":
        gap = best["mean"] - second["mean"]
        detail = f"ahead in {second['folds_behind']} of {len(best['fold_accuracies'])} folds"
    else:
        gap = best["accuracy"] - second["accuracy"]
        meaning = "more than chance would give" if second["worse"] else "chance alone could give this"
        detail = (
            f"{meaning} (p {'' if second['adjusted_p'] < 0.001 else '= '}{p_value(second['adjusted_p'])})"
        )
    return Stat(f"Lead over {second['name']}", f"{100 * gap:.1f} points", detail)


def _ranking_section(group: Result, number: int) -> Section:
    rows, name = group["rows"][:_MOST_ROWS], f"ranking-{number}" if number > 1 else "ranking"
    names, folded = [row["name"] for row in rows], group["kind"] == "cross_validation"
    figure, axes = charts.row_chart(names, _LONGEST_NAME, margin=1.15)
    if folded:
        draw_scores(axes, range(len(rows)), rows, rows[0], upright=False)
        note = "Each run's best candidate."
    else:
        _draw_intervals(axes, rows)
        note = (
            f"Bars are 95% intervals: {rows[0]['accuracy']:.1%} of {rows[0]['total']:,} is "
            f"{wording.margin(rows[0])}. They may overlap where the paired test still finds a gap."
        )
    charts.write_beside(axes, [f"{row['mean' if folded else 'accuracy']:.1%}" for row in rows])
    seconds, table = [row["seconds"] for row in rows], comparison_tables.ranking_table(group)
    panels = [
        chart_panel(name, "Accuracy of each run", figure, note),
        timings.time_bars(f"{name}-time", "Time of each run", names, seconds, "Any sweep is included."),
        Panel("Fold by fold" if folded else "Is the difference real?", table=table, wide=True),
    ]
    return Section(_TITLES[group["kind"]], f"On the same {group['scored_on']}.", panels)


def _draw_intervals(axes: Axes, rows: Sequence[Result]) -> None:
    accuracies, intervals = (np.array([row[key] for row in rows]) for key in ("accuracy", "interval"))
    verdicts = np.array(["best", *map(comparison_tables.verdict, rows[1:])])
    entries = []
    for verdict, (marker, colour) in _MARKS.items():
        if len(places := np.flatnonzero(verdicts == verdict)):
            axes.hlines(places, intervals[places, 0], intervals[places, 1], colour, lw=1.6)
            entries.append((axes.plot(accuracies[places], places, marker, ms=5.5, color=colour)[0], verdict))
    charts.legend(axes.figure, entries)
    charts.as_percent(axes.xaxis)
    axes.set_xlabel("accuracy")


def _run_table(named: Mapping[str, SavedRun]) -> Table:
    rows = [
        [
            name,
            describe_model(saved),
            wording.settings(saved.metrics_if_any().get("best", {}).get("params", {})),
            saved.record.data.rows["train"],
            saved.run.status,
            str(saved.run.path),
        ]
        for name, saved in named.items()
    ]
    table = Table(["run", "model", "chosen", "trained on", "status", "folder"], rows, {"trained on": "{:,}"})
    return table if any(row[2] for row in rows) else table.without(["chosen"])

"""The page that compares several runs."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from imgcls.experiments.result_tables import Result
from imgcls.report import charts, comparison_tables, wording
from imgcls.report.charts import BLUE, FAINT, MUTED, RED, chart_panel
from imgcls.report.comparison import compare
from imgcls.report.comparison_tables import p_value
from imgcls.report.names import name_runs
from imgcls.report.page import Notice, Page, Panel, Section, Stat
from imgcls.report.panels import provenance, sweep, timings
from imgcls.report.run_page import describe_model, run_notices, run_sections, score_stats
from imgcls.report.saved import SavedRun
from imgcls.tables import Table

_LONGEST_NAME = 24
_MOST_ROWS = 40


def comparison_page(runs: Sequence[SavedRun]) -> tuple[Page, list[dict[str, Any]]]:
    """The page, and the comparisons that it shows."""
    named, listing = name_runs(runs), Section("The runs")
    comparisons = compare(named, listing)
    rankings = [group for group in comparisons if group["ranked"]]
    sections = [_ranking_section(group, number) for number, group in enumerate(rankings, 1)]
    if lone := comparison_tables.unranked(comparisons):
        listing.panels.append(Panel("Not ranked", table=comparison_tables.unranked_table(lone), wide=True))
    listing.panels.append(Panel("What each one is", table=_run_table(named), wide=True))
    sections.append(listing)

    sources = list(dict.fromkeys(wording.data_name(saved.record) for saved in runs))
    subtitle = f"{len(runs)} runs on {', '.join(sources)}"
    if not rankings:
        text = "No two of these runs were scored on the same images. Scoring each on one set lets them be ranked:"
        notice = Notice(text, provenance.command("eval", "RUN", "--data", "PATH"))
        return Page("These runs cannot be ranked", subtitle, [], [notice], sections), comparisons

    first = rankings[0]
    name = first["rows"][0]["name"]
    leader = named[name]
    stats = [_leading_stat(first)]
    if first["kind"] != "test":
        stats = [
            Stat(f"{name}: {s.label}", s.value, s.detail) for s in score_stats(leader)[:1] if _tested(leader)
        ] + stats
    stats.append(_runner_up_stat(first))
    notices = [Notice(f"{name}: {notice.text}", notice.command) for notice in run_notices(leader)]
    if outside := [other for other in named if all(row["name"] != other for row in first["rows"])]:
        notices.insert(
            0, Notice(f"Not in this ranking, for want of a score on the same images: {', '.join(outside)}.")
        )
    sections += run_sections(leader, f"{name}: ")
    return Page(_headline(first), subtitle, stats, notices, sections), comparisons


def _tested(saved: SavedRun) -> bool:
    return any(scored.split == "test" for scored in saved.scores())


def _headline(group: Result) -> str:
    best, *others = group["rows"]
    if group["kind"] == "cross_validation":
        return f"{best['name']} {'ties for the lead' if best['mean'] == others[0]['mean'] else 'leads'} in cross-validation"
    if close := [row["name"] for row in others if not row["worse"]]:
        rivals = close[0] if len(close) == 1 else f"{len(close)} others"
        return f"Too close to call: {best['name']} and {rivals}"
    return f"{best['name']} is the best, and the gap is real"


def _leading_stat(group: Result) -> Stat:
    best = group["rows"][0]
    if group["kind"] == "cross_validation":
        detail = f"± {100 * best['std']:.1f} over {group['scored_on']}"
        return Stat(f"{best['name']}: Cross-validation", f"{best['mean']:.1%}", detail)
    detail = f"On {group['scored_on']}. {wording.margin(best)}: the 95% interval is {wording.interval(best)}."
    return Stat(best["name"], f"{best['accuracy']:.1%}", detail)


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
    rows = group["rows"][:_MOST_ROWS]
    names, suffix = [row["name"] for row in rows], f"-{number}" if number > 1 else ""
    figure, axes = charts.row_chart(names, _LONGEST_NAME, margin=1.15)
    if group["kind"] == "cross_validation":
        title, note = "Cross-validation", "Each run's best candidate, on the same folds."
        sweep.draw_scores(axes, range(len(rows)), rows, rows[0], upright=False)
        charts.write_beside(axes, [f"{row['mean']:.1%}" for row in rows])
    else:
        title = "Accuracy" if group["kind"] == "other" else f"{group['kind'].capitalize()} accuracy"
        note = (
            f"Bars are 95% intervals: {rows[0]['accuracy']:.1%} of {rows[0]['total']:,} is "
            f"{wording.margin(rows[0])}. They may overlap where the paired test still finds a gap."
        )
        axes.axvline(rows[0]["accuracy"], color=FAINT, lw=2, zorder=1)
        verdicts = np.array(["best", *map(comparison_tables.verdict, rows[1:])])
        entries = []
        for verdict, marker, colour in (
            ("best", "D", RED),
            ("too close to call", "o", BLUE),
            ("worse", "s", MUTED),
        ):
            if len(places := np.flatnonzero(verdicts == verdict)):
                axes.hlines(
                    places, *np.transpose([rows[place]["interval"] for place in places]), colour, lw=1.6
                )
                (mark,) = axes.plot(
                    [rows[place]["accuracy"] for place in places], places, marker, ms=5.5, color=colour
                )
                entries.append((mark, verdict))
        charts.legend(figure, entries)
        charts.as_percent(axes.xaxis)
        axes.set_xlabel("accuracy")
        charts.write_beside(axes, [f"{row['accuracy']:.1%}" for row in rows])
    seconds = [row["seconds"] for row in rows]
    panels = [
        chart_panel(f"ranking{suffix}", title, figure, note),
        timings.time_bars(
            f"ranking{suffix}-time", "Time", names, seconds, "Each whole run, any sweep included."
        ),
        Panel("Is the difference real?", table=comparison_tables.ranking_table(group), wide=True),
    ]
    return Section(comparison_tables.ranking_title(group), panels=panels)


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

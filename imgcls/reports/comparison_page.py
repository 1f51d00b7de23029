"""The page that compares several runs."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes

from imgcls.evaluation.metrics import METRIC_NAMES
from imgcls.reports import charts, comparison_tables, wording
from imgcls.reports.charts import BLUE, MUTED, RED, chart_panel
from imgcls.reports.comparison import compare
from imgcls.reports.comparison_tables import p_value
from imgcls.reports.headline import run_notices, score_stats
from imgcls.reports.names import name_runs
from imgcls.reports.page import Notice, Page, Panel, Section, Stat
from imgcls.reports.panels import provenance, timings
from imgcls.reports.panels.fold_scores import draw_scores
from imgcls.reports.rankings import Comparison, FoldRanking, OnImages
from imgcls.reports.run_page import run_sections
from imgcls.reports.saved import SavedRun, if_readable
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


def comparison_page(runs: Sequence[SavedRun]) -> tuple[Page, list[Comparison]]:
    """The page, and the comparisons that it shows. The first ranking's leader is shown in full."""
    named, listing = name_runs(runs), Section("The runs")
    comparisons = compare(named, listing)
    rankings = [group for group in comparisons if group.ranked]
    leading = [row.entrant.name for row in rankings[0].rows] if rankings else []
    lone = comparison_tables.unranked(comparisons)
    if any(group.rows[0].entrant.name not in leading[:1] for group in lone):
        listing.panels.append(Panel("Not ranked", table=comparison_tables.unranked_table(lone), wide=True))
    listing.panels.append(Panel("What each one is", table=_run_table(named), wide=True))
    sources = dict.fromkeys(wording.data_name(saved.record) for saved in runs)
    subtitle = f"{len(runs)} runs on {', '.join(sources)}"
    if not rankings:
        return Page("These runs cannot be ranked", subtitle, [], [_how_to_rank(runs)], [listing]), comparisons

    first, name = rankings[0], leading[0]
    leader = named[name]
    stats = [_leading_stat(first), _runner_up_stat(first)]
    if first.kind != "test" and leader.is_tested():
        test = score_stats(leader)[0]
        stats.insert(0, replace(test, label=f"{test.label} of {name}"))
    notices = [replace(notice, text=f"{name}: {notice.text}") for notice in run_notices(leader)]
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
    text = "No two of them were scored on the same images in the same way."
    if untested := [s for s in runs if s.awaits_test() and s.record.data.rows["test"]]:
        commands = "\n".join(provenance.command_on(saved, "eval", saved.run.path) for saved in untested)
        return Notice(f"{text} To score the test rows, run:", commands)
    return Notice(
        f"{text} To score each on one set, run:", provenance.command("eval", "RUN", "--data", "PATH")
    )


def _headline(group: Comparison) -> str:
    best = group.rows[0].entrant.name
    if isinstance(group, FoldRanking):
        verb = "ties for the lead" if group.rows[0].best.rank == group.rows[1].best.rank else "leads"
        return f"{best} {verb} in cross-validation"
    if close := [row.entrant.name for row in group.rows if row.gap and not row.gap.worse]:
        rivals = close[0] if len(close) == 1 else f"{len(close)} others"
        return f"Too close to call: {best} and {rivals}"
    if group.kind == "validation":
        return f"{best} leads on the validation rows"
    return f"{best} is the best, and the gap is real"


def _leading_stat(group: Comparison) -> Stat:
    name, metric = group.rows[0].entrant.name, METRIC_NAMES[group.metric]
    if isinstance(group, FoldRanking):
        label, detail = "Cross-validation", f"{metric}, {wording.over_folds(group.rows[0].best)}"
    else:
        label = metric.capitalize()
        detail = f"on {group.scored_on}\n{wording.uncertainty(group.rows[0].scores.leading)}"
    return Stat(f"{label} of {name}", f"{group.rows[0].score:.1%}", detail)


def _runner_up_stat(group: Comparison) -> Stat:
    if isinstance(group, FoldRanking):
        detail = f"ahead in {group.rows[1].folds_behind} of {group.folds} folds"
    else:
        gap = group.rows[1].gap
        assert gap
        meaning = "more than chance would give" if gap.worse else "chance alone could give this"
        low, high = (100 * end for end in gap.lead_interval)
        detail = (
            f"{meaning} (p {'' if gap.adjusted_p < 0.001 else '= '}{p_value(gap.adjusted_p)})\n"
            f"the 95% interval is {low:.1f} to {high:.1f}"
        )
    best, second = group.rows[0], group.rows[1]
    return Stat(f"Lead over {second.entrant.name}", f"{100 * (best.score - second.score):.1f} points", detail)


def _ranking_section(group: Comparison, number: int) -> Section:
    rows, name = group.rows[:_MOST_ROWS], f"ranking-{number}" if number > 1 else "ranking"
    names, metric = [row.entrant.name for row in rows], METRIC_NAMES[group.metric]
    figure, axes = charts.row_chart(names, _LONGEST_NAME, margin=1.15)
    if isinstance(group, FoldRanking):
        candidates = [row.best for row in group.rows[:_MOST_ROWS]]
        draw_scores(axes, range(len(rows)), candidates, candidates[0], group.metric, upright=False)
        note, question = "Each run's best candidate.", "Fold by fold"
    else:
        _draw_intervals(axes, group.rows[:_MOST_ROWS])
        axes.set_xlabel(metric)
        note = "Bars are 95% intervals. They may overlap where the paired test still finds a gap."
        question = "Is the difference real?"
    charts.write_beside(axes, [f"{row.score:.1%}" for row in rows])
    seconds = [row.entrant.seconds for row in rows]
    panels = [
        chart_panel(name, f"{wording.capital(metric)} of each run", figure, note),
        timings.time_bars(f"{name}-time", "Time of each run", names, seconds, "Any sweep is included."),
        Panel(question, table=comparison_tables.ranking_table(group), wide=True),
    ]
    return Section(_TITLES[group.kind], f"On the same {group.scored_on}.", panels)


def _draw_intervals(axes: Axes, rows: Sequence[OnImages]) -> None:
    entries = []
    for verdict, (marker, colour) in _MARKS.items():
        if places := [place for place, row in enumerate(rows) if row.verdict == verdict]:
            lows, highs = np.array([rows[place].scores.leading.interval for place in places]).T
            axes.hlines(places, lows, highs, colour, lw=1.6)
            scores = [rows[place].score for place in places]
            entries.append((axes.plot(scores, places, marker, ms=5.5, color=colour)[0], verdict))
    charts.legend(axes.figure, entries)
    charts.as_percent(axes.xaxis)


def _run_table(named: Mapping[str, SavedRun]) -> Table:
    rows = [
        [
            name,
            saved.description(),
            wording.settings(sweep.best.params) if (sweep := if_readable(saved.sweep)) else "",
            saved.record.data.rows["train"],
            saved.run.status,
            str(saved.run.path),
        ]
        for name, saved in named.items()
    ]
    table = Table(["run", "model", "chosen", "trained on", "status", "folder"], rows, {"trained on": "{:,}"})
    return table if any(row[2] for row in rows) else table.without(["chosen"])

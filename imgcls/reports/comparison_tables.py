"""Comparisons as tables, for the terminal and the page alike."""

from collections.abc import Sequence
from typing import Any

from imgcls.evaluation.metrics import METRIC_NAMES
from imgcls.evaluation.tables import COUNT, PERCENT
from imgcls.reports.rankings import Comparison, FoldRanking, ImageRanking
from imgcls.reports.wording import counted, duration, interval
from imgcls.support.tables import Table


def comparison_tables(comparisons: Sequence[Comparison]) -> list[tuple[str, Table]]:
    """A title and a table for each ranking, and one for the runs that no ranking holds."""
    tables = [
        (f"Ranked on the same {group.scored_on}", ranking_table(group))
        for group in comparisons
        if group.ranked
    ]
    if lone := unranked(comparisons):
        tables.append(("Not ranked", unranked_table(lone)))
    return tables


def ranking_table(group: Comparison) -> Table:
    return _fold_table(group) if isinstance(group, FoldRanking) else _image_table(group)


def _fold_table(group: FoldRanking) -> Table:
    rows = [
        [
            row.entrant.name,
            row.best.mean,
            row.best.std,
            duration(row.entrant.seconds),
            f"behind in {row.folds_behind} of {group.folds} folds" if place else "best",
        ]
        for place, row in enumerate(group.rows)
    ]
    caption = (
        f"The {METRIC_NAMES[group.metric]} of each run's best candidate. "
        "Folds share training rows, so these gaps get no significance test."
    )
    return Table(["run", "mean", "std", "time", "verdict"], rows, {"mean": PERCENT, "std": PERCENT}, caption)


def _image_table(group: ImageRanking) -> Table:
    rows = []
    for row in group.rows:
        gap = row.gap
        test: list[Any] = [gap.only_best, gap.only_this, p_value(gap.adjusted_p)] if gap else [None] * 3
        rows.append([row.entrant.name, row.score, row.verdict, interval(row.scores.leading), *test])
    pairs, scores = len(rows) * (len(rows) - 1) // 2, group.rows[0].scores
    adjusted = f", Holm-adjusted for all {pairs} pairs of runs" if pairs > 1 else ""
    if group.metric != "accuracy":
        method = "a paired test in which every class counts alike"
    else:
        method = "an exact paired test" if scores.groups < scores.total else "McNemar's exact test on the two"
    sentences = [
        "Lost: images that only the best got right. Won: those that only this run did.",
        f"p is from {method}{adjusted}; below 0.05 counts as real.",
    ]
    if scores.groups < scores.total:
        sentences.append(f"The intervals and p count {counted(scores.groups, 'groups')}, not single images.")
    if group.repeats_left_out:
        sentences.append(
            f"Left out for all: {counted(group.repeats_left_out, 'repeats')} of training images."
        )
    if group.kind == "validation":
        sentences.append("Settings that were chosen on these rows look better here than they are.")
    metric = METRIC_NAMES[group.metric]
    columns = ["run", metric, "verdict", "95% interval", "lost", "won", "p"]
    return Table(columns, rows, {metric: PERCENT, "lost": COUNT, "won": COUNT}, " ".join(sentences))


def unranked(comparisons: Sequence[Comparison]) -> list[Comparison]:
    """The lone scores worth showing: those of runs that no ranking holds, and every test score."""
    ranked = {row.entrant.name for group in comparisons if group.ranked for row in group.rows}
    return [
        group
        for group in comparisons
        if not group.ranked and (group.kind in ("test", "other") or group.rows[0].entrant.name not in ranked)
    ]


def unranked_table(groups: Sequence[Comparison]) -> Table:
    rows = []
    for group in groups:
        if isinstance(group, FoldRanking):
            spread, remark = f"std {group.rows[0].best.std:.1%}", ""
        else:
            spread = interval(group.rows[0].scores.leading)
            remark = ", all of which it trained on" if group.all_repeats else ""
            remark += " (repeats of training images left out)" if group.repeats_left_out else ""
        row = group.rows[0]
        rows.append(
            [row.entrant.name, row.score, METRIC_NAMES[group.metric], spread, group.scored_on + remark]
        )
    caption = (
        "No other run here was scored fairly on the same images in the same way, so these do not compare."
    )
    return Table(["run", "score", "metric", "95% interval", "scored on"], rows, {"score": PERCENT}, caption)


def p_value(p: float) -> str:
    return "< 0.001" if p < 0.001 else f"{p:.3f}"

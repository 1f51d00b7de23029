"""Comparisons as tables, for the terminal and the page alike."""

from collections.abc import Sequence

from imgcls.evaluation.tables import COUNT, PERCENT
from imgcls.reports.result import Result
from imgcls.reports.wording import counted, duration, interval
from imgcls.support.tables import Table


def comparison_tables(comparisons: Sequence[Result]) -> list[tuple[str, Table]]:
    """A title and a table for each ranking, and one for the runs that no ranking holds."""
    tables = [
        (f"Ranked on the same {group['scored_on']}", ranking_table(group))
        for group in comparisons
        if group["ranked"]
    ]
    if lone := unranked(comparisons):
        tables.append(("Not ranked", unranked_table(lone)))
    return tables


def ranking_table(group: Result) -> Table:
    best, *others = group["rows"]
    if group["kind"] == "cross_validation":
        folds = len(best["fold_accuracies"])
        verdicts = ["best", *(f"behind in {row['folds_behind']} of {folds} folds" for row in others)]
        return Table(
            ["run", "mean", "std", "time", "verdict"],
            [
                [row["name"], row["mean"], row["std"], duration(row["seconds"]), verdict]
                for row, verdict in zip(group["rows"], verdicts, strict=True)
            ],
            {"mean": PERCENT, "std": PERCENT},
            "Each run's best candidate. Folds share training rows, so these gaps get no significance test.",
        )
    rows = [[best["name"], best["accuracy"], "best", interval(best), None, None, None]]
    for row in others:
        test = [row["only_best"], row["only_this"], p_value(row["adjusted_p"])]
        rows.append([row["name"], row["accuracy"], verdict(row), interval(row), *test])
    pairs = len(rows) * len(others) // 2
    adjusted = f", Holm-adjusted for all {pairs} pairs of runs" if pairs > 1 else ""
    sentences = [
        "Lost: images that only the best got right. Won: those that only this run did.",
        f"p is from McNemar's exact test on the two{adjusted}; below 0.05 counts as real.",
    ]
    if group["repeats_left_out"]:
        sentences.append(
            f"Left out for all: {counted(group['repeats_left_out'], 'repeats')} of training images."
        )
    if group["kind"] == "validation":
        sentences.append("Settings that were chosen on these rows look better here than they are.")
    columns = ["run", "accuracy", "verdict", "95% interval", "lost", "won", "p"]
    return Table(columns, rows, {"accuracy": PERCENT, "lost": COUNT, "won": COUNT}, " ".join(sentences))


def unranked(comparisons: Sequence[Result]) -> list[Result]:
    """The lone scores worth showing: those of runs that no ranking holds, and every test score."""
    ranked = {row["name"] for group in comparisons if group["ranked"] for row in group["rows"]}
    return [
        group
        for group in comparisons
        if not group["ranked"]
        and (group["kind"] in ("test", "other") or group["rows"][0]["name"] not in ranked)
    ]


def unranked_table(groups: Sequence[Result]) -> Table:
    rows = []
    for group in groups:
        (row,) = group["rows"]
        if group["kind"] == "cross_validation":
            score, spread, remark = row["mean"], f"std {row['std']:.1%}", ""
        else:
            score, spread = row["accuracy"], interval(row)
            remark = ", all of which it trained on" if group["all_repeats"] else ""
            remark += " (repeats of training images left out)" if group["repeats_left_out"] else ""
        rows.append([row["name"], score, spread, group["scored_on"] + remark])
    caption = "No other run here was scored fairly on the same images, so these scores do not compare."
    return Table(["run", "accuracy", "95% interval", "scored on"], rows, {"accuracy": PERCENT}, caption)


def verdict(row: Result) -> str:
    return "worse" if row["worse"] else "too close to call"


def p_value(p: float) -> str:
    return "< 0.001" if p < 0.001 else f"{p:.3f}"

"""The page of a baseline: the winner's score, the ladder behind it, and then the winner in full."""

from dataclasses import replace

from imgcls.evaluation.ladder import Ladder
from imgcls.evaluation.metrics import METRIC_NAMES
from imgcls.reports import wording
from imgcls.reports.headline import data_line, run_notices, score_stats
from imgcls.reports.page import Notice, Page, Section, Stat
from imgcls.reports.panels import ladder as panels
from imgcls.reports.panels.provenance import command_on
from imgcls.reports.run_page import run_sections
from imgcls.reports.saved import SavedRun
from imgcls.rundir import Baseline


def baseline_page(baseline: Baseline) -> Page:
    ladder, winner = baseline.ladder(), SavedRun(baseline.winner())
    title = f"Baseline on {wording.data_name(winner.record)}: {ladder.winner} wins"
    subtitle = f"{wording.capital(winner.description())} · {data_line(winner)}"
    stats = score_stats(winner)
    if ladder.plain_folds is not None:
        detail = f"instead of {ladder.best.mean:.1%}, if look-alikes could fall on both sides of a fold"
        stats.append(Stat("On plain folds", f"{ladder.plain_folds:.1%}", detail))

    note = (
        f"Models from the simplest up, compared by {METRIC_NAMES[ladder.metric]} in cross-validation on the "
        f"training {winner.noun}. The test {winner.noun} played no part in choosing the winner."
    )
    drawn = [panels.rungs(ladder), *panels.learning_curve(ladder), *panels.tables(ladder)]
    sections = [
        Section("The ladder", note, [*drawn, *panels.plain_folds(ladder)]),
        *(replace(section, owner=ladder.winner) for section in run_sections(winner)),
    ]
    return Page(title, subtitle, stats, [*_verdict(baseline, ladder, winner), *run_notices(winner)], sections)


def _verdict(baseline: Baseline, ladder: Ladder, winner: SavedRun) -> list[Notice]:
    """Nothing where the winner's own notices give it."""
    scores = winner.scores()
    test = next((scored.evaluation for scored in scores if scored.split == "test"), None)
    rival = "always answering with the commonest class"
    if test and test.beats_majority:
        leading = test.headline.leading
        text = (
            f"The winner is better than {rival}, which gets {leading.majority:.1%} "
            f"{METRIC_NAMES[leading.metric]} on the test {winner.noun}."
        )
    elif (not scores and not ladder.beats_majority) or (test and test.beats_majority is False):
        return []
    elif ladder.beats_majority:
        text = f"In cross-validation, the winner is better than {rival}."
    else:
        return [Notice(f"In cross-validation, the winner is no better than {rival}.")]
    command = command_on(winner, "train", baseline.path, "--all-rows")
    return [Notice(f"{text} To fit it on all the labelled {winner.noun}, run:", command, good=True)]

"""The top of a run's page: its scores, and what a reader must know before believing them."""

from imgcls.evaluation.metrics import METRIC_NAMES
from imgcls.evaluation.scores import Estimate
from imgcls.evaluation.verdicts import cautions, no_better_than_majority
from imgcls.reports import wording
from imgcls.reports.page import Notice, Stat
from imgcls.reports.panels.provenance import command_on
from imgcls.reports.saved import SavedRun, Scored, if_readable
from imgcls.reports.wording import counted, duration

_MOST_STATS = 3
_STATES = {"running": "is still running", "failed": "failed", "interrupted": "was interrupted"}


def data_line(saved: SavedRun) -> str:
    data = saved.record.data
    shape = f"{'×'.join(map(str, data.shape))}{'' if saved.has_images else ' values'}"
    parts = [f"{counted(data.rows['train'], f'training {saved.noun}')} of {shape}"]
    parts.append(f"{len(data.classes):,} classes")
    if data.groups:
        parts.append(f"{counted(data.groups, 'groups')} among all {sum(data.rows.values()):,} {saved.noun}")
    return " · ".join(parts)


def score_stats(saved: SavedRun) -> list[Stat]:
    """The run's scores, the one that says most about new images first."""
    scores = saved.scores()
    tests = [scored for scored in scores if scored.split != "validation"][:_MOST_STATS]
    stats = [_leading_stat(saved, scored) for scored in tests]
    if (sweep := if_readable(saved.sweep)) and len(sweep.best.fold_scores) > 1:
        chosen = wording.settings(sweep.best.params)
        detail = f"{METRIC_NAMES[sweep.metric]}, {wording.over_folds(sweep.best)}"
        stats.append(
            Stat(
                "Cross-validation", f"{sweep.best.mean:.1%}", f"{detail}, with {chosen}" if chosen else detail
            )
        )
    stats += [_leading_stat(saved, scored) for scored in scores if scored.split == "validation"]
    if scores and (headline := scores[0].evaluation.headline).metric != "accuracy":
        weakest = headline.weakest_first[0]
        found = f"{weakest.correct:,} of {counted(weakest.total, f'{scores[0].label} {saved.noun}')}"
        stats.insert(1, Stat("Weakest recall", f"{weakest.recall:.1%}", f"{weakest.name}: {found}"))
    if saved.run.has_model and not stats:
        stats.append(Stat("Test score", "none" if saved.record.all_rows else "none yet"))
    return stats


def time_stats(saved: SavedRun) -> list[Stat]:
    timings, stats = if_readable(saved.timings), []
    rows = timings.rows if timings else []
    for tuned in (row for row in rows if row.name == "tuned"):
        others = (row for row in rows if row.metric == tuned.metric and row is not tuned)
        rival = min(others, key=lambda row: row.seconds)
        detail = (
            f"{rival.seconds / tuned.seconds:,.1f}× the speed of the fastest other variant "
            f"({rival.name.replace('_', ' ')})"
        )
        stats.append(Stat(f"Tuned {tuned.metric.upper()} search", duration(tuned.seconds), detail))
    if seconds := sum(saved.record.seconds.values()):
        stats.append(Stat("Time", duration(seconds), f"for imgcls {saved.record.command}"))
    return stats


def run_notices(saved: SavedRun) -> list[Notice]:
    run, record, scores = saved.run, saved.record, saved.scores()
    notices = []
    if run.status != "finished":
        resumable = run.status == "interrupted" and record.command == "crossval"
        command = command_on(saved, "crossval", "--resume", run.path) if resumable else ""
        notices.append(Notice(f"This run {_STATES[run.status]}. {record.error or ''}", command))
    cautioned = [scored for scored in scores if scored.split != "validation"] or scores
    for scored in cautioned:
        place = "" if len(scores) == 1 else f"{scored.titled('results')}: "
        notices += [Notice(place + caution) for caution in cautions(scored.evaluation)]
    if not scores and (held := if_readable(run.held_out)):
        folded = Estimate.of(record.metric, held.truth, held.right, held.groups)
        if folded.beats_majority is False:
            notices.append(Notice(no_better_than_majority(folded)))
    return notices + (_next_step(saved) if saved.awaits_test() else [])


def _next_step(saved: SavedRun) -> list[Notice]:
    record, path = saved.record, saved.run.path
    on_others = command_on(saved, "eval", path, "--data", "PATH")
    if record.all_rows:
        text = f"This run learned from all the labelled {saved.noun}, so it has no test score of its own."
        if record.tested_in:
            text += f" Its settings were tested in {record.tested_in}:"
            return [Notice(text, command_on(saved, "report", record.tested_in))]
        return [Notice(f"{text} To score it on new ones, run:", on_others)]
    if record.data.rows["test"]:
        text = f"The test {saved.noun} have not been scored. Once the settings are final, run:"
        return [Notice(text, command_on(saved, "eval", path))]
    if all(scored.split == "validation" for scored in saved.scores()):
        return [
            Notice(f"This run has no test {saved.noun}. To score it on other labelled ones, run:", on_others)
        ]
    return []


def _leading_stat(saved: SavedRun, scored: Scored) -> Stat:
    scores = scored.evaluation.headline
    leading, right = scores.leading, f"{scores.correct:,} of {counted(scores.total, saved.noun)}"
    if scores.groups < scores.total:
        right += f" in {counted(scores.groups, 'groups')}"
    lines = [right, wording.uncertainty(leading)]
    if leading.metric != "accuracy":
        lines = [lines[1], f"Plain accuracy is {scores.accuracy.value:.1%}: {right}"]
    if scores.metric == "macro_f1":
        lines.append(f"Macro F1 is {scores.macro_f1:.1%}")
    return Stat(scored.titled(METRIC_NAMES[leading.metric]), f"{leading.value:.1%}", "\n".join(lines))

"""Ranking runs, but only against runs that were scored on the very same images, in the same metric."""

import itertools
import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np

from imgcls.data.identity import linked_rows
from imgcls.evaluation.answers import Answers
from imgcls.evaluation.metrics import Metric, balanced_weights
from imgcls.evaluation.scores import Scores
from imgcls.evaluation.significance import LEVEL, holm, lead_interval, paired_test
from imgcls.evaluation.sweeps import SweepScores
from imgcls.reports.page import Section
from imgcls.reports.rankings import Comparison, Entrant, FoldRanking, Gap, ImageRanking, OnFolds, OnImages
from imgcls.reports.saved import SavedRun, Scored
from imgcls.reports.wording import counted, data_name

_KINDS = ("test", "other", "cross_validation", "validation")


@dataclass(frozen=True)
class _Member:
    name: str
    saved: SavedRun
    scored: Scored
    answers: Answers
    """In an order that depends only on the images and their class names."""

    @classmethod
    def of(cls, name: str, saved: SavedRun, scored: Scored) -> "_Member":
        answers, classes = scored.evaluation.answers, scored.evaluation.classes
        order = np.lexsort((np.argsort(np.argsort(classes))[answers.truth], answers.originals))
        return cls(name, saved, scored, answers.select(order))


def compare(runs: Mapping[str, SavedRun], section: Section) -> list[Comparison]:
    """Groups of the named runs, rankings first. `section` notes what cannot be read."""
    by_images: dict[str, dict[str, _Member]] = defaultdict(dict)
    by_folds: dict[tuple[str, Metric], dict[str, SweepScores]] = defaultdict(dict)
    for name, saved in runs.items():
        for scored in saved.scores():
            by_images[scored.evaluation.fingerprint].setdefault(name, _Member.of(name, saved, scored))
        with section.attempt(f"the scores of {name}"):
            if (sweep := saved.sweep()) and len(sweep.best.fold_scores) > 1:
                by_folds[sweep.folds, sweep.metric][name] = sweep
            for evaluation in saved.run.evaluation_names():
                saved.evaluation(evaluation)

    groups: list[Comparison] = [_on_folds(sweeps, runs) for sweeps in by_folds.values()]
    for members in by_images.values():
        # A run that trained on all these images would leave none for the others to be ranked on.
        fresh = [member for member in members.values() if not member.answers.repeated.all()]
        if fresh and not np.any([member.answers.repeated for member in fresh], axis=0).all():
            groups.append(_on_images(fresh))
        else:
            fresh = []
        ranked = {member.name for member in fresh}
        groups += [_on_images([member]) for name, member in members.items() if name not in ranked]
    return sorted(groups, key=lambda group: (not group.ranked, _KINDS.index(group.kind), -len(group.rows)))


def _on_images(members: Sequence[_Member]) -> ImageRanking:
    repeated = np.any([member.answers.repeated for member in members], axis=0)
    kept = repeated if repeated.all() else ~repeated
    # Images that any run holds to be related are one unit for all.
    groups = linked_rows(*(member.answers.groups.astype(np.uint64) + 1 for member in members))
    plain = all(member.scored.evaluation.metric == "accuracy" for member in members)
    metric: Metric = "accuracy" if plain else "balanced_accuracy"
    rows = [
        OnImages(
            _entrant(member.name, member.saved),
            Scores(
                replace(member.answers, groups=groups).select(kept), member.scored.evaluation.classes, metric
            ),
        )
        for member in members
    ]
    rows.sort(key=lambda row: -round(row.score, 12))
    # The best was picked after the fact, so the family of tests is every pair. Its own pairs come first.
    gaps = [_gap(first.scores, second.scores) for first, second in itertools.combinations(rows, 2)]
    rows[1:] = [
        replace(row, gap=replace(gap, adjusted_p=adjusted))
        for row, gap, adjusted in zip(rows[1:], gaps, holm([gap.p for gap in gaps]), strict=False)
    ]

    # If any run had these as validation rows, they may have steered it.
    first = max(members, key=lambda member: member.scored.split == "validation")
    kind, noun = first.scored.split, first.saved.noun
    place = first.scored.label if kind == "other" else data_name(first.saved.record)
    scored_on = f"{counted(int(kept.sum()), noun if kind == 'other' else f'{kind} {noun}')} of {place}"
    return ImageRanking(kind, scored_on, metric, rows, int((~kept).sum()), bool(repeated.all()))


def _gap(first: Scores, second: Scores) -> Gap:
    ours, theirs, groups = first.answers.right, second.answers.right, first.answers.groups
    weights = None if first.metric == "accuracy" else balanced_weights(first.answers.truth)
    low, high = lead_interval(ours, theirs, groups, weights)
    if weights is None:
        p = paired_test(ours, theirs, groups)
    else:  # the exact test counts images alike, so take the p at which the interval would touch zero
        p = math.erfc(abs(high + low) / (high - low) * NormalDist().inv_cdf(1 - LEVEL / 2) / math.sqrt(2))
    return Gap(int((ours & ~theirs).sum()), int((theirs & ~ours).sum()), (low, high), p, p)


def _on_folds(sweeps: Mapping[str, SweepScores], runs: Mapping[str, SavedRun]) -> FoldRanking:
    order = sorted(sweeps, key=lambda name: -sweeps[name].best.rank)
    leader, saved = sweeps[order[0]], runs[order[0]]
    folds = np.array(leader.best.fold_scores)
    rows = [
        OnFolds(_entrant(name, runs[name]), best, int((np.array(best.fold_scores) < folds).sum()))
        for name, best in ((name, sweeps[name].best) for name in order)
    ]
    training = counted(saved.record.data.rows["train"], f"training {saved.noun}")
    return FoldRanking(f"{len(folds)} folds of {training} of {data_name(saved.record)}", leader.metric, rows)


def _entrant(name: str, saved: SavedRun) -> Entrant:
    return Entrant(name, str(saved.run.path), sum(saved.record.seconds.values()))

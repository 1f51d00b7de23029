"""Ranking runs, but only against runs that were scored on the very same images."""

import itertools
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from imgcls.evaluation.significance import holm, paired_test, wilson_interval
from imgcls.reports.page import Section
from imgcls.reports.saved import SavedRun, Scored
from imgcls.reports.wording import counted, data_name

LEVEL = 0.05
_KINDS = ("test", "other", "cross_validation", "validation")


@dataclass(frozen=True)
class _Answers:
    """One run's answers, in an order that depends only on the images and their class names."""

    name: str
    saved: SavedRun
    scored: Scored
    right: NDArray[np.bool_]
    repeated: NDArray[np.bool_]

    @classmethod
    def of(cls, name: str, saved: SavedRun, scored: Scored) -> "_Answers":
        arrays, classes = saved.evaluation(scored).answers.arrays(), scored.summary["classes"]
        order = np.lexsort((np.argsort(np.argsort(classes))[arrays["truth"]], arrays["originals"]))
        return cls(
            name, saved, scored, (arrays["truth"] == arrays["predicted"])[order], arrays["repeated"][order]
        )


def compare(runs: Mapping[str, SavedRun], section: Section) -> list[dict[str, Any]]:
    """Groups of the named runs, as docs/reports.md lays them out. `section` notes what cannot be read."""
    by_images: dict[str, dict[str, _Answers]] = defaultdict(dict)
    by_folds: dict[str, dict[str, SavedRun]] = defaultdict(dict)
    for name, saved in runs.items():
        with section.attempt(f"the scores of {name}"):
            metrics = saved.metrics() if saved.run.has_model else {}
            if "best" in metrics and len(metrics["best"]["fold_accuracies"]) > 1:
                by_folds[metrics["folds"]][name] = saved
            for scored in saved.scores():
                by_images[scored.summary["fingerprint"]].setdefault(name, _Answers.of(name, saved, scored))

    groups = [_by_folds(members) for members in by_folds.values()]
    for members in by_images.values():
        # A run that trained on all these images would leave none for the others to be ranked on.
        fresh = [answers for answers in members.values() if not answers.repeated.all()]
        if fresh and not np.any([answers.repeated for answers in fresh], axis=0).all():
            groups.append(_by_answers(fresh))
        else:
            fresh = []
        ranked = {answers.name for answers in fresh}
        groups += [_by_answers([answers]) for name, answers in members.items() if name not in ranked]
    return sorted(
        groups, key=lambda group: (not group["ranked"], _KINDS.index(group["kind"]), -len(group["rows"]))
    )


def accuracy_summary(right: NDArray[np.bool_]) -> dict[str, Any]:
    correct, total = int(right.sum()), len(right)
    interval = list(wilson_interval(correct, total))
    return {"correct": correct, "total": total, "accuracy": correct / total, "interval": interval}


def mcnemar(first: NDArray[np.bool_], second: NDArray[np.bool_]) -> tuple[int, int, float]:
    p = paired_test(first, second, np.arange(len(first)))
    return int((first & ~second).sum()), int((second & ~first).sum()), p


def _by_answers(members: Sequence[_Answers]) -> dict[str, Any]:
    repeated = np.any([answers.repeated for answers in members], axis=0)
    kept = repeated if repeated.all() else ~repeated
    members = sorted(members, key=lambda answers: -answers.right[kept].sum())
    rights = [answers.right[kept] for answers in members]
    rows = [
        _identity(a.name, a.saved) | accuracy_summary(right) for a, right in zip(members, rights, strict=True)
    ]
    # The best was picked after the fact, so the family of tests is every pair. Its own pairs come first.
    tests = [mcnemar(*pair) for pair in itertools.combinations(rights, 2)]
    for row, (only_best, only_this, p), adjusted in zip(
        rows[1:], tests, holm([t[2] for t in tests]), strict=False
    ):
        row |= {"only_best": only_best, "only_this": only_this, "p": p, "adjusted_p": adjusted}
        row["worse"] = adjusted < LEVEL

    # If any run had these as validation rows, they may have steered it.
    first = max(members, key=lambda answers: answers.scored.split == "validation")
    kind, noun = first.scored.split, first.saved.noun
    place = first.scored.label if kind == "other" else data_name(first.saved.record)
    return {
        "kind": kind,
        "scored_on": f"{counted(int(kept.sum()), noun if kind == 'other' else f'{kind} {noun}')} of {place}",
        "ranked": len(rows) > 1,
        "repeats_left_out": int((~kept).sum()),
        "all_repeats": bool(repeated.all()),
        "rows": rows,
    }


def _by_folds(members: Mapping[str, SavedRun]) -> dict[str, Any]:
    rows = [
        _identity(name, saved)
        | {key: saved.metrics()["best"][key] for key in ("mean", "std", "fold_accuracies")}
        for name, saved in members.items()
    ]
    rows.sort(key=lambda row: -row["mean"])
    folds = rows[0]["fold_accuracies"]
    for row in rows[1:]:
        row["folds_behind"] = int(np.less(row["fold_accuracies"], folds).sum())
    saved = next(iter(members.values()))
    training = counted(saved.record.data.rows["train"], f"training {saved.noun}")
    return {
        "kind": "cross_validation",
        "scored_on": f"{len(folds)} folds of {training} of {data_name(saved.record)}",
        "ranked": len(rows) > 1,
        "rows": rows,
    }


def _identity(name: str, saved: SavedRun) -> dict[str, Any]:
    return {"name": name, "run": str(saved.run.path), "seconds": sum(saved.record.seconds.values())}

"""How the winner's score grows with its training rows, and what that says about labelling more."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from imgcls.core.errors import SettingError
from imgcls.evaluation.answers import HeldOut
from imgcls.evaluation.ladder import CurvePoint
from imgcls.evaluation.metrics import METRIC_NAMES, Metric
from imgcls.evaluation.scores import Estimate
from imgcls.experiments.crossval.out_of_fold import out_of_fold
from imgcls.experiments.crossval.tasks import Folds
from imgcls.pipeline.fitting import Pool, Positions
from imgcls.pipeline.recipe import Recipe

_SHARES = (1 / 2, 1 / 4, 1 / 8)


class Measured(NamedTuple):
    rows: int
    """How many rows each fit learned from, on average."""
    answers: HeldOut

    @classmethod
    def on(cls, folds: Folds, answers: HeldOut) -> "Measured":
        return cls(round(np.mean([len(rows) for rows in folds.fit])), answers)

    def point(self, metric: Metric) -> CurvePoint:
        answers, mean = self.answers, self.answers.score(metric)
        pooled = Estimate.of(metric, answers.truth, answers.right, answers.groups)
        low, high = np.clip(np.array(pooled.interval) + mean - pooled.value, 0, 1).tolist()
        return CurvePoint(self.rows, mean, low, high)


def on_fewer_rows(folds: Folds, recipe: Recipe) -> Iterator[Measured]:
    """The same folds, fitted on ever fewer of their groups, for as long as the recipe allows."""
    folds, most = folds.prepared([recipe]), math.inf
    for share in _SHARES:
        fewer = replace(folds, fit=[_some_groups(folds.pool, rows, share, recipe.seed) for rows in folds.fit])
        try:
            recipe.check(folds.pool.samples.shape, min(map(len, fewer.fit)))
        except SettingError:
            return
        if sum(map(len, fewer.fit)) >= min(most, sum(map(len, folds.fit))):
            return
        most = sum(map(len, fewer.fit))
        yield Measured.on(fewer, out_of_fold(fewer, recipe, "Learning curve"))


def _some_groups(pool: Pool, rows: Positions, share: float, seed: int) -> Positions:
    """That share of each class's groups, and at least one. A smaller share lies within a larger."""
    groups, first = np.unique(pool.groups[rows], return_index=True)
    labels = pool.labels[rows[first]]
    order = np.lexsort((np.random.default_rng(seed).random(len(groups)), labels))
    ranks = np.arange(len(order)) - np.searchsorted(labels[order], labels[order])
    kept = order[ranks < np.maximum(1, np.rint(share * np.bincount(labels)))[labels[order]]]
    return rows[np.isin(pool.groups[rows], groups[kept])]


def more_data_verdict(curve: Sequence[Measured], metric: Metric) -> str:
    """One sentence, from the last step of a curve that runs from few rows to many."""
    if len(curve) < 2:
        return (
            "No learning curve was drawn, for want of rows or time, so nothing says whether more data helps."
        )
    before, after = (each.point(metric) for each in curve[-2:])
    gain = after.mean - before.mean
    if np.array_equal(curve[-1].answers.rows, curve[-2].answers.rows):
        low, high = curve[-1].answers.lead_over(curve[-2].answers, metric)
        margin = (high - low) / 2
    else:
        margin = math.hypot(before.high - before.low, after.high - after.low) / 2
    step = f"Going from {before.rows:,} to {after.rows:,} training rows"
    if gain > margin:
        return (
            f"{step} still gained {100 * gain:.1f} ± {100 * margin:.1f} points of {METRIC_NAMES[metric]}, "
            "so more data is likely to help."
        )
    return (
        f"{step} changed the {METRIC_NAMES[metric]} by {100 * gain:+.1f} ± {100 * margin:.1f} points, "
        "which is within chance, so the curve does not show that more data would help."
    )

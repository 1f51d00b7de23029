"""Labels that a model which never saw them contradicts, by more than its own mistakes would explain."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from imgcls.data.dataset import Dataset
from imgcls.evaluation.answers import HeldOut
from imgcls.experiments.crossval.out_of_fold import USUAL_FOLDS, out_of_fold, usual_folds
from imgcls.experiments.crossval.tasks import Folds
from imgcls.features.pixels import Pixels
from imgcls.models.knn import Knn
from imgcls.models.ridge import Ridge
from imgcls.pipeline.recipe import Recipe
from imgcls.preprocessing import Preprocessing

_ROUNDS = 3
_ODDS, _ODDS_OF_TWO_CLASSES = 0.2, 0.4
"""Under 1, since people slip on the hard images, where the fit of the noise blames the model."""
_ODDS_OF_VOTES = 3
"""An oddly drawn image is outvoted as clearly as a mislabelled one."""
_LEAST_RATE = 5e-4
_LEAST_GAP = 0.3
_TRIAL_ROWS, _MOST_ROWS, _ROWS_PER_CLASS = 2000, 10_000, 20
_NEIGHBOURS = 10
_CLEAR_LEAD = 0.01
_LEAST_RECALL = 0.1
_NOISE_VALUES = 2**18
_TYPICAL = 2


@dataclass(frozen=True)
class Verdict:
    agreement: float
    """Cohen's kappa between the labels and the model's answers: 0 by chance, and 1 at best."""
    suspects: dict[int, int]
    """The suggested label of each suspect row, likeliest first."""
    unjudged: list[int]
    """The classes that are too small, or too seldom recognised, for any of their labels to be doubted."""
    typical: dict[int, list[int]]


def judge_labels(dataset: Dataset, least_agreement: float) -> Verdict:
    """Of the training rows, whose samples are vectors. Under `least_agreement` there are no suspects.

    Each round fits on the suggestions of the last, so that wrong labels stop vouching for each other.
    """
    folds = usual_folds(dataset, 0) if len(_learnable(dataset)) > 1 else None
    if folds is None:
        return Verdict(0, {}, np.unique(dataset.labels[dataset.train]).tolist(), {})
    classes, given = np.unique(dataset.labels[dataset.train]), folds.pool.labels
    enough = _ROWS_PER_CLASS * len(classes)
    recipe, agreement = _better_judge(_thinned(folds, max(_TRIAL_ROWS, enough), _TRIAL_ROWS // len(folds)))
    if agreement < least_agreement:
        return Verdict(agreement, {}, [], {})

    folds, labels = _thinned(folds, max(_MOST_ROWS, enough)), given
    places = np.concatenate(folds.held)
    truth, judged = given[places], np.isin(classes, _learnable(dataset))
    odds = _ODDS_OF_VOTES if recipe.model.keeps_rows else _ODDS if len(classes) > 2 else _ODDS_OF_TWO_CLASSES
    for number in range(_ROUNDS):
        answers = out_of_fold(
            replace(folds, pool=replace(folds.pool, labels=labels)), recipe, "Examining the labels"
        )
        if not number:
            judged &= np.bincount(truth, answers.right) >= _LEAST_RECALL * np.bincount(truth)
        suspects = _suspects(answers.scores, truth, judged[truth], odds)
        earlier, labels = labels, given.copy()
        labels[places[suspects]] = answers.predicted[suspects]
        if np.array_equal(labels, earlier):
            break
    suggested = classes[answers.predicted[suspects]]
    return Verdict(
        agreement,
        dict(zip(answers.rows[suspects].tolist(), suggested.tolist(), strict=True)),
        classes[~judged].tolist(),
        _typical(replace(answers, truth=truth), classes),
    )


def _learnable(dataset: Dataset) -> NDArray[np.intp]:
    """The classes with a group for each fold."""
    pairs = np.unique(dataset.groups[dataset.train] * len(dataset.classes) + dataset.labels[dataset.train])
    return np.flatnonzero(np.bincount(pairs % len(dataset.classes)) >= USUAL_FOLDS)


def _thinned(folds: Folds, fit: int, held: int | None = None) -> Folds:
    """With at most so many rows in each fit and in each fold, so that the time grows only as the rows do."""
    rng = np.random.default_rng(0)
    return replace(
        folds,
        fit=[np.sort(rng.permutation(rows)[:fit]) for rows in folds.fit],
        held=[np.sort(rng.permutation(rows)[:held]) for rows in folds.held],
    )


def _better_judge(folds: Folds) -> tuple[Recipe, float]:
    """Ridge, unless neighbours do clearly better, as they do on pixels; and its agreement."""
    voters = min(_NEIGHBOURS, min(map(len, folds.fit)) // (2 * len(folds.pool.classes)))
    ridge, neighbours = (
        Recipe("none", (Pixels(),), preprocessing, model, 0)
        for preprocessing, model in (
            (Preprocessing(scale="standard"), Ridge(reg_factor=3, class_weight="none")),
            (Preprocessing(subtract_mean=False), Knn(k=max(1, voters), class_weight="none")),
        )
    )
    first, second = (
        _agreement(out_of_fold(folds, recipe, "Trying a model")) for recipe in (ridge, neighbours)
    )
    return (neighbours, second) if second > first + _CLEAR_LEAD else (ridge, first)


def _agreement(answers: HeldOut) -> float:
    shares = (
        np.bincount(labels, minlength=answers.scores.shape[1]) / len(labels)
        for labels in (answers.truth, answers.predicted)
    )
    chance = np.vecdot(*shares)
    return float((answers.right.mean() - chance) / max(1 - chance, 1e-9))


def _suspects(
    scores: NDArray[Any], labels: NDArray[np.int64], judged: NDArray[np.bool_], odds: float
) -> NDArray[np.intp]:
    """The rows where rate · P(best class) > odds · (1 − rate) · P(label), likeliest first."""
    if not judged.any():
        return np.empty(0, np.intp)
    gaps = scores.max(axis=1, keepdims=True) - scores
    gaps /= gaps.std(axis=1).mean() or 1
    sharpness, rate = _fit_noise(gaps[judged], labels[judged])
    log_odds = sharpness * gaps[np.arange(len(labels)), labels]
    rows = np.flatnonzero(judged & (log_odds > max(_LEAST_GAP, np.log(odds * (1 - rate) / rate))))
    return rows[np.argsort(-log_odds[rows], kind="stable")]


def _fit_noise(gaps: NDArray[Any], labels: NDArray[np.int64]) -> tuple[float, float]:
    """The likeliest sharpness and rate, if classes follow softmax(−sharpness · gap) and labels slip at rate.

    A model's own mistakes thin out as its gaps grow, and slips do not: that tells the two apart.
    """
    step = -(-len(gaps) // max(_TRIAL_ROWS, _NOISE_VALUES // gaps.shape[1]))
    gaps, labels = gaps[::step], labels[::step]
    sharpnesses, rates = np.geomspace(0.5, 12, 32), np.geomspace(_LEAST_RATE, 0.5, 48)[:, None]

    def likelihoods(sharpness: float) -> NDArray[np.float64]:
        weights = np.exp(-sharpness * gaps)
        own = weights[np.arange(len(labels)), labels] / weights.sum(axis=1)
        return np.asarray(np.log((1 - rates) * own + rates * (1 - own) / (gaps.shape[1] - 1)).sum(axis=1))

    best, rate = divmod(int(np.argmax(list(map(likelihoods, sharpnesses.tolist())))), len(rates))
    return float(sharpnesses[best]), float(rates[rate, 0])


def _typical(answers: HeldOut, classes: NDArray[np.int64]) -> dict[int, list[int]]:
    """The rows with the highest scores for their own class, each from another group."""
    own = answers.scores[np.arange(len(answers.rows)), answers.truth]
    typical: dict[int, dict[int, int]] = {label: {} for label in classes.tolist()}
    order = np.argsort(-own, kind="stable")
    columns = (classes[answers.truth], answers.groups, answers.rows)
    for label, group, row in zip(*(column[order].tolist() for column in columns), strict=True):
        if len(typical[label]) < _TYPICAL:
            typical[label].setdefault(group, row)
    return {label: list(rows.values()) for label, rows in typical.items()}

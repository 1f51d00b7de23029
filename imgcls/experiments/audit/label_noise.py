"""Labels that a model which never saw them contradicts, by more than its own mistakes would explain."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from imgcls.data.dataset import Dataset
from imgcls.experiments.audit.findings import Verdict, agreement_of, best_of_each_class
from imgcls.experiments.crossval.out_of_fold import USUAL_FOLDS, out_of_fold, usual_folds
from imgcls.features.pixels import Pixels
from imgcls.models.ridge import Ridge
from imgcls.pipeline.recipe import Recipe
from imgcls.preprocessing import Preprocessing

_ROUNDS = 3
_PENALTY_FACTOR = 3
_ODDS, _ODDS_OF_TWO_CLASSES = 0.2, 0.4
"""Under 1, since people slip on the hard images, where the fit of the noise blames the model."""
_USUAL_RATE = 0.015
"""A fit cannot see a handful of slips, so this many are assumed, as far as the model can be trusted."""
_LEAST_LOG_ODDS = 0.3
_LEAST_RECALL = 0.1
_MOST_ROWS, _ROWS_PER_CLASS = 10_000, 20
_NOISE_VALUES, _FEWEST_NOISE_ROWS = 2**18, 2000


def judge_by_folds(dataset: Dataset, least_agreement: float) -> Verdict:
    """Of the training rows, whose samples are vectors. Under `least_agreement` there are no suspects.

    Each round fits on the suggestions of the last, so that wrong labels stop vouching for each other.
    """
    classes = np.unique(dataset.labels[dataset.train])
    if (judged := np.isin(classes, _learnable(dataset))).sum() < 2:
        return Verdict(0, unjudged=classes.tolist())
    model = Ridge(reg_factor=_PENALTY_FACTOR, class_weight="none")
    recipe = Recipe("none", (Pixels(),), Preprocessing(scale="standard"), model, 0)
    folds, rng = usual_folds(dataset, 0), np.random.default_rng(0)
    enough = max(_MOST_ROWS, _ROWS_PER_CLASS * len(classes))
    folds = replace(folds, fit=[np.sort(rng.permutation(rows)[:enough]) for rows in folds.fit])
    places, labels = np.concatenate(folds.held), folds.pool.labels
    given = labels[places]
    for number in range(_ROUNDS):
        corrected = replace(folds, pool=replace(folds.pool, labels=labels))
        answers = out_of_fold(corrected, recipe, "Examining the labels")
        if not number:
            if (agreement := agreement_of(given, answers.predicted)) < least_agreement:
                return Verdict(agreement)
            judged &= np.bincount(given, answers.right) >= _LEAST_RECALL * np.bincount(given)
        suspects = _suspects(answers.scores, given, judged[given], agreement)
        earlier, labels = labels, folds.pool.labels.copy()
        labels[places[suspects]] = answers.predicted[suspects]
        if np.array_equal(labels, earlier):
            break
    own_scores = answers.scores[np.arange(len(given)), given]
    return Verdict(
        agreement,
        dict(
            zip(answers.rows[suspects].tolist(), classes[answers.predicted[suspects]].tolist(), strict=True)
        ),
        classes[~judged].tolist(),
        best_of_each_class(answers.rows, classes[given], answers.groups, own_scores),
    )


def _learnable(dataset: Dataset) -> NDArray[np.intp]:
    """The classes with a group for each fold."""
    pairs = np.unique(dataset.groups[dataset.train] * len(dataset.classes) + dataset.labels[dataset.train])
    return np.flatnonzero(np.bincount(pairs % len(dataset.classes)) >= USUAL_FOLDS)


def _suspects(
    scores: NDArray[Any], labels: NDArray[np.int64], judged: NDArray[np.bool_], agreement: float
) -> NDArray[np.intp]:
    """The rows where rate · P(best class) > `_ODDS` · (1 − rate) · P(label), likeliest first."""
    if not judged.any():
        return np.empty(0, np.intp)
    gaps, others = scores.max(axis=1, keepdims=True) - scores, scores.shape[1] - 1
    gaps /= gaps.std(axis=1).mean() or 1
    sharpness, rate = _fit_noise(gaps[judged], labels[judged])
    rate = max(rate, _USUAL_RATE * agreement**2 / others)
    bar = np.log((_ODDS if others > 1 else _ODDS_OF_TWO_CLASSES) * (1 - rate) / rate)
    log_odds = sharpness * gaps[np.arange(len(labels)), labels]
    rows = np.flatnonzero(judged & (log_odds > max(bar, _LEAST_LOG_ODDS)))
    return rows[np.argsort(-log_odds[rows], kind="stable")]


def _fit_noise(gaps: NDArray[Any], labels: NDArray[np.int64]) -> tuple[float, float]:
    """The likeliest sharpness and rate, if classes follow softmax(−sharpness · gap) and labels slip at rate.

    A model's own mistakes thin out as its gaps grow, and slips do not: that tells the two apart.
    """
    step = -(-len(gaps) // max(_FEWEST_NOISE_ROWS, _NOISE_VALUES // gaps.shape[1]))
    gaps, labels = gaps[::step], labels[::step]
    sharpnesses, rates = np.geomspace(0.5, 12, 32), np.geomspace(5e-4, 0.5, 48)[:, None]

    def likelihoods(sharpness: float) -> NDArray[np.float64]:
        weights = np.exp(-sharpness * gaps)
        own = weights[np.arange(len(labels)), labels] / weights.sum(axis=1)
        return np.asarray(np.log((1 - rates) * own + rates * (1 - own) / (gaps.shape[1] - 1)).sum(axis=1))

    best, rate = divmod(int(np.argmax(list(map(likelihoods, sharpnesses.tolist())))), len(rates))
    return float(sharpnesses[best]), float(rates[rate, 0])

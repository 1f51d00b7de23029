"""Out-of-fold predictions of one recipe, for whatever needs them outside a sweep."""

import math

import numpy as np

from imgcls.core.errors import DivergedError
from imgcls.data.dataset import Dataset
from imgcls.data.folds import make_folds
from imgcls.evaluation.answers import HeldOut
from imgcls.evaluation.metrics import balanced_weights, is_imbalanced
from imgcls.experiments.crossval.tasks import Folds, FoldTask
from imgcls.pipeline.recipe import Recipe
from imgcls.support.progress import progress

USUAL_FOLDS = 5
ENOUGH_SCORED_ROWS = 5000
"""They fix an accuracy to about a point, so further folds are not worth their time."""
_ENOUGH_SCORES = 100 * ENOUGH_SCORED_ROWS  # rows × classes: each fit is dearer with more classes


def usual_fold_count(dataset: Dataset) -> int:
    """Five, or as many as the training groups allow."""
    return max(2, min(USUAL_FOLDS, len(np.unique(dataset.groups[dataset.train]))))


def enough_folds(dataset: Dataset, count: int, rows: int = ENOUGH_SCORED_ROWS) -> int:
    """How many of `count` folds hold `rows` between them; with over a hundred classes, fewer rows do."""
    rows = min(rows, max(1, _ENOUGH_SCORES // len(dataset.classes)))
    labels = dataset.labels[dataset.train]
    # Where every class counts alike, the small ones limit what the rows are worth.
    worth = len(labels) / (np.mean(balanced_weights(labels) ** 2) if is_imbalanced(labels) else 1)
    return min(count, math.ceil(rows * count / worth))


def usual_folds(dataset: Dataset, seed: int, every_row: bool = True) -> Folds:
    """Stratified folds of the training rows that keep groups whole."""
    count, rows = usual_fold_count(dataset), dataset.train
    fold_of_row = make_folds(dataset.labels[rows], dataset.groups[rows], count, "stratified", seed)
    return Folds.cut(dataset, fold_of_row, None if every_row else enough_folds(dataset, count))


def out_of_fold(folds: Folds, recipe: Recipe, title: str = "Cross-validating") -> HeldOut:
    folds, predictions = folds if folds.pool.tables else folds.prepared([recipe]), []
    with progress(title, len(folds), "fits") as advance:
        for fold in range(len(folds)):
            (prediction,) = folds.run(FoldTask(fold, (recipe,)))
            if prediction is None:
                raise DivergedError(f"Training diverged on fold {fold + 1}. Lower model.learning_rate.")
            predictions.append(prediction)
            advance(1)
    return folds.held_out(predictions)

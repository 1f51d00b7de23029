"""The work of a sweep, as tasks that give the same answer in this process or on a cluster's worker."""

import threading
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from imgcls.data.dataset import Dataset
from imgcls.evaluation.answers import HeldOut
from imgcls.models.base import Prediction
from imgcls.pipeline.fitting import Pool, Positions
from imgcls.pipeline.recipe import Recipe
from imgcls.support.cache import content_key

_ONE_TASK_AT_A_TIME = threading.Lock()  # each task uses all the cores, and shares what the last one made


@dataclass(frozen=True)
class FoldTask:
    """Recipes that differ only in a model's options, and share that model's work, on one fold."""

    fold: int
    recipes: tuple[Recipe, ...]

    @property
    def key(self) -> str:
        return content_key(str(self.fold), *(recipe.key for recipe in self.recipes))


def plan_tasks(recipes: Sequence[Recipe], fold_count: int) -> list[FoldTask]:
    """In an order in which tasks that share features, or preprocessing too, follow one another."""
    tree: dict[Hashable, dict[Hashable, dict[Hashable, list[Recipe]]]] = {}
    for recipe in dict.fromkeys(recipes):
        model, groups = (
            recipe.model,
            tree.setdefault(recipe.features, {}).setdefault(recipe.preprocessing, {}),
        )
        groups.setdefault((model.type, model.class_weight, model.sharing_key()), []).append(recipe)
    return [
        FoldTask(fold, tuple(group))
        for preprocessings in tree.values()
        for fold in range(fold_count)
        for groups in preprocessings.values()
        for group in groups.values()
    ]


@dataclass(frozen=True)
class Folds:
    """All that tasks need: a pool of rows, and for each fold the positions to fit on and those to score."""

    pool: Pool
    fit: Sequence[Positions]
    held: Sequence[Positions]

    @classmethod
    def cut(cls, dataset: Dataset, fold_of_row: NDArray[np.int64], scored: int | None = None) -> "Folds":
        """Of the training rows, given the fold of each. Only the first `scored` folds are kept."""
        inside = [fold_of_row == fold for fold in range(fold_of_row.max() + 1)][:scored]
        return cls(
            Pool.of(dataset), [np.flatnonzero(~rows) for rows in inside], list(map(np.flatnonzero, inside))
        )

    @classmethod
    def holdout(cls, dataset: Dataset) -> "Folds":
        """One fold: fit on the training rows, and score the validation rows."""
        count = len(dataset.train)
        return cls(
            Pool.of(dataset, dataset.validation),
            [np.arange(count)],
            [count + np.arange(len(dataset.validation))],
        )

    def __len__(self) -> int:
        return len(self.held)

    def prepared(self, recipes: Sequence[Recipe]) -> "Folds":
        return replace(self, pool=self.pool.with_shared_features(recipes))

    def run(self, task: FoldTask) -> list[Prediction | None]:
        """Each recipe's answers on the fold's held-out rows; None if it diverged."""
        with _ONE_TASK_AT_A_TIME:
            answers = self.pool.predict_together(task.recipes, self.fit[task.fold], self.held[task.fold])
        return [each and Prediction(each.labels, each.scores) for each in answers]

    def held_out(self, predictions: Sequence[Prediction]) -> HeldOut:
        """One recipe's prediction for each fold, joined."""
        held = np.concatenate(self.held)
        return HeldOut(
            rows=self.pool.samples.rows[held],
            truth=self.pool.labels[held],
            predicted=np.concatenate([each.labels for each in predictions]),
            scores=np.concatenate([each.scores for each in predictions]),
            groups=self.pool.groups[held],
            folds=np.repeat(np.arange(len(self)), list(map(len, self.held))),
        )

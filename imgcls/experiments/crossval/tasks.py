"""The work of a sweep, as tasks that give the same answer in this process or on a cluster's worker."""

import threading
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from imgcls.core.matrix import Matrix
from imgcls.core.samples import Samples
from imgcls.data.dataset import Dataset
from imgcls.features.base import Feature
from imgcls.features.table import feature_table, fit_features
from imgcls.models.base import TrainingSet
from imgcls.pipeline import Recipe, augmented
from imgcls.support.cache import content_key

Features = tuple[Feature, ...]

_ONE_TASK_AT_A_TIME = threading.Lock()  # each task uses all the cores, and shares what the last one made


@dataclass(frozen=True)
class FoldTask:
    """Recipes that differ only in a model's options, and share that model's work, on one fold."""

    fold: int
    recipes: tuple[Recipe, ...]

    @property
    def key(self) -> str:
        return content_key(str(self.fold), *(str(recipe.as_dict()) for recipe in self.recipes))


def plan_tasks(recipes: Sequence[Recipe], fold_count: int) -> list[FoldTask]:
    """In an order in which tasks that share features, or preprocessing too, follow one another."""
    tree: dict[Hashable, dict[Hashable, dict[Hashable, list[Recipe]]]] = {}
    for recipe in dict.fromkeys(recipes):
        groups = tree.setdefault(recipe.features, {}).setdefault(recipe.preprocessing, {})
        groups.setdefault((recipe.model.type, recipe.model.sharing_key()), []).append(recipe)
    return [
        FoldTask(fold, tuple(group))
        for preprocessings in tree.values()
        for fold in range(fold_count)
        for groups in preprocessings.values()
        for group in groups.values()
    ]


@dataclass(frozen=True)
class FoldData:
    """All that tasks need. The pool is the training rows, their augmented copies, then any holdout rows."""

    parts: Sequence[Samples]
    """The pool's images, kept only where features must be learned from each fold."""
    tables: dict[Features, Matrix]
    """The pool's features that no fold changes."""
    labels: NDArray[np.int64]
    groups: NDArray[np.int64]
    class_count: int
    folds: Sequence[tuple[NDArray[np.intp], NDArray[np.intp]]]
    """For each fold, the positions in the pool to fit on, and those to score."""
    _latest: dict[str, tuple[Hashable, Any]] = field(default_factory=dict)

    @classmethod
    def prepare(
        cls, dataset: Dataset, fold_of_row: NDArray[Any] | None, recipes: Sequence[Recipe]
    ) -> "FoldData":
        """`fold_of_row` covers the training rows; without it, the one fold scores the validation rows."""
        training = dataset.samples.select(dataset.train)
        parts = augmented(training, recipes[0].augment)
        copied = len(parts) * len(training)
        if fold_of_row is None:
            folds = [(np.arange(copied), copied + np.arange(len(dataset.validation)))]
            parts.append(dataset.samples.select(dataset.validation))
        else:
            folds = [
                (
                    np.flatnonzero(np.tile(fold_of_row != fold, len(parts))),
                    np.flatnonzero(fold_of_row == fold),
                )
                for fold in range(fold_of_row.max() + 1)
            ]
        units = dict.fromkeys(unit for recipe in recipes for unit in _units(recipe.features))
        tables = {
            unit: feature_table(unit, fit_features(unit, training, recipes[0].seed), parts, keep=True)
            for unit in units
            if not unit[0].learned
        }
        rows = np.concatenate([part.rows for part in parts])
        images = parts if len(tables) < len(units) else []
        return cls(images, tables, dataset.labels[rows], dataset.groups[rows], len(dataset.classes), folds)

    def packed(self) -> "FoldData":
        """A copy that holds the pool's rows alone, and points to no file, for sending to workers."""
        parts = list(self.parts)
        if parts:
            used = np.unique(np.concatenate([part.rows for part in parts]))
            store, ids = parts[0].store[used], parts[0].ids[used]
            parts = [Samples(store, ids, np.searchsorted(used, p.rows), mirrored=p.mirrored) for p in parts]
        tables = {unit: Matrix.of(np.asarray(table.raw())) for unit, table in self.tables.items()}
        return replace(self, parts=parts, tables=tables, _latest={})

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_latest": {}}

    def count_correct(self, task: FoldTask) -> list[int | None]:
        """For each recipe, how many of the fold's held-out rows it gets right; None if it diverged."""
        recipe, (fit, held) = task.recipes[0], self.folds[task.fold]

        def preprocessed() -> tuple[Matrix, Matrix]:
            table = self._shared("table", (recipe.features, task.fold), lambda: self._table(recipe, fit))
            state = recipe.preprocessing.fit(table.select(fit), recipe.seed)
            x, queries = (recipe.preprocessing.apply(state, table.select(rows)) for rows in (fit, held))
            return x, queries

        with _ONE_TASK_AT_A_TIME:
            x, queries = self._shared(
                "rows", (recipe.features, task.fold, recipe.preprocessing), preprocessed
            )
            training = TrainingSet(x, self.labels[fit], self.class_count, self.groups[fit])
            models = [each.model for each in task.recipes]
            answers = recipe.model.predict_together(models, training, queries, recipe.seed)
        return [None if each is None else int((each.labels == self.labels[held]).sum()) for each in answers]

    def _shared(self, slot: str, key: Hashable, make: Callable[[], Any]) -> Any:
        if slot not in self._latest or self._latest[slot][0] != key:
            self._latest.pop(slot, None)  # frees the old one before the new one is made
            self._latest[slot] = (key, make())
        return self._latest[slot][1]

    def _table(self, recipe: Recipe, fit: NDArray[np.intp]) -> Matrix:
        tables = []
        for unit in _units(recipe.features):
            if unit in self.tables:
                tables.append(self.tables[unit])
            else:
                originals = self.parts[0].select(fit[fit < len(self.parts[0])])
                tables.append(
                    feature_table(unit, fit_features(unit, originals, recipe.seed), self.parts, keep=False)
                )
        return tables[0] if len(tables) == 1 else Matrix.of(np.hstack([table.raw() for table in tables]))


def _units(features: Features) -> list[Features]:
    """The features as one table, or singly where some must be learned again for each fold."""
    return [(feature,) for feature in features] if any(f.learned for f in features) else [features]

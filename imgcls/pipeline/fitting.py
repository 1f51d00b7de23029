"""The one step that fits features, preprocessing and a model: for `train`, each fold, and the estimators."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from imgcls.core.matrix import Matrix
from imgcls.core.samples import Samples
from imgcls.data.dataset import Dataset
from imgcls.evaluation.familiarity import Familiarity
from imgcls.evaluation.metrics import balanced_weights
from imgcls.features.base import Feature, State
from imgcls.features.pixels import Pixels
from imgcls.features.table import feature_table, fit_features
from imgcls.models.base import Prediction, TrainingSet
from imgcls.pipeline import Pipeline
from imgcls.pipeline.recipe import Recipe
from imgcls.support.stopwatch import Stopwatch

Features = tuple[Feature, ...]
Positions = NDArray[np.intp]
Made = TypeVar("Made")


@dataclass(frozen=True)
class Inputs:
    """Features and preprocessing, fitted on some rows, and those and other rows as a model sees them."""

    feature_states: Sequence[State]
    preprocessing_state: State
    training: TrainingSet
    held: Matrix


@dataclass(frozen=True)
class Pool:
    """Labelled rows to fit on or to hold out, which are named by their positions here."""

    samples: Samples
    labels: NDArray[np.int64]
    """Positions in `classes`; −1 for a class that no training row has."""
    classes: Sequence[str]
    groups: NDArray[np.int64]
    trainable: int
    """The first so many rows may be fitted on. The rest are only ever held out."""
    weights: NDArray[np.float64] | None = None
    """How much each row counts, where the caller decides that and not `class_weight`."""
    tables: dict[Features, tuple[list[State], Matrix]] = field(default_factory=dict)
    """Features that no fit changes: of every row, and then of the mirror image of each trainable one."""
    _latest: dict[str, tuple[Hashable, Any]] = field(default_factory=dict)

    @classmethod
    def of(cls, dataset: Dataset, held: Positions | None = None) -> "Pool":
        """The training rows, and then the rows `held`."""
        rows = dataset.train if held is None else np.concatenate([dataset.train, held])
        present = np.unique(dataset.labels[dataset.train])
        numbers = np.full(len(dataset.classes), -1)
        numbers[present] = np.arange(len(present))
        return cls(
            dataset.samples.select(rows),
            numbers[dataset.labels[rows]],
            [dataset.classes[label] for label in present],
            dataset.groups[rows],
            len(dataset.train),
        )

    def fit(
        self, recipe: Recipe, stopwatch: Stopwatch | None = None, familiarity: bool = True
    ) -> tuple[Pipeline, Prediction | None]:
        """Learn from all the trainable rows. Returns the pipeline, and its answers on any other rows."""
        stopwatch = stopwatch or Stopwatch()
        fit, held = np.split(np.arange(len(self.labels)), [self.trainable])
        inputs = self.inputs(recipe, fit, held, stopwatch)
        training = inputs.training
        if len(held):
            training = replace(training, validation=(inputs.held, self.labels[held]))
        with stopwatch.stage("fit"):
            fitted = recipe.model.fit(training, recipe.seed)
        with stopwatch.stage("familiarity"):
            known = Familiarity.fit(training.x, training.labels, training.groups) if familiarity else None
        pipeline = Pipeline(
            recipe=replace(recipe, model=recipe.model.model_copy(update=fitted.settings)),
            classes=self.classes,
            shape=self.samples.shape,
            decoding=self.samples.decoding,
            feature_states=inputs.feature_states,
            preprocessing_state=inputs.preprocessing_state,
            fitted=fitted,
            training_ids=self.samples.ids[self.samples.rows[fit]],
            familiarity=known,
        )
        if not len(held):
            return pipeline, None
        with stopwatch.stage("validation"):
            return pipeline, pipeline.recipe.model.predict(fitted, inputs.held)

    def predict_together(
        self, recipes: Sequence[Recipe], fit: Positions, held: Positions
    ) -> list[Prediction | None]:
        """Each recipe's answers on `held` after learning from `fit`; None where it diverged.

        The recipes differ only in options of a model that shares its work between them.
        """
        recipe, models = recipes[0], [each.model for each in recipes]
        inputs = self.inputs(recipe, fit, held, Stopwatch())
        return recipe.model.predict_together(models, inputs.training, inputs.held, recipe.seed)

    def inputs(self, recipe: Recipe, fit: Positions, held: Positions, stopwatch: Stopwatch) -> Inputs:
        """Everything is learned from the rows `fit` alone. The last call's work is reused where it can be."""
        copies, key = (
            1 + recipe.mirrors_rows,
            (recipe.features, recipe.mirrors_rows, fit.tobytes(), held.tobytes()),
        )
        with stopwatch.stage("features"):
            states, x, queries = self._shared("features", key, lambda: self._features(recipe, fit, held))

        def preprocessed() -> tuple[State, Matrix, Matrix]:
            state = recipe.preprocessing.fit(x, recipe.seed)
            return state, recipe.preprocessing.apply(state, x), recipe.preprocessing.apply(state, queries)

        with stopwatch.stage("preprocessing"):
            state, rows, held_rows = self._shared("preprocessing", (key, recipe.preprocessing), preprocessed)
        weights = None if self.weights is None else self.weights[fit]
        if recipe.model.class_weight == "balanced":
            weights = balanced_weights(self.labels[fit])
        are_pixels = self.samples.are_images and recipe.features == (Pixels(),)
        training = TrainingSet(
            rows,
            np.tile(self.labels[fit], copies),
            len(self.classes),
            np.tile(self.groups[fit], copies),
            weights=None if weights is None else np.tile(weights / weights.mean(), copies),
            shape=self.samples.shape if are_pixels else None,
            flip=recipe.augment == "flip" and not recipe.mirrors_rows,
        )
        return Inputs(states, state, training, held_rows)

    def with_shared_features(self, recipes: Sequence[Recipe]) -> "Pool":
        """For many fits: compute now, and once, the features that none of them changes."""
        training, seed = self.samples.select(slice(self.trainable)), recipes[0].seed
        parts = [self.samples, *[training.mirror()] * any(recipe.mirrors_rows for recipe in recipes)]
        tables = {}
        for unit in dict.fromkeys(unit for recipe in recipes for unit in _units(recipe.features)):
            if not unit[0].learned:
                states = fit_features(unit, training, seed)
                tables[unit] = states, feature_table(unit, states, parts, keep="table")
        return replace(self, tables=tables, _latest={})

    def packed(self, recipes: Sequence[Recipe]) -> "Pool":
        """A copy that holds only what these recipes need, and points to no file, for sending to workers."""
        learned = any(feature.learned for recipe in recipes for feature in recipe.features)
        rows = self.samples.rows if learned else self.samples.rows[:0]
        samples = Samples(self.samples.store[rows], self.samples.ids[rows], np.arange(len(rows)))
        tables = {unit: (states, Matrix.of(np.asarray(x.raw()))) for unit, (states, x) in self.tables.items()}
        return replace(self, samples=samples, tables=tables, _latest={})

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_latest": {}}

    def _features(
        self, recipe: Recipe, fit: Positions, held: Positions
    ) -> tuple[list[State], Matrix, Matrix]:
        """The features' states, the rows to fit on (and their mirror images), and the held rows."""
        states, tables = [], []
        for unit in _units(recipe.features) if self.tables else [recipe.features]:
            if unit in self.tables:
                own, table = self.tables[unit]
                table = table.select(
                    np.concatenate([fit, *[fit + len(self.labels)] * recipe.mirrors_rows, held])
                )
            else:
                training = self.samples.select(fit)
                own = fit_features(unit, training, recipe.seed)
                parts = [training, *[training.mirror()] * recipe.mirrors_rows, self.samples.select(held)]
                table = feature_table(unit, own, parts, keep="table")
            states += own
            tables.append(table)
        table = tables[0] if len(tables) == 1 else Matrix.of(np.hstack([each.raw() for each in tables]))
        end = len(table) - len(held)
        return states, table.select(slice(end)), table.select(slice(end, None))

    def _shared(self, slot: str, key: Hashable, make: Callable[[], Made]) -> Made:
        if slot not in self._latest or self._latest[slot][0] != key:
            # Free the old one, and all that was made from it, before making the new one.
            for stale in {slot, "preprocessing"}:
                self._latest.pop(stale, None)
            self._latest[slot] = (key, make())
        return cast(Made, self._latest[slot][1])


def _units(features: Features) -> list[Features]:
    """The features as one table, or singly where some must be learned again for each fit."""
    return [(feature,) for feature in features] if any(f.learned for f in features) else [features]

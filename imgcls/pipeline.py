"""Features, preprocessing and a model: fitted, saved and loaded as one."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from imgcls.core.matrix import Matrix
from imgcls.core.samples import Samples
from imgcls.data.dataset import Dataset
from imgcls.features.base import Feature, State
from imgcls.features.catalogue import FEATURES
from imgcls.features.table import feature_table, fit_features, row_layout
from imgcls.models.base import Fitted, Model, Prediction, TrainingSet
from imgcls.models.catalogue import MODELS
from imgcls.preprocessing import Preprocessing
from imgcls.rundir import Run, reading
from imgcls.support.stopwatch import Stopwatch
from imgcls.support.tables import Table
from imgcls.support.threads import spans

Augment = Literal["none", "flip"]

_PREDICTION_BYTES = 2**28  # of features, held at one time


def augmented(samples: Samples, augment: Augment) -> list[Samples]:
    """The training samples, then each altered copy of them."""
    return [samples, samples.mirror()] if augment == "flip" else [samples]


@dataclass(frozen=True)
class Recipe:
    """All the settings that decide what a pipeline learns."""

    augment: Augment
    features: tuple[Feature, ...]
    preprocessing: Preprocessing
    model: Model
    seed: int

    def as_dict(self) -> dict[str, Any]:
        return {
            "augment": self.augment,
            "features": [feature.model_dump(mode="json") for feature in self.features],
            "preprocessing": self.preprocessing.model_dump(mode="json"),
            "model": self.model.model_dump(mode="json"),
            "seed": self.seed,
        }

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> "Recipe":
        return cls(
            saved["augment"],
            tuple(FEATURES[feature["type"]].model_validate(feature) for feature in saved["features"]),
            Preprocessing.model_validate(saved["preprocessing"]),
            MODELS[saved["model"]["type"]].model_validate(saved["model"]),
            saved["seed"],
        )

    def check(self, shape: tuple[int, ...], training_rows: int) -> None:
        """Raise `SettingError`, before any work, if these settings cannot suit such data."""
        self.model.check_rows(training_rows * (2 if self.augment == "flip" else 1))
        for feature in self.features:
            if not (feature.learned or feature.caches_itself):  # the others' width depends on their state
                feature.width({}, shape)

    def fit(self, dataset: Dataset, stopwatch: Stopwatch) -> "Pipeline":
        """Learn from the data set's training rows, and from no others."""
        rows = dataset.train
        samples = dataset.samples.select(rows)
        parts = augmented(samples, self.augment)
        with stopwatch.stage("features"):
            states = fit_features(self.features, samples, self.seed)
            x = feature_table(self.features, states, parts, keep=True)
        with stopwatch.stage("preprocessing"):
            preprocessing = self.preprocessing.fit(x, self.seed)
            x = self.preprocessing.apply(preprocessing, x)
        present, labels = np.unique(dataset.labels[rows], return_inverse=True)
        training = TrainingSet(
            x, np.tile(labels, len(parts)), len(present), np.tile(dataset.groups[rows], len(parts))
        )
        with stopwatch.stage("fit"):
            fitted = self.model.fit(training, self.seed)
        return Pipeline(
            recipe=self,
            classes=[dataset.classes[label] for label in present],
            shape=samples.shape,
            feature_states=states,
            preprocessing_state=preprocessing,
            fitted=fitted,
            training_ids=samples.ids[rows],
            training_names=[dataset.name_of(row) for row in rows.tolist()] if self.model.keeps_rows else [],
        )


@dataclass(frozen=True)
class Pipeline:
    recipe: Recipe
    classes: Sequence[str]
    """The classes that had training rows. Labels are positions in this list."""
    shape: tuple[int, ...]
    """The shape that samples must be decoded to."""
    feature_states: Sequence[State]
    preprocessing_state: State
    fitted: Fitted
    training_ids: NDArray[np.uint64]
    """Content hashes of the training rows, by which an evaluation knows repeats."""
    training_names: Sequence[str]
    """Their names, for a model whose answers point to training rows."""

    def transform(self, samples: Samples) -> Matrix:
        """The samples as the model sees them."""
        table = feature_table(self.recipe.features, self.feature_states, [samples], keep=False)
        return self.recipe.preprocessing.apply(self.preprocessing_state, table)

    def predict(self, samples: Samples) -> Prediction:
        width, dtype = row_layout(self.recipe.features, self.feature_states, self.shape)
        parts = [
            vars(self.recipe.model.predict(self.fitted, self.transform(samples.select(span))))
            for span in spans(len(samples), _PREDICTION_BYTES // (width * max(2, dtype.itemsize)))
        ]
        filled = [name for name, column in parts[0].items() if column is not None]
        return Prediction(**{name: np.concatenate([part[name] for part in parts]) for name in filled})

    def neighbour(self, position: int) -> dict[str, Any]:
        """The training image behind one of `Prediction.neighbours`."""
        copy, row = divmod(position, len(self.training_ids))
        label = np.asarray(self.fitted.arrays["labels"])[position]
        return {"path": self.training_names[row], "label": self.classes[label], "mirrored": copy > 0}

    def save(self, run: Run) -> None:
        stages = {f"feature{number}": state for number, state in enumerate(self.feature_states)}
        arrays = {
            f"{stage}.{name}": array
            for stage, state in {
                **stages,
                "preprocessing": self.preprocessing_state,
                "model": self.fitted.arrays,
                "training": {"ids": self.training_ids},
            }.items()
            for name, array in state.items()
        }
        history: dict[str, list[float | None]] = {
            name: [value if np.isfinite(value) else None for value in np.asarray(column).tolist()]
            for name, column in (self.fitted.history or {}).items()
        }
        description = {
            "recipe": self.recipe.as_dict(),
            "classes": self.classes,
            "shape": self.shape,
            "history": history,
            "training_names": self.training_names,
        }
        run.save_model(description, arrays)
        if history:
            run.save_table("history", Table(list(history), list(zip(*history.values(), strict=True))))

    @classmethod
    def load(cls, run: Run, checked: bool = True) -> "Pipeline":
        description, arrays = run.load_model(checked)

        def stage(name: str) -> dict[str, NDArray[Any]]:
            return {key.partition(".")[2]: a for key, a in arrays.items() if key.startswith(f"{name}.")}

        with reading(run.path):
            recipe = Recipe.from_dict(description["recipe"])
            history = {
                name: np.array(column, float).tolist() for name, column in description["history"].items()
            }
            return cls(
                recipe=recipe,
                classes=description["classes"],
                shape=tuple(description["shape"]),
                feature_states=[stage(f"feature{number}") for number in range(len(recipe.features))],
                preprocessing_state=stage("preprocessing"),
                fitted=Fitted(stage("model"), history or None),
                training_ids=arrays["training.ids"],
                training_names=description["training_names"],
            )

"""All the settings that decide what a pipeline learns."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from imgcls.evaluation.metrics import is_imbalanced
from imgcls.features.base import Feature
from imgcls.features.catalogue import FEATURES
from imgcls.models.base import Model
from imgcls.models.catalogue import MODELS
from imgcls.preprocessing import Preprocessing

Augment = Literal["none", "flip"]


@dataclass(frozen=True)
class Recipe:
    augment: Augment
    features: tuple[Feature, ...]
    preprocessing: Preprocessing
    model: Model
    seed: int

    @property
    def mirrors_rows(self) -> bool:
        """Whether the model is given a mirrored copy of each training row."""
        return self.augment == "flip" and not self.model.augments_itself

    @property
    def description(self) -> str:
        """Such as `k-NN` or `softmax with hog + hue_histogram`."""
        features = " + ".join(feature.type for feature in self.features)
        return self.model.title if features == "pixels" else f"{self.model.title} with {features}"

    @property
    def key(self) -> str:
        """Equal for recipes that differ only in options that have no effect."""
        return str(self.as_dict() | {"model": self.model.used_settings()})

    def resolved(self, shape: tuple[int, ...], labels: NDArray[np.int64]) -> "Recipe":
        """With the defaults that depend on the samples' shape or the training labels spelt out."""
        model = self.model.resolved()
        if model.class_weight == "auto":
            model = model.model_copy(update={"class_weight": "balanced" if is_imbalanced(labels) else "none"})
        return replace(
            self, features=tuple(feature.resolved(shape) for feature in self.features), model=model
        )

    def check(self, shape: tuple[int, ...], training_rows: int) -> None:
        """Raise `SettingError`, before any work, if these settings cannot suit such data."""
        self.model.check_rows(training_rows * (1 + self.mirrors_rows))
        self.model.check_inputs([feature.type for feature in self.features], self.preprocessing, shape)
        for feature in self.features:
            if not (feature.learned or feature.caches_itself):  # the others' width depends on their state
                feature.width({}, shape)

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

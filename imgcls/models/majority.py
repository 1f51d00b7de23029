"""The score that any model must beat."""

from collections.abc import Sequence
from typing import Any, ClassVar, Literal

import numpy as np

from imgcls.core.matrix import Matrix
from imgcls.models.base import Fitted, Model, Prediction, ScoreKind, TrainingSet


class Majority(Model):
    """Always answers with the commonest training class, whatever the class weights."""

    type: Literal["majority"] = "majority"

    title: ClassVar[str] = "majority class"

    def fit(self, training: TrainingSet, seed: int) -> Fitted:
        counts = np.bincount(training.labels, minlength=training.class_count)
        return Fitted({"shares": counts / counts.sum()})

    def predict(self, fitted: Fitted, x: Matrix) -> Prediction:
        scores = np.tile(np.asarray(fitted.arrays["shares"]), (len(x), 1))
        return Prediction(scores.argmax(axis=1), scores)

    def score_kind(self) -> ScoreKind:
        return "probabilities"

    def default_preprocessing(self, features: Sequence[str]) -> dict[str, Any]:
        return {"subtract_mean": False}

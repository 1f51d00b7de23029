"""Least squares on the labels."""

from collections.abc import Hashable, Sequence
from typing import Literal, Self

import numpy as np

from imgcls.errors import DivergedError
from imgcls.models.base import Fitted, TrainingSet
from imgcls.models.normal_equations import solve_ridge
from imgcls.models.spread import Spread
from imgcls.models.trained import TrainedModel


class Ridge(TrainedModel):
    """Least squares against +1 for the true class and −1 for the others: the quick head for wide features."""

    type: Literal["ridge"] = "ridge"

    def sharing_key(self) -> Hashable:
        return self.type

    @classmethod
    def fit_together(
        cls, candidates: Sequence[Self], training: TrainingSet, seed: int
    ) -> list[Fitted | DivergedError]:
        spread = Spread.of(training.x)
        x, offset = spread.centre(training.x)
        regs = [candidate.strength(0.5 * spread.total / len(x)) for candidate in candidates]
        targets = np.where(training.labels[:, None] == np.arange(training.class_count), 1.0, -1.0)
        dtype = (
            np.float32
            if min(regs) > 1e-6 * (spread.total + np.sum((spread.mean - offset[: len(spread.mean)]) ** 2))
            else np.float64
        )
        return [
            Fitted({"weights": weights, "bias": bias - offset @ weights})
            for weights, bias in solve_ridge(x, targets, regs, dtype)
        ]

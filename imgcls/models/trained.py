"""What the models with weights have in common: a penalty, class scores, and grids fitted as one."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from imgcls.core.errors import DivergedError
from imgcls.core.matrix import Matrix
from imgcls.models.base import Filters, Fitted, Model, Prediction, TrainingSet
from imgcls.models.layers import Layer, class_scores
from imgcls.models.solvers.losses import probabilities
from imgcls.support.threads import single_threaded_blas


class TrainedModel(Model):
    """Minimises a mean loss plus a penalty on the weights."""

    reg: float | None = Field(None, ge=0)
    """Strength of the penalty on the weights; by default it is chosen from the training rows."""
    reg_factor: float = Field(1.0, gt=0)
    """Multiplies the default `reg`, so that one grid suits features of any scale."""

    @classmethod
    @abstractmethod
    def fit_together(
        cls, candidates: Sequence[Self], training: TrainingSet, seed: int
    ) -> list[Fitted | DivergedError]:
        """Fit candidates that have one `sharing_key`, on rows in which every class occurs."""

    def layers(self, fitted: Fitted) -> list[Layer]:
        """From the preprocessed features to the class scores, before any softmax."""
        return [Layer(np.asarray(fitted.arrays["weights"]), np.asarray(fitted.arrays["bias"]))]

    def filters(self, fitted: Fitted) -> Filters:
        return Filters(self.layers(fitted)[0].weights, per_class=True)

    def unused_options(self) -> set[str]:
        return set() if self.reg is None else {"reg_factor"}

    def strength(self, automatic: Callable[[], float]) -> float:
        """The `reg` to use, given a way to find the one that suits the data."""
        return float(automatic() * self.reg_factor) if self.reg is None else self.reg

    def fit(self, training: TrainingSet, seed: int) -> Fitted:
        (outcome,) = self._outcomes([self], training, seed)
        if isinstance(outcome, DivergedError):
            raise outcome
        return outcome

    def predict(self, fitted: Fitted, x: Matrix) -> Prediction:
        (scores,) = class_scores([self.layers(fitted)], x)
        return self._prediction(fitted, scores)

    def _prediction(self, fitted: Fitted, scores: NDArray[np.float32]) -> Prediction:
        seen = np.asarray(fitted.arrays["seen"])
        possible = np.where(seen, scores, -np.inf)
        labels = np.asarray(possible.argmax(axis=1), np.int64)
        if self.score_kind() == "probabilities":
            return Prediction(labels, probabilities(possible))
        lowest = scores.min(axis=1, keepdims=True)
        return Prediction(labels, np.where(seen, scores, lowest - np.abs(lowest) - 1))

    def default_preprocessing(self, features: Sequence[str]) -> dict[str, Any]:
        return {"subtract_mean": True, "scale": "range" if set(features) == {"pixels"} else "standard"}

    def default_grid(self) -> dict[str, list[Any]]:
        factors = [0.1, 0.3, 1.0, 3.0, 10.0]
        if self.reg:
            return {"reg": [float(f"{self.reg * factor:.3g}") for factor in factors]}
        return {"reg_factor": factors} if self.reg is None else {"reg": [0.0]}

    @classmethod
    def predict_together(
        cls, candidates: Sequence[Self], training: TrainingSet, x: Matrix, seed: int
    ) -> list[Prediction | None]:
        outcomes = list(zip(candidates, cls._outcomes(candidates, training, seed), strict=True))
        scores = iter(class_scores([c.layers(each) for c, each in outcomes if isinstance(each, Fitted)], x))
        return [
            c._prediction(each, next(scores)) if isinstance(each, Fitted) else None for c, each in outcomes
        ]

    @classmethod
    def _outcomes(
        cls, candidates: Sequence[Self], training: TrainingSet, seed: int
    ) -> Iterator[Fitted | DivergedError]:
        """Fit on the classes that have rows, and give the others weights of zero."""
        seen = np.bincount(training.labels, minlength=training.class_count) > 0
        renumbered = np.where(seen, np.cumsum(seen) - 1, -1)
        compact = replace(training, labels=renumbered[training.labels], class_count=int(seen.sum()))
        if training.validation:
            rows, labels = training.validation
            compact = replace(compact, validation=(rows, np.where(labels < 0, -1, renumbered[labels])))
        # Work is cut into fixed pieces for our own threads, so their number cannot change a result.
        with single_threaded_blas(), np.errstate(over="ignore", invalid="ignore"):
            outcomes = cls.fit_together(candidates, compact, seed)
        for outcome in outcomes:
            if isinstance(outcome, Fitted):
                arrays = {name: np.asarray(array) for name, array in outcome.arrays.items()} | {"seen": seen}
                for name in ("weights", "bias"):
                    full = np.zeros((*arrays[name].shape[:-1], len(seen)), np.float32)
                    full[..., seen] = arrays[name]
                    arrays[name] = full
                outcome = replace(outcome, arrays=arrays)
            yield outcome

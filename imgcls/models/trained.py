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
from imgcls.models.base import Arrays, Fitted, Model, Prediction, TrainingSet
from imgcls.models.solvers.losses import probabilities
from imgcls.support.threads import map_threads, single_threaded_blas, spans

_BLOCK_VALUES = 2**19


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

    def gives_probabilities(self) -> bool:
        return False

    def strength(self, automatic: Callable[[], float]) -> float:
        """The `reg` to use, given a way to find the one that suits the data."""
        return automatic() * self.reg_factor if self.reg is None else self.reg

    def fit(self, training: TrainingSet, seed: int) -> Fitted:
        (outcome,) = self._outcomes([self], training, seed)
        if isinstance(outcome, DivergedError):
            raise outcome
        return outcome

    def predict(self, fitted: Fitted, x: Matrix) -> Prediction:
        arrays = _plain(fitted)
        (scores,) = class_scores([arrays], x)
        return self._prediction(scores, arrays)

    def _prediction(self, scores: NDArray[np.float32], arrays: Arrays) -> Prediction:
        labels = _best_seen(scores, arrays["seen"])
        if self.gives_probabilities():
            return Prediction(labels, probabilities(np.where(arrays["seen"], scores, -np.inf)))
        lowest = scores.min(axis=1, keepdims=True)
        return Prediction(labels, np.where(arrays["seen"], scores, lowest - np.abs(lowest) - 1))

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
        outcomes = list(cls._outcomes(candidates, training, seed))
        models = [_plain(outcome) for outcome in outcomes if isinstance(outcome, Fitted)]
        scored = zip(class_scores(models, x), models, strict=True)
        return [
            candidate._prediction(*next(scored)) if isinstance(outcome, Fitted) else None
            for candidate, outcome in zip(candidates, outcomes, strict=True)
        ]

    @classmethod
    def _outcomes(
        cls, candidates: Sequence[Self], training: TrainingSet, seed: int
    ) -> Iterator[Fitted | DivergedError]:
        """Fit on the classes that have rows, and give the others weights of zero."""
        seen = np.bincount(training.labels, minlength=training.class_count) > 0
        compact = replace(
            training, labels=(np.cumsum(seen) - 1)[training.labels], class_count=int(seen.sum())
        )
        # Work is cut into fixed pieces for our own threads, so their number cannot change a result.
        with single_threaded_blas(), np.errstate(over="ignore", invalid="ignore"):
            outcomes = cls.fit_together(candidates, compact, seed)
        for outcome in outcomes:
            if isinstance(outcome, Fitted):
                arrays = {**_plain(outcome), "seen": seen}
                for name in ("weights", "bias"):
                    full = np.zeros((*arrays[name].shape[:-1], len(seen)), np.float32)
                    full[..., seen] = arrays[name]
                    arrays[name] = full
                outcome = replace(outcome, arrays=arrays)
            yield outcome


def class_scores(models: Sequence[Arrays], x: Matrix) -> list[NDArray[np.float32]]:
    """Each model's rows × classes scores, preprocessing every block of rows once for all of them."""
    scores = [np.empty((len(x), len(arrays["bias"])), np.float32) for arrays in models]

    def score(span: slice) -> None:
        block = x.select(span).dense()
        for arrays, out in zip(models, scores, strict=True):
            inputs = block
            if "hidden_weights" in arrays:
                inputs = np.maximum(block @ arrays["hidden_weights"] + arrays["hidden_bias"], 0)
            out[span] = inputs @ arrays["weights"] + arrays["bias"]

    with single_threaded_blas():
        map_threads(score, spans(len(x), min(1024, max(32, _BLOCK_VALUES // x.width))))
    return scores


def _best_seen(scores: NDArray[np.float32], seen: NDArray[np.bool_]) -> NDArray[np.int64]:
    return np.asarray(np.where(seen, scores, -np.inf).argmax(axis=1), np.int64)


def _plain(fitted: Fitted) -> dict[str, NDArray[Any]]:
    return {name: np.asarray(array) for name, array in fitted.arrays.items()}

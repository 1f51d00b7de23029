"""The options of minibatch training, which the linear models and the net share."""

import math
from abc import abstractmethod
from dataclasses import replace
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from imgcls.core.errors import DivergedError
from imgcls.models.base import Fitted, ScoreKind, TrainingSet
from imgcls.models.trained import TrainedModel

Method = Literal["sgd", "momentum", "adam"]

_USUAL_EPOCHS, _LEAST_STEPS = 20, 1000
_TRIAL_STEPS = 500
_LOWEST_EXPONENT = -30  # of the learning rates that are tried after a divergence
_TRIAL_PATIENCE = 3  # a rate far too high can leave a dead net, whose loss beats the next rate's


class DescentModel(TrainedModel):
    penalty: Literal["l2", "l1"] = "l2"
    """`l2` adds reg·ΣW² to the loss; `l1` adds reg·Σ|W|, and sets many weights to exactly zero."""
    learning_rate: float | None = Field(None, gt=0)
    """The step size of minibatch training; by default it follows the spread of the features."""
    precondition: bool | None = None
    """Take steps as if the features were centred and evened out; the default without a `learning_rate`."""
    batch_size: int = Field(200, ge=1)
    """Rows in a minibatch, or all the rows if there are fewer."""
    epochs: int | None = Field(None, ge=1, le=1_000_000)
    """Passes over the rows in minibatch training; by default 20, or as many as make 1,000 steps."""
    steps: int | None = Field(None, ge=1, le=1_000_000_000)
    """Minibatches to train on, instead of a number of `epochs`."""
    sampling: Literal["shuffle", "replacement"] = "shuffle"
    """`shuffle` takes every row once an epoch; `replacement` draws each batch afresh, as the course does."""
    momentum: float = Field(0.9, ge=0, lt=1)
    """The share of the past gradients that `momentum` and `adam` keep at each step."""
    schedule: Literal["auto", "constant", "cosine"] = "auto"
    """`cosine` lowers the rate to zero by the last step; so does `auto`, but for `sgd` with a given rate."""
    rate_decay: float = Field(1.0, gt=0, le=1)
    """Multiplies the learning rate after every epoch."""
    weight_decay: float = Field(0.0, ge=0)
    """Shrinks the weights by this times the learning rate at each step, apart from the loss (as in AdamW)."""
    early_stopping: bool = False
    """Hold out a slice of the training rows, stop when its accuracy stalls, and keep the best epoch."""
    patience: int = Field(5, ge=1)
    """Epochs without a better accuracy before early stopping."""
    stopping_fraction: float = Field(0.1, gt=0, le=0.5)
    """The share of the training rows that early stopping holds out."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.epochs and self.steps:
            raise ValueError("has both epochs and steps. Keep one, and remove the other or set it to null")
        if self.precondition is False and self.learning_rate is None:
            raise ValueError("needs a learning_rate where precondition is false. Add one")
        return self

    @abstractmethod
    def method(self) -> Method:
        """The minibatch optimiser."""

    @abstractmethod
    def hinge_margin(self) -> float:
        """The margin of the hinge loss, or 0 for softmax."""

    def score_kind(self) -> ScoreKind:
        return "margins" if self.hinge_margin() else "probabilities"

    def preconditions(self) -> bool:
        return self.learning_rate is None if self.precondition is None else self.precondition

    def anneals(self) -> bool:
        """Whether the schedule is `cosine`."""
        plain = self.method() == "sgd" and self.learning_rate is not None
        return not plain if self.schedule == "auto" else self.schedule == "cosine"

    def resolved(self) -> Self:
        schedule = "cosine" if self.anneals() else "constant"
        return self.model_copy(
            update={"solver": self.method(), "schedule": schedule, "precondition": self.preconditions()}
        )

    def unused_options(self) -> set[str]:
        unused = super().unused_options()
        if self.method() == "sgd":
            unused.add("momentum")
        return unused if self.early_stopping else unused | {"patience", "stopping_fraction"}

    def duration(self, rows: int) -> dict[str, int]:
        """Either `steps` or `epochs`, for training on so many rows."""
        if self.steps:
            return {"steps": self.steps}
        if self.epochs or _USUAL_EPOCHS * rows >= _LEAST_STEPS * self.batch_size:
            return {"epochs": self.epochs or _USUAL_EPOCHS}
        return {"steps": _LEAST_STEPS}

    def step_count(self, rows: int) -> int:
        duration = self.duration(rows)
        return duration.get("steps") or math.ceil(duration["epochs"] * (rows / min(self.batch_size, rows)))

    def rate_factors(self, steps: NDArray[np.intp], rows: int) -> NDArray[np.float64]:
        """The factor on the learning rate at each of these steps."""
        decayed = self.rate_decay ** (steps * min(self.batch_size, rows) // rows).astype(np.float64)
        if not self.anneals():
            return decayed
        return np.asarray(decayed * (1 + np.cos(np.pi * steps / self.step_count(rows))) / 2)

    def fit(self, training: TrainingSet, seed: int) -> Fitted:
        try:
            return super().fit(training, seed)
        except DivergedError as failure:
            rate = self._sound_rate(replace(training, validation=None), seed)
            if rate is None:
                advice = "No learning rate helps. Lower model.init_scale, model.reg or model.weight_decay."
            elif self.learning_rate is None:
                advice = f"Set model.learning_rate to {rate:g} and model.precondition to true."
            else:
                advice = f"Lower model.learning_rate to {rate:g}, which did best in short trials."
            raise DivergedError(f"{failure} {advice}", failure.history) from None

    def _sound_rate(self, training: TrainingSet, seed: int) -> float | None:
        """Try lower and lower powers of ten, until one has lowered the loss and the next few do worse."""
        steps = min(self.step_count(len(training.x)), _TRIAL_STEPS)
        brief: dict[str, Any] = {
            "steps": steps,
            "epochs": None,
            "early_stopping": False,
            "schedule": "constant",
        }
        best_rate, least, last_to_try = None, math.inf, _LOWEST_EXPONENT
        for exponent in range(math.floor(math.log10((self.learning_rate or 10) / 3)), _LOWEST_EXPONENT, -1):
            rate = float(f"1e{exponent}")
            trial = self.resolved().model_copy(update=brief | {"learning_rate": rate})
            (outcome,) = self._outcomes([trial], training, seed)
            if isinstance(outcome, Fitted) and outcome.history and outcome.history["loss"][-1] < least:
                best_rate, least = rate, outcome.history["loss"][-1]
                if least < outcome.history["loss"][0]:
                    last_to_try = exponent - _TRIAL_PATIENCE
            if exponent <= last_to_try:
                break
        return best_rate

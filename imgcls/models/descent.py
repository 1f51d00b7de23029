"""The options of minibatch training, which the linear models and the net share."""

import math
from abc import abstractmethod
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from imgcls.models.base import ScoreKind
from imgcls.models.trained import TrainedModel

Method = Literal["sgd", "momentum", "adam"]


class DescentModel(TrainedModel):
    penalty: Literal["l2", "l1"] = "l2"
    """`l2` adds reg·ΣW² to the loss; `l1` adds reg·Σ|W|, and sets many weights to exactly zero."""
    learning_rate: float | None = Field(None, gt=0)
    """The step size of minibatch training; by default it follows the spread of the features."""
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
    init_scale: float | None = Field(None, ge=0)
    """Standard deviation of the first weights; by default 0, or for a net what suits its inputs."""
    early_stopping: bool = False
    """Hold out a slice of the training rows, stop when its accuracy stalls, and keep the best epoch."""
    patience: int = Field(5, ge=1)
    """Epochs without a better accuracy before early stopping."""
    stopping_fraction: float = Field(0.1, gt=0, le=0.5)
    """The share of the training rows that early stopping holds out."""

    @model_validator(mode="after")
    def _one_length(self) -> Self:
        if self.epochs and self.steps:
            raise ValueError("has both epochs and steps. Keep one, and remove the other or set it to null")
        return self

    @abstractmethod
    def method(self) -> Method:
        """The minibatch optimiser."""

    @abstractmethod
    def hinge_margin(self) -> float:
        """The margin of the hinge loss, or 0 for softmax."""

    def score_kind(self) -> ScoreKind:
        return "margins" if self.hinge_margin() else "probabilities"

    def step_count(self, rows: int) -> int:
        per_epoch = rows / min(self.batch_size, rows)
        return self.steps or (
            math.ceil(self.epochs * per_epoch) if self.epochs else max(1000, math.ceil(20 * per_epoch))
        )

    def rate_factors(self, steps: NDArray[np.intp], rows: int) -> NDArray[np.float64]:
        """The factor on the learning rate at each of these steps."""
        decayed = self.rate_decay ** (steps * min(self.batch_size, rows) // rows).astype(np.float64)
        plain = self.method() == "sgd" and self.learning_rate is not None
        if self.schedule == "constant" or (self.schedule == "auto" and plain):
            return decayed
        return np.asarray(decayed * (1 + np.cos(np.pi * steps / self.step_count(rows))) / 2)

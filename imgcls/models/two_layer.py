"""A net with one hidden layer."""

import math
from collections.abc import Sequence
from typing import Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, NonNegativeFloat

from imgcls.core.errors import DivergedError
from imgcls.models.base import Filters, Fitted, TrainingSet
from imgcls.models.defaults.rates import net_rate
from imgcls.models.defaults.spread import Spread
from imgcls.models.descent import DescentModel, Method
from imgcls.models.layers import Layer
from imgcls.models.solvers import minibatch
from imgcls.models.solvers.conditioning import Conditioning
from imgcls.models.solvers.minibatch_run import Plan


class TwoLayer(DescentModel):
    """Affine, ReLU, affine, trained on minibatches."""

    type: Literal["two_layer"] = "two_layer"
    hidden: int = Field(500, ge=1)
    """Neurons in the hidden layer."""
    loss: Literal["softmax", "svm"] = "softmax"
    """Cross-entropy, which gives class probabilities, or the multiclass hinge."""
    delta: float = Field(1.0, gt=0)
    """The margin of the `svm` loss."""
    dropout: float = Field(0.2, ge=0, lt=1)
    """The share of the hidden neurons that are silenced for each training row."""
    init_scale: NonNegativeFloat | Literal["fan_in"] | None = None
    """Standard deviation of the first weights; the default, `fan_in`, suits each layer's inputs."""
    penalty_units: Literal["auto", "features", "preconditioned"] = "auto"
    """Penalise weights on the features as given, or on evened-out ones, as `auto` does without `reg`."""
    solver: Literal["auto", "sgd", "momentum", "adam"] = "auto"
    """The optimiser; `auto` is `adam`."""

    title: ClassVar[str] = "two-layer net"

    def layers(self, fitted: Fitted) -> list[Layer]:
        hidden = Layer(np.asarray(fitted.arrays["hidden_weights"]), np.asarray(fitted.arrays["hidden_bias"]))
        return [hidden, *super().layers(fitted)]

    def filters(self, fitted: Fitted) -> Filters:
        hidden, output = self.layers(fitted)
        influence = np.linalg.norm(hidden.weights, axis=0) * np.linalg.norm(output.weights, axis=1)
        return Filters(hidden.weights[:, np.argsort(-influence, kind="stable")], per_class=False)

    def method(self) -> Method:
        return "adam" if self.solver == "auto" else self.solver

    def hinge_margin(self) -> float:
        return self.delta if self.loss == "svm" else 0.0

    def resolved(self) -> Self:
        units = "preconditioned" if self.reg is None else "features"
        update = {
            "penalty_units": units if self.penalty_units == "auto" else self.penalty_units,
            "init_scale": "fan_in" if self.init_scale is None else self.init_scale,
        }
        return super().resolved().model_copy(update=update)

    def unused_options(self) -> set[str]:
        return super().unused_options() | (set() if self.loss == "svm" else {"delta"})

    def default_preprocessing(self, features: Sequence[str]) -> dict[str, Any]:
        defaults = super().default_preprocessing(features)
        if set(features) == {"pixels"}:
            # Not whitened: training evens out the variances part of the way, which does better.
            defaults["pca"] = {"components": 256, "whiten": False}
        return defaults

    @classmethod
    def fit_together(
        cls, candidates: Sequence[Self], training: TrainingSet, seed: int
    ) -> list[Fitted | DivergedError]:
        natural = Conditioning.automatic(training.x, Spread.of(training.x))
        return [
            minibatch.train(net.resolved()._plan(training, natural), training, seed)[0] for net in candidates
        ]

    def _plan(self, training: TrainingSet, natural: Conditioning) -> Plan:
        x = training.x
        inputs = natural if self.precondition else Conditioning.none(x)
        to_natural = inputs.gains / natural.gains  # turns the weights being trained into those on `natural`
        init_scales = (1 / math.sqrt(x.width) / to_natural, 1 / math.sqrt(self.hidden))
        if isinstance(self.init_scale, float | int):
            init_scales = (self.init_scale / inputs.gains, self.init_scale)
        steepness = training.class_count / 2 if self.loss == "svm" else 1
        automatic_reg = (
            steepness * 15 / (len(x) / training.weight_inflation + 300) / (1 if self.penalty == "l2" else 20)
        )
        return Plan(
            heads=[self],
            inputs=inputs,
            rates=[self.learning_rate or net_rate(self, natural, training, steepness, self.hidden)],
            strengths=[self.strength(lambda: automatic_reg)],
            penalty_units=to_natural if self.penalty_units == "preconditioned" else inputs.gains,
            init_scales=init_scales,
            hidden=self.hidden,
            dropout=self.dropout,
        )

"""Scores Wx + b, with the multiclass hinge loss or with softmax."""

import math
from abc import abstractmethod
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import ClassVar, Literal, Self

import numpy as np
from pydantic import Field

from imgcls.core.errors import DivergedError
from imgcls.models.base import Fitted, TrainingSet
from imgcls.models.defaults.penalty import ridge_reg
from imgcls.models.defaults.rates import linear_rate
from imgcls.models.defaults.spread import Spread
from imgcls.models.descent import DescentModel, Method
from imgcls.models.solvers import minibatch
from imgcls.models.solvers.conditioning import Conditioning
from imgcls.models.solvers.full_batch import FullBatch
from imgcls.models.solvers.losses import CrossEntropy, Hinge
from imgcls.models.solvers.minibatch_run import Plan
from imgcls.models.trained import TrainedModel
from imgcls.support.progress import say

_MINIBATCH_OPTIONS = DescentModel.model_fields.keys() - {*TrainedModel.model_fields, "penalty"} | {
    "init_scale"
}
_LBFGS_OPTIONS = {"tolerance", "max_steps"}
_HEAD_OPTIONS = {"reg", "reg_factor", "delta", "learning_rate"}  # may differ between heads trained together


class Linear(DescentModel):
    init_scale: float | None = Field(None, ge=0)
    """Standard deviation of the first weights in minibatch training; by default 0."""
    solver: Literal["auto", "lbfgs", "sgd", "momentum", "adam"] = "auto"
    """`auto` is `lbfgs`, which needs no learning rate, unless an option of minibatch training is set."""
    tolerance: float | None = Field(None, gt=0, lt=1)
    """`lbfgs` stops within this share of the least objective; by default 1e-3 (SVM) or 2e-6 (softmax)."""
    max_steps: int = Field(1000, ge=1)
    """`lbfgs` gives up after this many steps, and says so."""

    default_tolerance: ClassVar[float]

    @abstractmethod
    def steepness(self, classes: int) -> float:
        """How much more the loss pulls on the weights than softmax does."""

    def uses_minibatches(self) -> bool:
        if self.solver != "auto":
            return self.solver != "lbfgs"
        given = {name for name in self.model_fields_set if getattr(self, name) is not None}
        if self.model_fields_set >= _MINIBATCH_OPTIONS - {"precondition"} | _LBFGS_OPTIONS:
            # A listing of every solver's options chooses none of them, so only its changes count.
            given = {name for name in given if getattr(self, name) != type(self).model_fields[name].default}
        return bool(given & _MINIBATCH_OPTIONS)

    def method(self) -> Method:
        if self.solver == "auto" or self.solver == "lbfgs":
            return "momentum" if self.learning_rate is None else "sgd"
        return self.solver

    def resolved(self) -> Self:
        if self.uses_minibatches():
            return super().resolved().model_copy(update={"init_scale": self.init_scale or 0.0})
        return self.model_copy(
            update={"solver": "lbfgs", "tolerance": self.tolerance or self.default_tolerance}
        )

    def unused_options(self) -> set[str]:
        return super().unused_options() | (_LBFGS_OPTIONS if self.uses_minibatches() else _MINIBATCH_OPTIONS)

    def sharing_key(self) -> Hashable:
        if not self.uses_minibatches():
            return "lbfgs"
        if self.early_stopping:
            return self
        return tuple(self.resolved().model_dump(exclude=_HEAD_OPTIONS).items())

    @classmethod
    def fit_together(
        cls, candidates: Sequence[Self], training: TrainingSet, seed: int
    ) -> list[Fitted | DivergedError]:
        spread = Spread.of(training.x)
        for_ridge = cache(partial(ridge_reg, training, spread))
        regs = [
            each.strength(partial(each._automatic_reg, training, spread, for_ridge)) for each in candidates
        ]
        if candidates[0].uses_minibatches():
            return minibatch.train(_plan(candidates, regs, training, spread), training, seed)
        problem = FullBatch(training, spread)
        return [model._converge(problem, training, reg) for model, reg in zip(candidates, regs, strict=True)]

    def _converge(self, problem: FullBatch, training: TrainingSet, reg: float) -> Fitted:
        delta = self.hinge_margin()
        loss = Hinge(training, delta) if delta else CrossEntropy(training)
        tolerance = self.tolerance or self.default_tolerance
        solution = problem.minimise(loss, reg, self.penalty, tolerance, self.max_steps)
        if not solution.converged:
            say(
                f"With reg {reg:.3g}, the {self.type} model was still improving after {self.max_steps:,} "
                "steps. Raise model.reg or model.max_steps."
            )
        return replace(
            solution.fitted, arrays={**solution.fitted.arrays, "reg": np.array([reg])}, settings={"reg": reg}
        )

    def _automatic_reg(self, training: TrainingSet, spread: Spread, for_ridge: Callable[[], float]) -> float:
        factor = self.steepness(training.class_count) / max(10, training.class_count)
        if self.penalty == "l1":  # near the noise in the gradient of a useless feature
            return factor * math.sqrt(
                spread.total / training.x.width * training.weight_inflation / len(training.x)
            )
        return factor * for_ridge() / (self.hinge_margin() or 1)


def _plan(heads: Sequence[Linear], regs: Sequence[float], training: TrainingSet, spread: Spread) -> Plan:
    options = heads[0]
    inputs = (
        Conditioning.automatic(training.x, spread)
        if options.preconditions()
        else Conditioning.none(training.x)
    )
    rates = [
        head.learning_rate or linear_rate(head, inputs, training, head.steepness(training.class_count), reg)
        for head, reg in zip(heads, regs, strict=True)
    ]
    return Plan(heads, inputs, rates, regs, inputs.gains, ((options.init_scale or 0) / inputs.gains, 0))


class Svm(Linear):
    """A linear classifier with the hinge loss: Σ max(0, sⱼ − s_y + delta) over the wrong classes."""

    type: Literal["svm"] = "svm"
    delta: float = Field(1.0, gt=0)
    """The margin by which the true class's score should lead every other."""

    title: ClassVar[str] = "SVM"
    default_tolerance: ClassVar[float] = 1e-3

    def hinge_margin(self) -> float:
        return self.delta

    def steepness(self, classes: int) -> float:
        return classes


class Softmax(Linear):
    """A linear classifier with the cross-entropy loss, whose scores are class probabilities."""

    type: Literal["softmax"] = "softmax"

    title: ClassVar[str] = "softmax"
    default_tolerance: ClassVar[float] = 2e-6

    def hinge_margin(self) -> float:
        return 0.0

    def steepness(self, classes: int) -> float:
        return 1.0

"""Scores Wx + b, with the multiclass hinge loss or with softmax."""

import math
from abc import abstractmethod
from collections.abc import Hashable, Sequence
from typing import ClassVar, Literal, Self

from pydantic import Field

from imgcls.errors import DivergedError
from imgcls.models import minibatch
from imgcls.models.base import Fitted, TrainingSet
from imgcls.models.conditioning import Conditioning
from imgcls.models.descent import DescentModel, Method
from imgcls.models.full_batch import FullBatch
from imgcls.models.losses import CrossEntropy, Hinge
from imgcls.models.spread import Spread
from imgcls.progress import say

_MINIBATCH_OPTIONS = DescentModel.model_fields.keys() - {"type", "reg", "reg_factor", "penalty"}
_HEAD_OPTIONS = {"reg", "reg_factor", "delta", "learning_rate"}  # may differ between heads trained together
TUNE = {"sgd": 1, "adam": 1}


class Linear(DescentModel):
    solver: Literal["auto", "lbfgs", "sgd", "momentum", "adam"] = "auto"
    """`auto` is `lbfgs`, which needs no learning rate, unless an option of minibatch training is set."""
    tolerance: float | None = Field(None, gt=0, lt=1)
    """`lbfgs` stops this near the least objective, as a share of it; by default 5e-3 (SVM) or 1e-6 (softmax)."""
    max_steps: int = Field(1000, ge=1)
    """`lbfgs` gives up after this many steps, and says so."""

    default_tolerance: ClassVar[float]

    @abstractmethod
    def steepness(self, classes: int) -> float:
        """How much more the loss pulls on the weights than softmax does."""

    def uses_minibatches(self) -> bool:
        if self.solver == "auto":
            return any(
                getattr(self, name) != Linear.model_fields[name].default for name in _MINIBATCH_OPTIONS
            )
        return self.solver != "lbfgs"

    def method(self) -> Method:
        if self.solver == "auto" or self.solver == "lbfgs":
            return "momentum" if self.learning_rate is None else "sgd"
        return self.solver

    def sharing_key(self) -> Hashable:
        if not self.uses_minibatches():
            return "lbfgs"
        if self.early_stopping:
            return self
        return (self.learning_rate is None, *self.model_dump(exclude=_HEAD_OPTIONS).items())

    @classmethod
    def fit_together(
        cls, candidates: Sequence[Self], training: TrainingSet, seed: int
    ) -> list[Fitted | DivergedError]:
        spread = Spread.of(training.x)
        regs = [candidate.strength(candidate._automatic_reg(training, spread)) for candidate in candidates]
        if candidates[0].uses_minibatches():
            return minibatch.train(_plan(candidates, regs, training, spread), training, seed)
        problem, classes = FullBatch(training.x, spread, training.class_count), training.class_count
        fits: dict[int, Fitted] = {}
        # The strongest penalty is the quickest to fit, and each fit is a good start for the next.
        for index in sorted(range(len(regs)), key=lambda index: -regs[index]):
            model, reg = candidates[index], regs[index]
            delta, tolerance = model.hinge_margin(), model.tolerance or model.default_tolerance
            loss = Hinge(training.labels, classes, delta) if delta else CrossEntropy(training.labels, classes)
            solution = problem.minimise(loss, reg, model.penalty, tolerance, model.max_steps)
            fits[index] = solution.fitted
            if not solution.converged:
                say(
                    f"With reg {reg:.3g}, the {model.type} model was still improving after {model.max_steps:,} "
                    "steps. Raise model.reg or model.max_steps."
                )
        return [fits[index] for index in range(len(regs))]

    def _automatic_reg(self, training: TrainingSet, spread: Spread) -> float:
        rows, steepness = len(training.x), self.steepness(training.class_count)
        if self.penalty == "l1":  # a little above the noise in the gradient of a useless feature
            return 0.1 * steepness * math.sqrt(spread.total / training.x.width / rows)
        return 0.15 * steepness * spread.total / rows / (self.hinge_margin() or 1)


def _plan(
    heads: Sequence[Linear], regs: Sequence[float], training: TrainingSet, spread: Spread
) -> minibatch.Plan:
    options = heads[0]
    given = options.learning_rate is not None
    inputs = Conditioning.none(training.x) if given else Conditioning.automatic(training.x, spread)
    rates = [
        head.learning_rate or _automatic_rate(head, reg, inputs, training.class_count)
        for head, reg in zip(heads, regs, strict=True)
    ]
    return minibatch.Plan(
        heads, inputs, rates, regs, inputs.gains, ((options.init_scale or 0) / inputs.gains, 0)
    )


def _automatic_rate(head: Linear, reg: float, inputs: Conditioning, classes: int) -> float:
    """About the largest that is stable."""
    margin = head.hinge_margin() or 1
    batch_size = min(head.batch_size, len(inputs.x))
    variance = inputs.largest_variance + inputs.x.width / batch_size
    if head.method() == "adam":
        return TUNE["adam"] * margin / math.sqrt(inputs.x.width * variance)
    curvature = variance * head.steepness(classes) / margin / TUNE["sgd"]
    if head.penalty == "l2":
        curvature += 2 * reg * float(inputs.gains.max()) ** 2
    return 1 / curvature


class Svm(Linear):
    """A linear classifier with the multiclass hinge loss, Σ max(0, sⱼ − s_y + delta) over the wrong classes."""

    type: Literal["svm"] = "svm"
    delta: float = Field(1.0, gt=0)
    """The margin by which the true class's score should lead every other."""

    default_tolerance: ClassVar[float] = 5e-3

    def hinge_margin(self) -> float:
        return self.delta

    def steepness(self, classes: int) -> float:
        return classes


class Softmax(Linear):
    """A linear classifier with the cross-entropy loss, whose scores are class probabilities."""

    type: Literal["softmax"] = "softmax"

    default_tolerance: ClassVar[float] = 1e-6

    def hinge_margin(self) -> float:
        return 0.0

    def steepness(self, classes: int) -> float:
        return 1.0

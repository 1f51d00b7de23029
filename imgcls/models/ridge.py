"""Least squares on the labels."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import ClassVar, Literal, Self

import numpy as np

from imgcls.core.errors import DivergedError
from imgcls.core.matrix import Matrix
from imgcls.models.base import Fitted, TrainingSet
from imgcls.models.defaults.penalty import ridge_reg
from imgcls.models.defaults.spread import Spread
from imgcls.models.solvers.full_batch import FullBatch
from imgcls.models.solvers.losses import Squared
from imgcls.models.solvers.normal_equations import Precision, solve_ridge
from imgcls.models.trained import TrainedModel

_TOLERANCE = 1e-6  # of the objective, which leaves the scores right to about three decimals
_USUAL_PASSES = 40
_SMALL_JOB = 3e9  # operations; loading the kernels would take longer
_SINGLE_PRECISION_REG = 1e-6  # of a row's squared length; float32 rounding would rival a weaker penalty


class Ridge(TrainedModel):
    """Least squares against +1 for the true class and −1 for the others: the quick head for wide features."""

    type: Literal["ridge"] = "ridge"

    title: ClassVar[str] = "ridge"

    def sharing_key(self) -> Hashable:
        return self.type

    @classmethod
    def fit_together(
        cls, candidates: Sequence[Self], training: TrainingSet, seed: int
    ) -> list[Fitted | DivergedError]:
        spread = Spread.of(training.x)
        automatic = cache(partial(ridge_reg, training, spread))
        regs = [candidate.strength(automatic) for candidate in candidates]
        distinct = sorted(set(regs), reverse=True)
        fits = _by_conjugate_gradients(training, spread, distinct)
        if remaining := [reg for reg in distinct if reg not in fits]:
            fits |= _in_closed_form(training, spread, remaining)
        return [Fitted({**fits[reg].arrays, "reg": np.array([reg])}, settings={"reg": reg}) for reg in regs]


def _by_conjugate_gradients(
    training: TrainingSet, spread: Spread, regs: Sequence[float]
) -> dict[float, Fitted]:
    """Fits from the strongest penalty down, for as long as they cost less than the Gram matrix would."""
    x, classes = training.x, training.class_count
    order = min(len(x), x.width)
    closed_form = len(x) * x.width * order + len(regs) * order**3 / 3
    closed_form *= np.dtype(_precision(x, spread, regs)).itemsize / 4
    passes = int(closed_form / (6 * len(x) * x.width * max(classes, 10)))
    if closed_form < _SMALL_JOB or passes < _USUAL_PASSES * len(regs):
        return {}
    problem, fits = FullBatch(replace(training, validation=None), spread), {}
    for reg in regs:
        loss = Squared(training)
        if passes < 1 or not (solution := problem.minimise(loss, reg, "l2", _TOLERANCE, passes)).converged:
            break
        fits[reg] = solution.fitted
        passes -= solution.passes
    return fits


def _precision(x: Matrix, spread: Spread, regs: Sequence[float]) -> Precision:
    return np.float32 if min(regs) > _SINGLE_PRECISION_REG * spread.mean_squares(x).sum() else np.float64


def _in_closed_form(training: TrainingSet, spread: Spread, regs: Sequence[float]) -> dict[float, Fitted]:
    x, offset = spread.centre(training.x)
    targets = np.where(training.labels[:, None] == np.arange(training.class_count), 1.0, -1.0)
    solutions = solve_ridge(x, targets, training.weights, regs, _precision(x, spread, regs))
    return {
        reg: Fitted({"weights": weights, "bias": bias - offset @ weights})
        for reg, (weights, bias) in zip(regs, solutions, strict=True)
    }

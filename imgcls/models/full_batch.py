"""The linear models' default solver: passes over all the rows, with no learning rate to pick."""

import math
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from imgcls.matrix import Matrix
from imgcls.models.base import Fitted
from imgcls.models.lbfgs import MEMORY, Lbfgs, Point
from imgcls.models.losses import Loss
from imgcls.models.products import Floats, products_for
from imgcls.models.spectrum import Spectrum
from imgcls.models.spread import Spread
from imgcls.parallel import map_threads, spans
from imgcls.progress import progress
from imgcls.resources import require_memory

_SPAN_SCORES = 2**16  # scores that a thread holds at a time: they stay in its cache
_SPAN_WORK = 2**22  # the fewest multiplications worth handing to a thread
_TASKS = 16
TUNE = {"rank": 0.6, "inner": 0.3, "safety": 3}


@dataclass(frozen=True)
class Solution:
    fitted: Fitted
    converged: bool
    passes: int


class FullBatch:
    """What fits on the same rows share: the preconditioner, and the last solution as the next start."""

    def __init__(self, x: Matrix, spread: Spread, classes: int) -> None:
        require_memory(
            4 * classes * (x.width * (2 * MEMORY + 10 + _TASKS) + 2 * len(x)),
            f"A linear model of {x.width:,} features and {classes:,} classes",
            "Use fewer features, or preprocessing.pca.",
        )
        self.x, self.offset = spread.centre(x)
        self.products = products_for(self.x, classes)
        self.variances = spread.mean_squares(x)
        self._classes = classes
        # The last column is the bias, unless the bias trick has made it a feature.
        self._weights = np.zeros((classes, len(x.shift) + 1), np.float32)

    @cached_property
    def spectrum(self) -> Spectrum:
        """Of a rank that costs about as much as eight passes."""
        return Spectrum.of(
            self.x, min(1024, max(200, math.isqrt(int(len(self.x) * self._classes * TUNE["rank"]))))
        )

    def minimise(self, loss: Loss, reg: float, penalty: str, tolerance: float, most_steps: int) -> Solution:
        """Stop when the objective is within `tolerance` of its minimum, as a share of its value."""
        objective = _Objective(self, loss, reg, penalty)
        search = Lbfgs(objective)
        records: list[tuple[float, ...]] = []
        most_steps = max(1, most_steps)
        converged = False
        with progress("Training", None, "steps") as advance:
            while not converged and len(records) < most_steps:
                for point, decrease in search.descend(self._weights):
                    self._weights = point.weights
                    records.append((len(records), objective.passes, point.loss, point.accuracy))
                    advance(1)
                    goal = tolerance * max(point.loss, 1e-3 * records[0][2])
                    remaining = TUNE["safety"] * decrease
                    converged = remaining + point.smoothing_gap <= goal
                    if (
                        converged
                        or remaining < TUNE["inner"] * point.smoothing_gap
                        or len(records) == most_steps
                    ):
                        break
                else:  # rounding allows no more, unless the smoothing is what stands in the way
                    converged = point.smoothing_gap <= goal
                loss.tighten()
        weights = self._weights[:, : self.x.width].T.copy()
        bias = np.zeros(self._classes) if self.x.bias_trick else self._weights[:, -1] - self.offset @ weights
        columns = ("step", "epoch", "loss", "train_accuracy")
        history = dict(zip(columns, map(list, zip(*records, strict=True)), strict=True))
        return Solution(Fitted({"weights": weights, "bias": bias}, history), converged, objective.passes)


class _Objective:
    """The mean loss plus the penalty, of classes × (features + 1) weights."""

    def __init__(self, problem: FullBatch, loss: Loss, reg: float, penalty: str) -> None:
        self._problem, self._loss, self._width = problem, loss, problem.x.width
        self._l2 = reg if penalty == "l2" else 0.0
        self._curvature = loss.curvature()
        self.l1: Floats | None = None
        if penalty == "l1" and reg:
            self.l1 = np.where(np.arange(len(problem.x.shift) + 1) < self._width, reg, 0).astype(np.float32)
        self.quadratic, self.passes = loss.quadratic, 0
        rows = len(problem.x)
        tasks = max(1, min(_TASKS, rows // 256, rows * self._width * loss.classes // _SPAN_WORK))
        self._tasks = spans(rows, -(-rows // (tasks + tasks % 2 * (tasks > 1))))

    def __call__(self, weights: Floats) -> Point:
        self.passes += 1
        packed = self._problem.products.pack(weights[:, : self._width])
        parts = map_threads(partial(self._sums, packed, weights[:, self._width :]), self._tasks)
        gradient, sums = parts[0]
        for more_gradient, more_sums in parts[1:]:
            gradient += more_gradient
            sums += more_sums
        gradient /= len(self._problem.x)
        smooth, loss, gap, accuracy = (sums / len(self._problem.x)).tolist()
        penalised = weights[:, : self._width]
        gradient[:, : self._width] += 2 * self._l2 * penalised
        if self.l1 is None:
            penalty = self._l2 * float(np.square(penalised).sum(dtype=np.float64))
        else:
            penalty = float((np.abs(weights) * self.l1).sum(dtype=np.float64))
        return Point(weights, smooth + penalty, gradient, loss + penalty, gap, accuracy)

    def _sums(self, packed: Floats, bias: Floats, task: slice) -> tuple[Floats, NDArray[Any]]:
        """Over some rows: the gradient; and the loss's three sums and the rows classed right."""
        products, classes = self._problem.products, self._loss.classes
        gradient, sums = np.zeros((classes, self._width + bias.shape[1]), np.float32), np.zeros(4)
        for part in spans(task.stop - task.start, max(512, _SPAN_SCORES // classes)):
            span = slice(task.start + part.start, task.start + part.stop)
            scores = products.scores(packed, classes, span)
            scores = scores + bias if bias.size else scores
            right = np.count_nonzero(scores[self._loss.true_class(span)] == scores.max(axis=0))
            slopes, *losses = self._loss(scores, span)
            sums += (*losses, right)
            gradient[:, : self._width] += products.gradient(slopes, span)
            gradient[:, self._width :] += slopes.sum(axis=1, keepdims=True)
        return gradient, sums

    def precondition(self, gradient: Floats) -> Floats:
        """The Hessian is taken as curvature·XᵀX / n + 2·reg·I for each class; for L1, as its diagonal."""
        result, features = gradient / np.float32(self._curvature), gradient[:, : self._width]
        if self.l1 is None:
            result[:, : self._width] = self._problem.spectrum.solve(features, self._curvature, 2 * self._l2)
        else:
            variances = self._problem.variances
            result[:, : self._width] /= (variances + 1e-3 * variances.mean() + 1e-30).astype(np.float32)
        return result

    def calibrate(self, move: Floats, change: Floats) -> float:
        if self.quadratic:
            return 1.0
        # The loss's curvature changes as the fit improves, and the penalty's does not.
        factor = float(np.vdot(move, change)) / float(np.vdot(change, self.precondition(change)))
        self._curvature /= min(max(factor, 0.5), 2.0)
        self._curvature = min(
            max(self._curvature, 1e-6 * self._loss.curvature()), 1e3 * self._loss.curvature()
        )
        return float(np.vdot(move, change)) / float(np.vdot(change, self.precondition(change)))

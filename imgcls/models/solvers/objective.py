"""What a linear model minimises, evaluated in one pass over the rows."""

import math
from functools import cached_property, partial

import numpy as np
from numpy.typing import NDArray

from imgcls.core.matrix import Matrix
from imgcls.models.defaults.spread import Spread
from imgcls.models.solvers.lbfgs import Point
from imgcls.models.solvers.losses import Loss
from imgcls.models.solvers.preconditioner import Spectrum
from imgcls.models.solvers.products import Floats, products_for
from imgcls.support.threads import map_threads, spans

MOST_TASKS = 16
_TASK_WORK = 2**22  # the fewest multiplications worth handing to a thread
_LEAST_ROWS = 256
_SPAN_SCORES = 2**16  # that a thread holds at a time: they stay in its own cache
_SPAN_BYTES = 2**22  # of rows: the second product finds them still in the shared cache


class PreparedRows:
    """The centred rows, and all that objectives on them can share."""

    def __init__(self, x: Matrix, spread: Spread, classes: int) -> None:
        self.x, self.offset = spread.centre(x)
        self.classes = classes
        self.products = products_for(self.x, classes)
        squares = spread.mean_squares(x)
        self.diagonal = (squares + (1e-3 * squares.mean() or 1)).astype(np.float32)
        # The split depends on the job alone, so the order of the sums does not depend on the threads.
        tasks = max(1, min(MOST_TASKS, len(x) // _LEAST_ROWS, len(x) * x.width * classes // _TASK_WORK))
        span_rows = max(_LEAST_ROWS, min(_SPAN_SCORES // classes, _SPAN_BYTES // x.values[0].nbytes))
        self.tasks = [
            [
                slice(task.start + span.start, task.start + span.stop)
                for span in spans(task.stop - task.start, span_rows)
            ]
            for task in spans(len(x), math.ceil(len(x) / 2 ** int(math.log2(tasks))))
        ]

    @cached_property
    def spectrum(self) -> Spectrum:
        """Of a rank that costs about as much as eight passes."""
        return Spectrum.of(self.x, min(1024, max(200, math.isqrt(len(self.x) * self.classes // 2))))


class LinearObjective:
    """The mean loss plus the penalty, of classes × (features + 1) weights.

    The last column is the bias, unless the bias trick has made it a feature like the others.
    """

    def __init__(self, rows: PreparedRows, loss: Loss, reg: float, penalty: str) -> None:
        self._rows, self._loss, self._width = rows, loss, rows.x.width
        self._l2 = reg if penalty == "l2" else 0.0
        self._curvature = loss.curvature()
        self.l1: Floats | None = None
        if penalty == "l1" and reg:
            self.l1 = np.where(np.arange(len(rows.x.shift) + 1) < self._width, reg, 0).astype(np.float32)
        self.quadratic, self.passes = loss.quadratic, 0

    def __call__(self, weights: Floats) -> Point:
        self.passes += 1
        penalised, bias = np.hsplit(weights, [self._width])
        parts = map_threads(partial(self._sums, self._rows.products.pack(penalised), bias), self._rows.tasks)
        gradient, sums = parts[0]
        for more_gradient, more_sums in parts[1:]:
            gradient += more_gradient
            sums += more_sums
        gradient /= len(self._rows.x)
        gradient[:, : self._width] += 2 * self._l2 * penalised
        smooth, loss, gap, accuracy = (sums / len(self._rows.x)).tolist()
        terms = self._l2 * penalised * penalised if self.l1 is None else np.abs(weights) * self.l1
        penalty = float(terms.sum(dtype=np.float64))
        return Point(weights, smooth + penalty, gradient, loss + penalty, penalty, gap, accuracy)

    def _sums(self, packed: Floats, bias: Floats, task: list[slice]) -> tuple[Floats, NDArray[np.float64]]:
        """Over some rows: the gradient; and the loss's three sums and the rows classed right."""
        products, classes = self._rows.products, self._rows.classes
        gradient, sums = np.zeros((classes, self._width + bias.shape[1]), np.float32), np.zeros(4)
        for span in task:
            scores = products.scores(packed, classes, span)
            scores = scores + bias if bias.size else scores
            right = np.count_nonzero(scores[self._loss.true_class(span)] == scores.max(axis=0))
            score_gradients, *losses = self._loss(scores, span)
            sums += np.array([*losses, right])
            gradient[:, : self._width] += products.gradient(score_gradients, span)
            gradient[:, self._width :] += score_gradients.sum(axis=1, keepdims=True)
        return gradient, sums

    def precondition(self, gradient: Floats) -> Floats:
        """The Hessian is taken as curvature·XᵀX / n + 2·reg·I for each class; for L1, as its diagonal."""
        result, features = gradient / np.float32(self._curvature), gradient[:, : self._width]
        if self.l1 is None:
            result[:, : self._width] = self._rows.spectrum.solve(features, self._curvature, 2 * self._l2)
        else:
            result[:, : self._width] /= self._rows.diagonal
        return result

    def calibrate(self, move: Floats, change: Floats) -> None:
        """The loss's curvature changes as the fit improves, and the penalty's does not."""
        if self.quadratic:
            return
        if guess := float(np.vdot(change, self.precondition(change))):
            corrected = self._curvature * np.clip(guess / float(np.vdot(move, change)), 0.5, 2)
            self._curvature = float(
                np.clip(corrected, 1e-6 * self._loss.curvature(), 1e3 * self._loss.curvature())
            )

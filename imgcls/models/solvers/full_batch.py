"""The linear models' default solver: passes over all the rows, with no learning rate to pick."""

import math
from dataclasses import dataclass
from itertools import islice

import numpy as np

from imgcls.core.matrix import Matrix
from imgcls.models.base import Fitted
from imgcls.models.defaults.spread import Spread
from imgcls.models.solvers.lbfgs import MEMORY, Lbfgs
from imgcls.models.solvers.losses import Loss
from imgcls.models.solvers.objective import MOST_TASKS, LinearObjective, PreparedRows
from imgcls.support.progress import progress
from imgcls.support.resources import require_memory

_CAUTION = 20  # L-BFGS can underrate by this much how far the objective has still to fall
_INNER_SHARE = 0.2  # of the smoothing's gap; solving a smoothed problem more closely is wasted
_NEGLIGIBLE = 1e-4  # of the first objective; with no penalty the least one can be zero
_HISTORY = ("step", "epoch", "loss", "train_accuracy")


@dataclass(frozen=True)
class Solution:
    fitted: Fitted
    converged: bool
    passes: int


class FullBatch:
    """Fits on the same rows share the preconditioner. Each starts from zero, so none depends on another."""

    def __init__(self, x: Matrix, spread: Spread, classes: int) -> None:
        require_memory(
            4 * classes * (x.width * (2 * MEMORY + MOST_TASKS + 10) + 2 * len(x)),
            f"A linear model of {x.width:,} features and {classes:,} classes",
            "Use fewer features, or preprocessing.pca.",
        )
        self._rows = PreparedRows(x, spread, classes)

    def minimise(self, loss: Loss, reg: float, penalty: str, tolerance: float, most_steps: int) -> Solution:
        """Stop when the objective is within `tolerance` of its minimum, as a share of its value."""
        objective = LinearObjective(self._rows, loss, reg, penalty)
        search = Lbfgs(objective)
        records: list[tuple[float, ...]] = []
        x, classes = self._rows.x, self._rows.classes
        reached, converged = np.zeros((classes, len(x.shift) + 1), np.float32), False
        with progress("Training", None, "steps") as advance:
            while not converged and len(records) < most_steps:
                descent = islice(search.descend(reached), most_steps - len(records))
                for moves, (point, decrease) in enumerate(descent):
                    reached = point.weights
                    # At zero weights all the classes tie, which is no accuracy at all.
                    accuracy = point.accuracy if records else math.nan
                    records.append((len(records), objective.passes, point.loss, accuracy))
                    advance(1)
                    goal = tolerance * max(point.loss, _NEGLIGIBLE * records[0][2])
                    converged = _CAUTION * decrease + point.smoothing_gap <= goal
                    if converged or (moves and _CAUTION * decrease < _INNER_SHARE * point.smoothing_gap):
                        break
                else:  # rounding allows no more, so only the smoothing can still stand in the way
                    converged = point.smoothing_gap <= goal and len(records) < most_steps
                loss.tighten()
        weights = reached[:, : x.width].T.copy()
        bias = np.zeros(classes) if x.bias_trick else reached[:, -1] - self._rows.offset @ weights
        history = dict(zip(_HISTORY, np.transpose(records).tolist(), strict=True))
        return Solution(Fitted({"weights": weights, "bias": bias}, history), converged, objective.passes)

"""The linear models' default solver: passes over all the rows, with no learning rate to pick."""

import math
from dataclasses import dataclass
from functools import partial
from itertools import islice

import numpy as np

from imgcls.models.base import Fitted, TrainingSet
from imgcls.models.defaults.spread import Spread
from imgcls.models.layers import Layer
from imgcls.models.solvers.held_out import ValidationCurve
from imgcls.models.solvers.history import Record, history_of
from imgcls.models.solvers.lbfgs import MEMORY, Lbfgs
from imgcls.models.solvers.losses import Loss
from imgcls.models.solvers.objective import MOST_TASKS, LinearObjective, PreparedRows
from imgcls.models.solvers.products import Floats
from imgcls.support.progress import progress
from imgcls.support.resources import require_memory

_CAUTION = 20  # L-BFGS can underrate by this much how far the objective has still to fall
_INNER_SHARE = 0.2  # of the smoothing's gap; solving a smoothed problem more closely is wasted
_NEGLIGIBLE = 1e-4  # of the first objective; with no penalty the least one can be zero


@dataclass(frozen=True)
class Solution:
    fitted: Fitted
    converged: bool
    passes: int


class FullBatch:
    """Fits on the same rows share the preconditioner. Each starts from zero, so none depends on another."""

    def __init__(self, training: TrainingSet, spread: Spread) -> None:
        x, classes = training.x, training.class_count
        require_memory(
            4 * classes * (x.width * (2 * MEMORY + MOST_TASKS + 10) + 2 * len(x)),
            f"A linear model of {x.width:,} features and {classes:,} classes",
            "Use fewer features, or preprocessing.pca.",
        )
        self._training = training
        self._rows = PreparedRows(x, spread, classes)

    def minimise(self, loss: Loss, reg: float, penalty: str, tolerance: float, most_steps: int) -> Solution:
        """Stop when the objective is within `tolerance` of its minimum, as a share of its value."""
        objective = LinearObjective(self._rows, loss, reg, penalty)
        search = Lbfgs(objective)
        records: list[Record] = []
        x, classes = self._rows.x, self._rows.classes
        curve = ValidationCurve(self._training, classes)
        reached, converged = np.zeros((classes, len(x.shift) + 1), np.float32), False
        with progress("Training", None, "steps") as advance:
            while not converged and len(records) < most_steps:
                descent = islice(search.descend(reached), most_steps - len(records))
                for moves, (point, decrease) in enumerate(descent):
                    reached = point.weights
                    # At zero weights all the classes tie, which is no accuracy at all.
                    accuracy = point.accuracy if records else math.nan
                    validation = math.nan
                    if records:
                        validation = curve.at(objective.passes * len(x), partial(self._layers, reached))
                    losses = point.loss, point.loss - point.penalty, point.penalty
                    records.append(Record(len(records), objective.passes, *losses, accuracy, validation))
                    advance(1)
                    goal = tolerance * max(point.loss, _NEGLIGIBLE * records[0].loss)
                    converged = _CAUTION * decrease + point.smoothing_gap <= goal
                    if converged or (moves and _CAUTION * decrease < _INNER_SHARE * point.smoothing_gap):
                        break
                else:  # rounding allows no more, so only the smoothing can still stand in the way
                    converged = point.smoothing_gap <= goal and len(records) < most_steps
                loss.tighten()
        layers = self._layers(reached)
        if math.isnan(records[-1].validation_accuracy):
            records[-1] = records[-1]._replace(validation_accuracy=curve.at(math.inf, lambda: layers))
        return Solution(Fitted(layers[0]._asdict(), history_of(records)), converged, objective.passes)

    def _layers(self, reached: Floats) -> list[Layer]:
        """On the features as they were before centring."""
        x = self._rows.x
        weights = reached[:, : x.width].T.copy()
        bias = np.zeros(len(reached)) if x.bias_trick else reached[:, -1] - self._rows.offset @ weights
        return [Layer(weights, bias.astype(np.float32))]

"""Lays out the arrays of the minibatch loop, and runs it on a team of threads."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from imgcls.kernels.memory import aligned_zeros, round_up
from imgcls.kernels.training.products import new_panel, pitch_for
from imgcls.kernels.training.source import Source
from imgcls.kernels.training.steps import Batches, Network, Workspace, run_steps
from imgcls.kernels.training.team import work_as_team
from imgcls.kernels.training.tiles import DOT_ROWS, TILE_WIDTH, UNITS
from imgcls.kernels.training.update import ADAM, MOMENTUM, SGD, Optimiser
from imgcls.support.threads import core_count, thread_count

_METHODS = {"sgd": SGD, "momentum": MOMENTUM, "adam": ADAM}
_WORK_PER_THREAD = 250_000  # multiplications in a forward pass that make waiting for one more thread pay
_FEW_UNITS = 20  # with no more than these, preprocessing a row costs more than passing weights between cores


def _team_for(units: int, step_cost: int) -> tuple[int, int]:
    """The number of threads, and how many of them have the same units."""
    # Members wait for each other several times a step, so one without a core of its own holds up all.
    threads = max(1, min(thread_count(), core_count(), step_cost // _WORK_PER_THREAD))
    cuts = 2 if units <= _FEW_UNITS * (threads // 2) else 1
    return cuts * min(threads // cuts, units // UNITS), cuts


class Trainer:
    """Linear heads side by side, one for each of `deltas`; or a net, if `hidden` is not 0.

    A delta is a hinge margin, or 0 for softmax. All weights start at zero, and are set and read through the
    views `incoming` (units × width), `bias`, and for a net `outgoing` (units × classes) and `output_bias`.
    """

    def __init__(
        self,
        source: Source,
        *,
        width: int,
        free_bias: bool,
        classes: int,
        deltas: ArrayLike,
        hidden: int,
        dropout: float,
        batch_size: int,
    ) -> None:
        margins = np.array(deltas, np.float32)
        self._source, self._count = source, hidden or classes * len(margins)
        units, bias_column = round_up(self._count, UNITS), source.affine.shape[1]
        outputs = bias_column + 1 if hidden else 0
        class_room = round_up(classes, UNITS) + DOT_ROWS if hidden else 0
        shape = (units + bool(hidden), pitch_for(bias_column + 1 + class_room))
        weights, gradient = aligned_zeros(*shape), aligned_zeros(*shape)
        self._network = Network(
            weights, gradient, units, bias_column, outputs, free_bias, classes, margins, float(dropout)
        )
        self.incoming, self.bias = weights[: self._count, :width], weights[: self._count, bias_column]
        self.outgoing = weights[: self._count, outputs : outputs + (classes if hidden else 0)]
        self.output_bias = weights[-1, outputs : outputs + self.outgoing.shape[1]]

        self.step_cost = batch_size * units * shape[1]
        self._parts, cuts = _team_for(units, self.step_cost)
        self._strips = round_up(batch_size, TILE_WIDTH) // TILE_WIDTH
        row_pitch = pitch_for(batch_size)
        of_units = [aligned_zeros(shape[0], row_pitch) for _ in range(2)]
        of_units[0][units:] = 1
        of_classes = [aligned_zeros(class_room, row_pitch) for _ in range(2)] if hidden else of_units
        panels = aligned_zeros(self._parts, len(new_panel(batch_size)))
        self._space = Workspace(of_units[0], of_units[1], of_classes[0], of_classes[1], panels, cuts)

    def optimise_with(
        self,
        method: str,
        *,
        momentum: float,
        rates: ArrayLike,
        l2: ArrayLike,
        l1: ArrayLike,
        decay: float,
        penalised: NDArray[Any],
    ) -> None:
        """`rates`, `l2` and `l1` have a value for each head; `penalised` has a factor for each input."""
        weights, outputs = self._network.weights, self._network.output_column
        per_unit = np.zeros((4, len(weights)), np.float32)
        for row, values in zip(per_unit, (rates, l2, l1, [decay]), strict=True):
            row[: self._count] = np.repeat(values, self._count // np.size(values))
        columns = aligned_zeros(weights.shape[1])
        columns[: len(penalised)] = penalised
        if outputs:
            columns[outputs:] = 1
            per_unit[0, -1] = per_unit[0, 0]  # the output bias moves, but is not penalised
        means, squares = (aligned_zeros(*weights.shape) for _ in range(2))
        unit_rates, unit_l2, unit_l1, decays = per_unit
        self._optimiser = Optimiser(
            _METHODS[method], float(momentum), unit_rates, unit_l2, unit_l1, decays, columns, means, squares
        )

    def run(
        self,
        rows: NDArray[np.intp],
        labels: NDArray[Any],
        row_weights: ArrayLike,
        rate_factors: NDArray[np.float64],
        step: int,
        key: int,
    ) -> NDArray[np.float64]:
        """Take a step on each row of `rows`, the first being number `step`. `key` seeds the dropout.

        Returns heads × (weighted sum of the losses, rows classed right).
        """
        padded = np.full((2, len(rows), self._strips * TILE_WIDTH), -1, np.float32)
        padded[0, :, : rows.shape[1]], padded[1, :, : rows.shape[1]] = labels, row_weights
        tallies = np.zeros((len(self._network.deltas), self._strips, 2))
        batches = Batches(rows, padded[0], padded[1], rate_factors, step, key, tallies)
        share = partial(run_steps, self._source, self._network, self._optimiser, self._space, batches)
        work_as_team(share, self._parts)
        return np.asarray(tallies.sum(axis=1))

"""The state of minibatch training: the weights, and the place in the batches."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from imgcls.models.base import Arrays, Fitted, TrainingSet
from imgcls.models.descent import DescentModel
from imgcls.models.layers import Layer
from imgcls.models.solvers.batches import BatchOrder
from imgcls.models.solvers.conditioning import Conditioning
from imgcls.models.solvers.products import stored_rows
from imgcls.support.progress import Advance
from imgcls.support.resources import require_memory
from imgcls.support.threads import spans

_WORK_PER_CALL = 10**10  # multiplications; Ctrl-C and the progress bar wait for a call to end
_ROWS_PER_CALL = 2**20


@dataclass(frozen=True)
class Plan:
    """What to train, with every automatic setting worked out. Rates and strengths are for each head."""

    heads: Sequence[DescentModel]
    inputs: Conditioning
    rates: Sequence[float]
    strengths: Sequence[float]
    penalty_units: NDArray[np.float64]
    """The penalty is on the incoming weights times this, for each input."""
    init_scales: tuple[NDArray[np.float64], float]
    """Standard deviations of the first incoming weights, for each input, and of the outgoing ones."""
    hidden: int = 0
    dropout: float = 0.0


class Run:
    def __init__(
        self,
        plan: Plan,
        training: TrainingSet,
        kept: NDArray[np.intp],
        weights_rng: np.random.Generator,
        order_rng: np.random.Generator,
    ) -> None:
        from imgcls.kernels.training.trainer import Trainer

        self.plan, self.options, self.classes, self.step = plan, plan.heads[0], training.class_count, 0
        options, x = self.options, plan.inputs.x
        self.batch_size = min(options.batch_size, len(kept))
        units = plan.hidden or self.classes * len(plan.heads)
        require_memory(
            4 * units * (8 * (x.width + self.classes) + 2 * self.batch_size),
            f"Training {units:,} units on {x.width:,} features",
            "Lower model.hidden or model.batch_size, or use preprocessing.pca.",
        )
        source, self._rows = stored_rows(x.select(kept))
        self._labels = training.labels[kept]
        self._weights = None if training.weights is None else training.weights[kept]
        if self._weights is not None:
            self._weights /= self._weights.mean() or 1
        self._order = BatchOrder(len(kept), self.batch_size, options.sampling == "replacement", order_rng)
        deltas = np.array([head.hinge_margin() for head in plan.heads])
        self.losses_at_zero = np.where(deltas, deltas * (self.classes - 1), math.log(self.classes)) + 1e-6
        self._trainer = trainer = Trainer(
            source,
            width=x.width,
            free_bias=not x.bias_trick,
            classes=self.classes,
            deltas=deltas,
            hidden=plan.hidden,
            dropout=plan.dropout,
            batch_size=self.batch_size,
        )
        self._power = 2 if options.penalty == "l2" else 1
        self._penalised = (plan.penalty_units**self._power).astype(np.float32)
        strengths = np.array(plan.strengths)
        trainer.optimise_with(
            options.method(),
            momentum=options.momentum,
            rates=plan.rates,
            l2=strengths * (options.penalty == "l2"),
            l1=strengths * (options.penalty == "l1"),
            decay=options.weight_decay,
            penalised=self._penalised,
        )
        first = weights_rng.standard_normal((units // len(plan.heads), x.width), np.float32)
        trainer.incoming[:] = np.tile(first * plan.init_scales[0], (len(plan.heads), 1))
        trainer.outgoing[:] = weights_rng.standard_normal(trainer.outgoing.shape) * plan.init_scales[1]
        self._dropout_key = int(weights_rng.integers(2**32))

    def advance(self, count: int, report: Advance) -> NDArray[np.float64]:
        """Take `count` steps. Returns the mean loss and the accuracy on their batches, for each head."""
        tallies = np.zeros((len(self.plan.heads), 2))
        for span in spans(
            count, min(_WORK_PER_CALL // self._trainer.step_cost, _ROWS_PER_CALL // self.batch_size)
        ):
            steps = np.arange(self.step + span.start, self.step + span.stop)
            tallies += self._take(self.options.rate_factors(steps, len(self._rows)), int(steps[0]))
            report(len(steps))
        self.step += count
        return tallies.T / count

    def final_losses(self) -> NDArray[np.float64]:
        """Each head's mean loss on a few more batches, at a rate of zero."""
        steps = math.ceil(200 / self.batch_size)
        return self._take(np.zeros(steps), self.step)[:, 0] / steps

    def _take(self, rate_factors: NDArray[np.float64], step: int) -> NDArray[np.float64]:
        """Heads × (mean loss, accuracy), times the number of steps."""
        batches = self._order.take(len(rate_factors))
        weights = np.ones(1) if self._weights is None else self._weights[batches]
        rows, labels = self._rows[batches], self._labels[batches]
        tallies = self._trainer.run(rows, labels, weights, rate_factors, step, self._dropout_key)
        # Batches that happen to be heavy must not look like a rising loss.
        tallies[:, 0] /= weights.mean() or 1
        return tallies / self.batch_size

    def penalties(self) -> NDArray[np.float64]:
        size = np.square if self._power == 2 else np.abs
        of_units = size(self._trainer.incoming) @ self._penalised + size(self._trainer.outgoing).sum(axis=1)
        return np.asarray(of_units.reshape(len(self.plan.heads), -1).sum(axis=1) * self.plan.strengths)

    def arrays(self, head: int) -> Arrays:
        trainer = self._trainer
        units = slice(None) if self.plan.hidden else slice(head * self.classes, (head + 1) * self.classes)
        weights, bias = self.plan.inputs.restore(trainer.incoming[units], trainer.bias[units])
        if not self.plan.hidden:
            return {"weights": weights, "bias": bias, "reg": np.array([self.plan.strengths[head]])}
        outputs = {"weights": trainer.outgoing.copy(), "bias": trainer.output_bias.copy()}
        return {"hidden_weights": weights, "hidden_bias": bias, **outputs}

    def layers(self) -> list[Layer]:
        """Of the first head."""
        return self.options.layers(Fitted(self.arrays(0)))

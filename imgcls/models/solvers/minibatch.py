"""Minibatch training: of several linear heads on the same batches, or of one two-layer net."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from imgcls.core.errors import DivergedError
from imgcls.models.base import Arrays, Fitted, TrainingSet
from imgcls.models.descent import DescentModel
from imgcls.models.layers import class_scores
from imgcls.models.solvers.batches import BatchOrder, stopping_split
from imgcls.models.solvers.conditioning import Conditioning
from imgcls.models.solvers.products import stored_rows
from imgcls.support.progress import Advance, progress
from imgcls.support.resources import require_memory
from imgcls.support.threads import spans

_RECORDS = 50
_LEAST_STEPS_PER_RECORD = 10
_WORK_PER_CALL = 10**10  # multiplications; Ctrl-C and the progress bar wait for a call to end
_ROWS_PER_CALL = 2**20
_EXPLODED = 3  # times the loss at the start
_HISTORY = ("step", "epoch", "loss", "train_accuracy", "validation_accuracy")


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


def train(plan: Plan, training: TrainingSet, seed: int) -> list[Fitted | DivergedError]:
    """Each head's model. Early stopping needs a plan with one head."""
    options = plan.heads[0]
    weights_rng, split_rng, order_rng = np.random.default_rng(seed).spawn(3)
    kept, held = np.arange(len(training.x)), np.arange(0)
    if options.early_stopping:
        kept, held = stopping_split(training, options.stopping_fraction, split_rng)
    run = _Run(plan, training, kept, weights_rng, order_rng)
    rows, total = len(kept), options.step_count(len(kept))
    epoch_steps = math.ceil(rows / run.batch_size)
    interval = epoch_steps if len(held) else max(_LEAST_STEPS_PER_RECORD, math.ceil(total / _RECORDS))
    records: list[NDArray[np.float64]] = []
    best, best_accuracy, best_step = None, -1.0, 0
    penalties_after = run.penalties()
    with progress("Training", total, "steps") as advance:
        # The first step has a record of its own: its loss is that of the first weights.
        while run.step < total:
            count = min(interval - run.step % interval, total - run.step) if run.step else 1
            losses, accuracies = run.advance(count, advance)
            penalties, penalties_after = penalties_after, run.penalties()
            if not records:
                limits = _EXPLODED * np.maximum(losses, run.losses_at_zero)
            else:
                penalties = (penalties + penalties_after) / 2
            accuracy = math.nan
            if len(held) and (run.step % interval == 0 or run.step == total):
                arrays = run.arrays(0)
                (scores,) = class_scores([options.layers(Fitted(arrays))], training.x.select(held))
                accuracy = _accuracy(scores, training, held)
                if accuracy >= best_accuracy:
                    best_step = run.step if accuracy > best_accuracy else best_step
                    best, best_accuracy = arrays, accuracy
            epoch = run.step * run.batch_size / rows
            records.append(
                np.array(np.broadcast_arrays(run.step, epoch, losses + penalties, accuracies, accuracy))
            )
            stalled = best is not None and run.step - best_step >= options.patience * interval
            if stalled or not np.isfinite(losses).any():
                break
    # The last step's outcome has been in no loss yet, and could be the one that explodes.
    losses = np.where(np.isfinite(losses), run.final_losses(), losses)
    outcomes: list[Fitted | DivergedError] = []
    for head, columns in enumerate(np.transpose(records)):
        if losses[head] <= limits[head]:
            history = dict(zip(_HISTORY[: 5 if len(held) else 4], columns.tolist(), strict=False))
            outcomes.append(Fitted(best or run.arrays(head), history))
        else:
            outcomes.append(_diverged(plan.heads[head], limits[head] / _EXPLODED, losses[head], run.step))
    return outcomes


def _accuracy(scores: NDArray[np.float32], training: TrainingSet, rows: NDArray[np.intp]) -> float:
    right = scores.argmax(axis=1) == training.labels[rows]
    return float(
        np.mean(right if training.weights is None else right * _with_mean_one(training.weights[rows]))
    )


def _with_mean_one(weights: NDArray[np.float64]) -> NDArray[np.float64]:
    return weights / (float(weights.mean()) or 1)


def _diverged(model: DescentModel, first: float, last: float, step: int) -> DivergedError:
    if model.learning_rate is None:
        advice = "Set a small model.learning_rate, or lower model.reg or model.weight_decay."
    else:
        lower = f"{model.learning_rate / 10:.2g}"
        advice = f"Lower model.learning_rate (try {lower}), or leave it out to have it chosen from the data."
    reached = f"{last:.3g}" if math.isfinite(last) else "infinity"
    return DivergedError(
        f"Training diverged: by step {step:,} the loss went from {first:.3g} to {reached}. {advice}"
    )


class _Run:
    """A plan's weights and its place in the batches."""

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
        self._weights = None if training.weights is None else _with_mean_one(training.weights[kept])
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
        return tallies / np.array([float(weights.mean()) or 1, 1]) / self.batch_size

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

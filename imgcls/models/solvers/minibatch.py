"""Minibatch training: of several linear heads on the same batches, or of one two-layer net."""

import math

import numpy as np

from imgcls.core.errors import DivergedError
from imgcls.models.base import Fitted, TrainingSet
from imgcls.models.solvers.batches import stopping_split
from imgcls.models.solvers.held_out import HeldOut, ValidationCurve
from imgcls.models.solvers.history import Record, history_of
from imgcls.models.solvers.minibatch_run import Plan, Run
from imgcls.support.progress import progress

_RECORDS = 50
_LEAST_STEPS_PER_RECORD = 10
_EXPLODED = 3  # times the loss at the start


def train(plan: Plan, training: TrainingSet, seed: int) -> list[Fitted | DivergedError]:
    """Each head's model. Early stopping needs a lone head, and only the first has a validation curve."""
    options, units = plan.heads[0], plan.hidden or training.class_count
    weights_rng, split_rng, order_rng = np.random.default_rng(seed).spawn(3)
    kept, stopping = np.arange(len(training.x)), None
    if options.early_stopping:
        kept, held = stopping_split(training, options.stopping_fraction, split_rng)
        weights = None if training.weights is None else training.weights[held]
        stopping = HeldOut(training.x.select(held), training.labels[held], units, weights)
    run, curve = Run(plan, training, kept, weights_rng, order_rng), ValidationCurve(training, units)
    rows, total = len(kept), options.step_count(len(kept))
    epoch_steps = math.ceil(rows / run.batch_size)
    interval = epoch_steps if stopping else max(_LEAST_STEPS_PER_RECORD, math.ceil(total / _RECORDS))
    records: list[list[Record]] = [[] for _ in plan.heads]
    best, best_accuracy, best_step = None, -1.0, 0
    penalties_after, done = run.penalties(), False
    with progress("Training", total, "steps") as advance:
        while not done:
            # The first step has a record of its own: its loss is that of the first weights.
            count = min(interval - run.step % interval, total - run.step) if run.step else 1
            losses, accuracies = run.advance(count, advance)
            penalties, penalties_after = penalties_after, run.penalties()
            if run.step == 1:
                starts = np.maximum(losses, run.losses_at_zero)
            else:
                penalties = (penalties + penalties_after) / 2
            watched = math.nan
            if stopping and (run.step % interval == 0 or run.step == total):
                watched = stopping.accuracy(run.layers())
                if watched >= best_accuracy:
                    best_step = run.step if watched > best_accuracy else best_step
                    best, best_accuracy = run.arrays(0), watched
            stalled = best is not None and run.step - best_step >= options.patience * interval
            done = run.step == total or stalled or not np.isfinite(losses).any()
            trained = run.step * run.batch_size
            validation = curve.at(math.inf if done else trained, run.layers)
            for head, (loss, penalty, accuracy) in enumerate(zip(losses, penalties, accuracies, strict=True)):
                measured = accuracy, math.nan if head else validation, watched
                records[head].append(
                    Record(run.step, trained / rows, loss + penalty, loss, penalty, *measured)
                )
    # The last step's outcome has been in no loss yet, and could be the one that explodes.
    losses = np.where(np.isfinite(losses), run.final_losses(), losses)
    outcomes: list[Fitted | DivergedError] = []
    for head, (first, last) in enumerate(zip(starts, losses, strict=True)):
        history = history_of(records[head])
        if last <= _EXPLODED * first:
            settings = {
                "reg": plan.strengths[head],
                "learning_rate": plan.rates[head],
                **options.duration(rows),
            }
            outcomes.append(Fitted(best or run.arrays(head), history, settings))
        else:
            reached = f"{last:.3g}" if math.isfinite(last) else "infinity"
            message = f"Training diverged: by step {run.step:,} the loss went from {first:.3g} to {reached}."
            outcomes.append(DivergedError(message, history))
    return outcomes

"""The net's training loop.

A batch is cut into shards of a fixed size, and batch norm sees one shard at a time (the ghost batch norm of
Hoffer et al. 2017). So a thread takes a shard forward and backward without waiting for any other, and as the
shards' gradients are added in order, the number of threads changes nothing.
"""

import math
from dataclasses import dataclass
from functools import reduce
from operator import iadd

import numpy as np
from numpy.typing import NDArray

from imgcls.core.errors import DivergedError
from imgcls.core.matrix import Matrix
from imgcls.models.base import History, TrainingSet
from imgcls.models.convnet import SHARD
from imgcls.models.convnet.loss import Targets
from imgcls.models.convnet.network import Lesson, Network
from imgcls.models.convnet.optimisers import Muon, Nesterov
from imgcls.models.solvers.batches import BatchOrder
from imgcls.models.solvers.history import Record, history_of
from imgcls.support.progress import progress
from imgcls.support.threads import map_threads, spans

_MUON_MOMENTUM, _MOMENTUM = 0.6, 0.85
_BIAS_RATE, _HEAD_RATE, _DECAY = 6.0, 1.4, 5e-4
_MOMENTS_KEPT = 0.6
_RECORDS = 20
_CURVE_ROWS = 1000
_PLAIN_VIEW = np.zeros((1, 3), np.int64)


@dataclass(frozen=True)
class Plan:
    epochs: int
    batch_size: int
    learning_rate: float
    shift: int


class Learner:
    """A net and its optimisers."""

    def __init__(self, net: Network, learning_rate: float, batch_size: int) -> None:
        self.net, (width, classes) = net, net.head.shape
        # The loss curves more steeply where the features are many or the classes few.
        gentle = min(classes, 10) / 10 / batch_size
        self._filters = [Muon(layer.weights, learning_rate, _MUON_MOMENTUM) for layer in net.layers]
        self._biases = [Nesterov(layer.bias, _BIAS_RATE * gentle, _MOMENTUM, _DECAY) for layer in net.layers]
        self._head = Nesterov(net.head, _HEAD_RATE * gentle / width, _MOMENTUM, _DECAY)
        self._lessons: list[Lesson] = []

    def step(self, x: Matrix, views: NDArray[np.int64], targets: Targets, pace: float) -> tuple[float, float]:
        """Learn from one batch. Returns its mean loss and its accuracy, before the step."""

        def learn(shard: slice) -> Lesson:
            used = self._lessons[shard.start // SHARD].layers if self._lessons else None
            return self.net.learn(x.select(shard), views[shard], targets.select(shard), used)

        def update(number: int) -> None:
            layer, shards = self.net.layers[number], (lesson.layers[number] for lesson in lessons)
            dweights, dbias, moments = (reduce(iadd, parts) for parts in zip(*shards, strict=True))
            self._filters[number].step(dweights, pace)
            self._biases[number].step(dbias, pace)
            layer.moments += (1 - _MOMENTS_KEPT) * (moments / len(lessons) - layer.moments)
            layer.refresh()

        self._lessons = lessons = map_threads(learn, spans(len(x), SHARD))
        map_threads(update, reversed(range(len(self.net.layers))))
        self._head.step(np.sum([lesson.head for lesson in lessons], axis=0), pace)
        loss, correct = sum(lesson.loss for lesson in lessons), sum(lesson.correct for lesson in lessons)
        return loss / len(x), correct / len(x)


def train(net: Network, plan: Plan, training: TrainingSet, rng: np.random.Generator) -> History:
    """Train `net` in place, at a rate that falls linearly to zero."""
    x, size = training.x, plan.batch_size
    order_rng, view_rng, curve_rng = rng.spawn(3)
    order, learner = BatchOrder(len(x), size, False, order_rng), Learner(net, plan.learning_rate, size)
    targets = Targets.of(training.labels, training.class_count, training.weights)
    net.learn(x.select(slice(1)), _PLAIN_VIEW, targets.select(slice(1)))  # compile where Ctrl-C can interrupt
    first_side = view_rng.integers(2, size=len(x))
    steps = math.ceil(plan.epochs * len(x) / size)
    held, interval = _validation_sample(training, curve_rng), math.ceil(steps / _RECORDS)
    records: list[Record] = []
    recent: list[tuple[float, float]] = []
    with progress("Training", steps, "steps") as advance:
        for step in range(steps):
            (rows,) = order.take(1)
            views = view_rng.integers(-plan.shift, plan.shift + 1, (size, 3))
            # Each image is mirrored in every second epoch, which teaches more than tossing a coin.
            epochs = (step * size + np.arange(size)) // len(x)
            views[:, 2] = (first_side[rows] + epochs) % 2 * training.flip
            pace = 1 - step / steps
            loss, accuracy = learner.step(x.select(rows), views, targets.select(rows), pace)
            if not math.isfinite(loss):
                problem = f"Training diverged at step {step + 1:,}. Lower model.learning_rate."
                raise DivergedError(problem, history_of(records) if records else None)
            recent.append((loss, accuracy))
            if step == 0 or (steps - 1 - step) % interval == 0:
                (loss, accuracy), epoch = np.mean(recent, axis=0), (step + 1) * size / len(x)
                records.append(Record(step + 1, epoch, loss, loss, 0, accuracy, _accuracy(net, *held)))
                recent.clear()
            advance(1)
    return history_of(records)


def _validation_sample(training: TrainingSet, rng: np.random.Generator) -> tuple[Matrix, NDArray[np.int64]]:
    x, labels = training.validation or (training.x.select(slice(0)), training.labels[:0])
    sample = np.sort(rng.permutation(len(x))[:_CURVE_ROWS])
    return x.select(sample), labels[sample]


def _accuracy(net: Network, x: Matrix, labels: NDArray[np.int64]) -> float:
    return float(np.mean(net.scores(x, _PLAIN_VIEW).argmax(axis=1) == labels)) if len(x) else math.nan

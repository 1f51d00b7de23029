"""Learning rates near the largest that are stable, for preconditioned features of variance 1."""

import math

from imgcls.models.base import TrainingSet
from imgcls.models.descent import DescentModel
from imgcls.models.solvers.conditioning import Conditioning


def linear_rate(
    model: DescentModel, inputs: Conditioning, training: TrainingSet, steepness: float, reg: float
) -> float:
    """`steepness` is how much more the loss pulls on the weights than softmax does."""
    margin = model.hinge_margin() or 1
    variance = inputs.largest_variance + inputs.x.width / _effective_batch(model, training)
    if model.method() == "adam":
        return 0.7 * margin / math.sqrt(inputs.x.width * variance)
    curvature = variance * steepness / margin / (4 if model.method() == "sgd" else 1.5)
    if model.penalty == "l2":
        curvature += 2 * reg * float(inputs.gains.max()) ** 2
    return 1 / curvature


def net_rate(
    model: DescentModel, inputs: Conditioning, training: TrainingSet, steepness: float, hidden: int
) -> float:
    """Lower where the inputs are many or move together, since their steps then add up in a neuron."""
    width, batch_size = inputs.x.width, _effective_batch(model, training)
    variance = inputs.largest_variance + width / batch_size
    if model.method() == "adam":
        return 0.012 / math.pow(max(width, 64) * variance, 0.25)
    curvature = steepness * (variance + hidden / 25 + hidden / batch_size)
    return (4 if model.method() == "sgd" else 1) / curvature


def _effective_batch(model: DescentModel, training: TrainingSet) -> float:
    """Uneven weights make a batch as noisy as a smaller one."""
    return min(model.batch_size, len(training.x)) / training.weight_inflation

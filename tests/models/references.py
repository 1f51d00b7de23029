"""The objectives written as plain loops in float64, and small problems to try them on."""

import math
from dataclasses import replace

import numpy as np

from imgcls.core.matrix import Matrix
from imgcls.models.base import TrainingSet


def training_set(x, labels, class_count=None, groups=None):
    x = x if isinstance(x, Matrix) else Matrix.of(np.ascontiguousarray(x))
    groups = np.arange(len(x)) if groups is None else groups
    return TrainingSet(x, np.asarray(labels, np.int64), class_count or int(max(labels)) + 1, groups)


def blobs(rows=120, width=12, classes=3, seed=0, noise=2.0, bias_trick=False):
    """Overlapping classes with correlated features, away from the origin."""
    rng = np.random.default_rng(seed)
    labels = np.arange(rows) % classes
    values = rng.normal(size=(classes, width))[labels] + noise * rng.normal(size=(rows, width))
    values += rng.normal(size=(rows, 1)) + 0.5
    return training_set(replace(Matrix.of(values.astype(np.float32)), bias_trick=bias_trick), labels)


def row_loss(scores, label, delta):
    """The hinge with margin `delta`, or the cross-entropy if that is 0."""
    if delta:
        return sum(max(0.0, s - scores[label] + delta) for j, s in enumerate(scores) if j != label)
    top = max(scores)
    return math.log(sum(math.exp(s - top) for s in scores)) + top - scores[label]


def objective(arrays, training, delta, reg, penalty="l2"):
    arrays = {name: np.asarray(array, np.float64) for name, array in arrays.items()}
    total = 0.0
    for row, label in zip(training.x.dense(np.float64), training.labels, strict=True):
        if "hidden_weights" in arrays:
            row = np.maximum(row @ arrays["hidden_weights"] + arrays["hidden_bias"], 0)
        total += row_loss((row @ arrays["weights"] + arrays["bias"]).tolist(), label, delta)
    power = 2 if penalty == "l2" else 1
    size = sum((np.abs(array) ** power).sum() for name, array in arrays.items() if name.endswith("weights"))
    return total / len(training.x) + reg * size


def finite_differences(function, point, step=1e-6):
    slopes = np.zeros(point.shape)
    for index in np.ndindex(point.shape):
        nudge = np.zeros(point.shape)
        nudge[index] = step
        slopes[index] = (function(point + nudge) - function(point - nudge)) / (2 * step)
    return slopes


def accuracy(model, fitted, data):
    return float(np.mean(model.predict(fitted, data.x).labels == data.labels))

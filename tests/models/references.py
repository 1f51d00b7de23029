"""Small problems, and the reference's objectives on them."""

from dataclasses import replace
from functools import partial

import numpy as np

from imgcls import reference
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


def loss_with(delta):
    """The hinge with margin `delta`, or the cross-entropy if that is 0."""
    return partial(reference.svm_loss, delta=delta) if delta else reference.softmax_loss


def objective_and_gradients(arrays, training, delta, reg, penalty="l2"):
    model = reference.two_layer_loss if "hidden_weights" in arrays else reference.linear_loss
    size = reference.l2_penalty if penalty == "l2" else reference.l1_penalty
    return model(arrays, training.x.dense(np.float64), training.labels, reg, loss_with(delta), size)


def objective(*arguments):
    return objective_and_gradients(*arguments)[0]


def accuracy(model, fitted, data):
    return float(np.mean(model.predict(fitted, data.x).labels == data.labels))

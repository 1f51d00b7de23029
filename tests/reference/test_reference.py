"""The oracle itself, against scikit-learn, SciPy, finite differences and the course's worked values."""

import doctest
import importlib
import pkgutil
from functools import partial

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.metrics import log_loss
from sklearn.neighbors import KNeighborsClassifier

from imgcls import reference


def test_the_worked_examples():
    names = [module.name for module in pkgutil.iter_modules(reference.__path__, "imgcls.reference.")]
    failed, attempted = np.sum([doctest.testmod(importlib.import_module(name))[:2] for name in names], axis=0)
    assert failed == 0 < attempted


@pytest.mark.parametrize("metric", ["l1", "l2"])
@pytest.mark.parametrize("loops", [0, 1, 2])
def test_nearest_neighbor_equals_scikit_learn(metric, loops):
    rng = np.random.default_rng(0)
    images, labels = rng.integers(0, 256, (90, 8, 8, 3), np.uint8), rng.integers(4, size=70)
    classifier, rows = reference.NearestNeighbor(metric), images.reshape(90, -1).astype(float)
    classifier.train(images[:70], labels)
    peer = KNeighborsClassifier(4, metric=metric).fit(rows[:70], labels)
    np.testing.assert_array_equal(classifier.predict(images[70:], 4, loops), peer.predict(rows[70:]))


@pytest.mark.parametrize(("metric", "name"), [("l1", "cityblock"), ("l2", "euclidean"), ("cosine", "cosine")])
def test_brute_force_equals_scipy(metric, name):
    rows = np.random.default_rng(0).normal(size=(40, 9))
    distances, indices = reference.brute_force(rows[:30], rows[30:], 5, metric)
    expected = cdist(rows[30:], rows[:30], name)
    np.testing.assert_array_equal(indices, expected.argsort(axis=1)[:, :5])
    np.testing.assert_allclose(distances, np.sort(expected, axis=1)[:, :5])


def test_the_softmax_loss_equals_scikit_learn():
    scores, labels = np.random.default_rng(0).normal(size=(12, 4)), np.arange(12) % 4
    assert reference.softmax_loss(scores, labels)[0] == pytest.approx(
        log_loss(labels, reference.softmax(scores))
    )


@pytest.mark.parametrize("loss", [reference.softmax_loss, partial(reference.svm_loss, delta=1.5)])
@pytest.mark.parametrize("penalty", [reference.l2_penalty, reference.l1_penalty])
@pytest.mark.parametrize(
    ("model", "shapes"),
    [
        (reference.linear_loss, {"weights": (5, 3), "bias": 3}),
        (
            reference.two_layer_loss,
            {"hidden_weights": (5, 4), "hidden_bias": 4, "weights": (4, 3), "bias": 3},
        ),
    ],
)
def test_gradients_equal_finite_differences(model, shapes, loss, penalty):
    rng = np.random.default_rng(0)
    parameters = {name: rng.normal(size=shape) for name, shape in shapes.items()}
    objective = partial(
        model, x=rng.normal(size=(9, 5)), labels=np.arange(9) % 3, reg=0.1, loss=loss, penalty=penalty
    )
    for name, gradient in objective(parameters)[1].items():
        expected = reference.numerical_gradient(
            lambda a, name=name: objective(parameters | {name: a})[0], parameters[name]
        )
        np.testing.assert_allclose(gradient, expected, atol=1e-6)


def test_the_course_result_on_cifar10(cifar10):
    classifier, images = reference.NearestNeighbor(), cifar10.samples.store
    classifier.train(images[:5000], cifar10.labels[:5000])
    assert np.sum(classifier.predict(images[50_000:50_500], k=10) == cifar10.labels[50_000:50_500]) == 141

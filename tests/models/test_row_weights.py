"""Weighted rows, against scikit-learn's `sample_weight` and against repeating the rows."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.metrics import balanced_accuracy_score
from sklearn.svm import SVC
from sklearn.utils.class_weight import compute_sample_weight

from imgcls.core.matrix import Matrix
from imgcls.models import ridge
from imgcls.models.defaults.penalty import ridge_reg
from imgcls.models.defaults.spread import Spread
from imgcls.models.knn import Knn
from imgcls.models.linear import Softmax, Svm
from imgcls.models.majority import Majority
from imgcls.models.ridge import Ridge
from imgcls.models.solvers.batches import stopping_split
from imgcls.models.two_layer import TwoLayer
from tests.models.references import blobs, training_set


def weighted(data):
    """The rows with weights in the ratio 0 to 4, and the same rows repeated so many times."""
    counts = np.random.default_rng(1).integers(0, 3, len(data.x)) * (1 + (data.labels == 0))
    repeats = np.repeat(np.arange(len(counts)), counts)
    return replace(data, weights=counts / counts.mean()), training_set(
        data.x.select(repeats), data.labels[repeats]
    )


def scores(model, data):
    return model.predict(model.fit(data, 0), data.x).scores


@pytest.mark.parametrize(("solver", "within"), [("lbfgs", 3e-3), ("momentum", 0.03)])
def test_softmax_equals_scikit_learn(solver, within):
    data, _ = weighted(blobs(300))
    values = data.x.dense(np.float64)
    peer = LogisticRegression(C=1 / 300, tol=1e-9).fit(values, data.labels, data.weights)
    np.testing.assert_allclose(
        scores(Softmax(reg=0.5, solver=solver), data), peer.predict_proba(values), atol=within
    )


def test_the_svm_equals_libsvm():
    data, _ = weighted(blobs(300, classes=2, noise=3))
    values = data.x.dense(np.float64)
    peer = SVC(kernel="linear", C=1 / 30, tol=1e-7).fit(values, data.labels, data.weights)
    found = scores(Svm(reg=0.1, tolerance=1e-5), data) @ [-1, 1]
    np.testing.assert_allclose(found, peer.decision_function(values), atol=0.03)


@pytest.mark.parametrize(
    ("rows", "width", "iterative"), [(2100, 20, False), (40, 2100, False), (900, 800, True)]
)
@pytest.mark.parametrize("bias_trick", [False, True])
def test_ridge_equals_scikit_learn(rows, width, iterative, bias_trick, monkeypatch):
    if iterative:
        monkeypatch.setattr(ridge, "_SMALL_JOB", 0)
        monkeypatch.setattr(ridge, "_USUAL_PASSES", 1)
        monkeypatch.delattr(ridge, "solve_ridge")
    data, _ = weighted(blobs(rows, width, bias_trick=bias_trick))
    values, reg = data.x.dense(np.float64), 100 if iterative else 1
    peer = RidgeClassifier(reg * rows, fit_intercept=not bias_trick).fit(values, data.labels, data.weights)
    np.testing.assert_allclose(scores(Ridge(reg=reg), data), peer.decision_function(values), atol=3e-3)


@pytest.mark.parametrize("kind", [Svm, Softmax, TwoLayer])
def test_steps_on_all_the_rows_equal_those_on_repeated_rows(kind):
    options = {"solver": "sgd", "learning_rate": 0.01, "reg": 0.1, "init_scale": 0.1, "batch_size": 999}
    model = kind(steps=5, **options | ({"hidden": 9, "dropout": 0} if kind is TwoLayer else {}))
    found, expected = (model.fit(data, 0) for data in weighted(blobs(50)))
    for name, array in expected.arrays.items():
        np.testing.assert_allclose(found.arrays[name], array, atol=1e-6)
    np.testing.assert_allclose(found.history["loss"], expected.history["loss"], rtol=1e-5)


@pytest.mark.parametrize(
    "model",
    [Svm(), Softmax(), Ridge(), Svm(solver="sgd"), Softmax(solver="adam"), TwoLayer(hidden=20), Knn(k=15)],
)
def test_default_settings_find_a_rare_class_once_it_has_weight(model):
    everything = blobs(4000, 6, 2, noise=1.5)
    rows = np.flatnonzero((everything.labels == 0) | (np.arange(4000) < 60))
    data = training_set(everything.x.select(rows), everything.labels[rows])
    plain, balanced = (
        balanced_accuracy_score(everything.labels, model.predict(model.fit(each, 0), everything.x).labels)
        for each in (data, replace(data, weights=compute_sample_weight("balanced", data.labels)))
    )
    assert balanced > plain + 0.1


def test_rows_without_weight_have_no_say_in_the_default_penalty():
    clean = blobs(200, 100, noise=0.3)
    half = np.arange(200) < 100
    mislabelled = replace(clean, labels=np.where(half, clean.labels, np.arange(200) // 7 % 3))
    spread = Spread.of(clean.x)
    expected = ridge_reg(training_set(clean.x.select(half), clean.labels[half]), spread) / 2
    assert ridge_reg(replace(mislabelled, weights=2.0 * half), spread) == pytest.approx(expected)
    assert ridge_reg(mislabelled, spread) != pytest.approx(expected)


def test_early_stopping_goes_by_the_weighted_accuracy():
    data, _ = weighted(blobs(400, noise=4))
    model = Softmax(early_stopping=True, stopping_fraction=0.3)
    fitted = model.fit(data, 0)
    _, held = stopping_split(data, 0.3, np.random.default_rng(0).spawn(3)[1])
    right = model.predict(fitted, data.x.select(held)).labels == data.labels[held]
    best = np.nanmax(fitted.history["stopping_accuracy"])
    assert best == pytest.approx(np.average(right, weights=data.weights[held]))


def test_neighbours_vote_with_their_weights_and_the_majority_has_none():
    data = training_set(np.array([[1], [2], [4]], np.uint8), [0, 0, 1])
    data, query = replace(data, weights=np.array([0.5, 0.5, 2])), Matrix.of(np.zeros((1, 1), np.uint8))
    for model, shares in [
        (Knn(k=3), [1 / 3, 2 / 3]),
        (Knn(k=3, weights="distance"), [0.6, 0.4]),
        (Majority(), [2 / 3, 1 / 3]),
    ]:
        np.testing.assert_allclose(model.predict(model.fit(data, 0), query).scores, [shares])

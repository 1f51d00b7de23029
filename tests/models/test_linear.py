import math

import numpy as np
import pytest
from scipy.optimize import minimize
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC

from imgcls.models.defaults.spread import Spread
from imgcls.models.linear import Softmax, Svm
from imgcls.models.solvers.losses import CrossEntropy
from imgcls.models.solvers.objective import LinearObjective, PreparedRows
from imgcls.reference import numerical_gradient
from tests.models.references import blobs, objective, training_set


def logistic_regression(c, penalty):
    peer = LogisticRegression(
        C=c, l1_ratio=int(penalty == "l1"), solver="saga", tol=1e-8, max_iter=20000, random_state=0
    )
    if peer.get_params().get("penalty") == "l2":  # before scikit-learn 1.8, `l1_ratio` alone is ignored
        peer.set_params(penalty="elasticnet")
    return peer


@pytest.mark.parametrize(("rows", "width"), [(200, 12), (60, 300), (3000, 600)])
@pytest.mark.parametrize("bias_trick", [False, True])
def test_softmax_equals_scikit_learn(rows, width, bias_trick):
    data, model = blobs(rows, width, 4, noise=math.sqrt(width), bias_trick=bias_trick), Softmax(reg=0.5)
    values = data.x.dense(np.float64)
    peer = LogisticRegression(C=1 / rows, tol=1e-9, max_iter=5000, fit_intercept=not bias_trick).fit(
        values, data.labels
    )
    fitted = model.fit(data, 0)
    best = objective({"weights": peer.coef_.T, "bias": peer.intercept_}, data, 0, 0.5)
    assert objective(fitted.arrays, data, 0, 0.5) == pytest.approx(best, rel=1e-5)
    assert fitted.history["loss"][-1] == pytest.approx(best, rel=1e-5)
    assert fitted.history["loss"][0] == pytest.approx(math.log(4))
    assert fitted.history["train_accuracy"][-1] == pytest.approx(peer.score(values, data.labels), abs=0.002)
    np.testing.assert_allclose(model.predict(fitted, data.x).scores, peer.predict_proba(values), atol=3e-3)


@pytest.mark.parametrize("penalty", ["l2", "l1"])
def test_a_two_class_softmax_equals_scikit_learn_at_twice_the_c(penalty):
    data, model = blobs(200, 12, 2, noise=3), Softmax(reg=0.05, penalty=penalty)
    values = data.x.dense(np.float64)
    peer = logistic_regression(1 / (200 * 0.05), penalty).fit(values, data.labels)
    np.testing.assert_allclose(
        model.predict(model.fit(data, 0), data.x).scores, peer.predict_proba(values), atol=3e-3
    )


def test_l1_softmax_has_the_zeros_of_scikit_learn():
    data = blobs(200, 30, 3)
    peer = logistic_regression(1 / (200 * 0.04), "l1").fit(data.x.dense(np.float64), data.labels)
    weights = Softmax(reg=0.04, penalty="l1").fit(data, 0).arrays["weights"]
    assert np.mean(weights == 0) > 0.4
    assert np.mean((weights == 0) == (peer.coef_.T == 0)) > 0.98
    np.testing.assert_allclose(weights, peer.coef_.T, atol=5e-3)


@pytest.mark.parametrize(("rows", "width", "reg"), [(300, 10, 0.01), (80, 200, 1.0), (80, 200, 0.02)])
def test_a_two_class_svm_reaches_the_minimum_that_libsvm_finds(rows, width, reg):
    data = blobs(rows, width, 2, noise=3)
    # The two columns are ±w/2, so the penalty is reg·‖w‖²/2.
    peer = SVC(kernel="linear", C=1 / (rows * reg), tol=1e-7).fit(data.x.dense(np.float64), data.labels)
    halves = np.array([-0.5, 0.5])
    best = objective({"weights": peer.coef_.T * halves, "bias": peer.intercept_ * halves}, data, 1, reg)
    # On separable rows the objective is near 1e-4, and a fit ends within a few millionths of it.
    assert objective(Svm(reg=reg).fit(data, 0).arrays, data, 1, reg) == pytest.approx(
        best, rel=0.01, abs=5e-6
    )


@pytest.mark.parametrize("penalty", ["l2", "l1"])
@pytest.mark.parametrize("delta", [1.0, 3.0])
def test_a_multiclass_svm_reaches_the_minimum_of_the_constrained_form(penalty, delta):
    rows, width, classes, reg = 24, 4, 3, 0.15
    data = blobs(rows, width, classes)
    x, size = data.x.dense(np.float64), width * classes
    wrong = data.labels[:, None] != np.arange(classes)

    def unpack(point):  # positive and negative parts of the weights, the bias, and the slacks
        up, down, bias, slacks = np.split(point, [size, 2 * size, 2 * size + classes])
        return (up - down).reshape(width, classes), up + down, bias, slacks

    def value(point):
        weights, sizes, _, slacks = unpack(point)
        return slacks.sum() / rows + reg * ((weights**2).sum() if penalty == "l2" else sizes.sum())

    def room(point):
        weights, _, bias, slacks = unpack(point)
        scores = x @ weights + bias
        return slacks - (scores - scores[~wrong][:, None] + delta)[wrong]

    bounds = [(0, None)] * (2 * size) + [(None, None)] * classes + [(0, None)] * wrong.sum()
    peer = minimize(value, np.zeros(len(bounds)), bounds=bounds, constraints={"type": "ineq", "fun": room})
    assert peer.success
    arrays = Svm(reg=reg, delta=delta, penalty=penalty).fit(data, 0).arrays
    assert objective(arrays, data, delta, reg, penalty) == pytest.approx(peer.fun, rel=0.01)
    assert (arrays["weights"] == 0).any() == (penalty == "l1")


def test_the_worked_penalties():
    data = training_set(np.ones((1, 4), np.float32), [0])
    for weights, penalty in [((1, 0, 0, 0), 1), ((0.25, 0.25, 0.25, 0.25), 0.25)]:
        rows = PreparedRows(data.x, Spread.of(data.x), 1)
        function = LinearObjective(rows, CrossEntropy(data), 1.0, "l2")
        assert function(np.array([[*weights, 7]], np.float32)).loss == pytest.approx(penalty)


@pytest.mark.parametrize("bias_trick", [False, True])
def test_the_full_gradient_equals_finite_differences(bias_trick):
    data = blobs(30, 4, 3, bias_trick=bias_trick)
    rows = PreparedRows(data.x, Spread.of(data.x), 3)
    centred = training_set(rows.x, data.labels)
    weights = np.random.default_rng(0).normal(size=(3, 5)).astype(np.float32)

    def value(point):
        bias = 0 if bias_trick else point[:, -1]
        return objective({"weights": point[:, : data.x.width].T, "bias": bias}, centred, 0, 0.3)

    found = LinearObjective(rows, CrossEntropy(data), 0.3, "l2")(weights).gradient
    np.testing.assert_allclose(found, numerical_gradient(value, weights), atol=1e-5)


@pytest.mark.parametrize("kind", [Svm, Softmax])
def test_a_grid_equals_lone_fits(kind):
    data = blobs(300, 40, 5, noise=4)
    grid = [kind(reg=0.1), kind(reg=10), kind(reg=0.02, penalty="l1"), kind(reg=0.001)]
    assert len({model.sharing_key() for model in grid}) == 1
    for model, fitted in zip(grid, kind.fit_together(grid, data, 0), strict=True):
        np.testing.assert_equal(fitted.arrays["weights"], model.fit(data, 0).arrays["weights"])


@pytest.mark.parametrize("kind", [Svm, Softmax])
def test_separable_rows_need_no_penalty_to_finish(kind, capsys):
    data, model = blobs(40, 100, 3, noise=1), kind(reg=0)
    assert (model.predict(model.fit(data, 0), data.x).labels == data.labels).all()
    assert not capsys.readouterr().err


def test_running_out_of_steps_is_said(capsys):
    assert Softmax(reg=1e-3, max_steps=3).fit(blobs(), 0).history["step"] == [0, 1, 2]
    assert "still improving after 3 steps" in capsys.readouterr().err

"""What holds for every model with weights."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.datasets import load_digits

from imgcls.core.errors import ImgclsError
from imgcls.core.matrix import Matrix
from imgcls.models.linear import Softmax, Svm
from imgcls.models.ridge import Ridge
from imgcls.models.two_layer import TwoLayer
from imgcls.support import resources
from tests.models.references import accuracy, blobs, training_set

MODELS = [
    Svm(),
    Softmax(),
    Ridge(),
    TwoLayer(hidden=50, steps=300),
    TwoLayer(hidden=50, steps=300, loss="svm", solver="momentum"),
    Svm(solver="sgd"),
    Softmax(solver="adam"),
    Softmax(penalty="l1"),
]
every_model = pytest.mark.parametrize("model", MODELS, ids=lambda model: f"{model.type}{MODELS.index(model)}")
DIGITS = load_digits()


@every_model
@pytest.mark.parametrize(("factor", "offset"), [(1, 0), (1e-9, 0), (1e9, 0), (1, 1e5)])
def test_defaults_learn_digits_at_any_feature_scale(model, factor, offset):
    values = (DIGITS.data * factor + offset).astype(np.float32)
    fitted = model.fit(training_set(values[::2], DIGITS.target[::2]), 0)
    assert accuracy(model, fitted, training_set(values[1::2], DIGITS.target[1::2])) > 0.915


@every_model
def test_a_class_without_rows_is_never_predicted(model):
    data = blobs()
    fitted = model.fit(training_set(data.x, np.array([1, 2, 4])[data.labels], class_count=6), 0)
    far = Matrix.of(np.random.default_rng(0).normal(0, 1e3, (200, 12)).astype(np.float32))
    prediction = model.predict(fitted, far)
    assert set(prediction.labels) == {1, 2, 4}
    assert np.isfinite(prediction.scores).all()
    np.testing.assert_array_equal(prediction.scores.argmax(axis=1), prediction.labels)
    if model.score_kind() == "probabilities":
        np.testing.assert_allclose(prediction.scores[:, [1, 2, 4]].sum(axis=1), 1, rtol=1e-5)


@every_model
@pytest.mark.parametrize("bias_trick", [False, True])
@pytest.mark.parametrize(
    ("values", "labels", "expected"),
    [
        ([[3, 1]], [1], [1]),
        ([[0, 1], [5, 1], [2, 2]], [0, 0, 0], [0, 0, 0]),
        ([[-3], [3]], [0, 1], [0, 1]),
        ([[0, 0]] * 40, [0] * 10 + [1] * 30, [1] * 40),
    ],
    ids=["one row", "one class", "one feature", "constant features"],
)
def test_degenerate_rows_give_the_sensible_answer(model, bias_trick, values, labels, expected):
    data = training_set(replace(Matrix.of(np.array(values, np.float32)), bias_trick=bias_trick), labels)
    fitted = model.fit(data, 0)
    assert all(np.isfinite(array).all() for array in fitted.arrays.values())
    assert model.predict(fitted, data.x).labels.tolist() == expected


@pytest.mark.parametrize(
    "model",
    [
        Svm(),
        Softmax(),
        Ridge(),
        TwoLayer(hidden=60, steps=30),
        TwoLayer(hidden=13, steps=30, batch_size=177, dropout=0.3),
        Svm(solver="sgd", steps=30),
    ],
)
def test_threads_change_no_bit(model, monkeypatch):
    data, results = blobs(3000, 700, 10, noise=12), []
    for threads in ("1", "2", "3", "8"):
        monkeypatch.setenv("IMGCLS_THREADS", threads)
        monkeypatch.setattr("imgcls.kernels.training.trainer.core_count", lambda: 8)
        fitted = model.fit(data, 5)
        results.append((dict(fitted.arrays), fitted.history))
    np.testing.assert_equal(results[1:], results[:-1])


@pytest.mark.parametrize("model", [TwoLayer(hidden=10, steps=5), Svm(solver="sgd", steps=5, batch_size=10)])
def test_the_seed_decides_the_model(model):
    first, again, other = (model.fit(blobs(), seed).arrays["weights"] for seed in (1, 1, 2))
    assert (first == again).all()
    assert (first != other).any()


@every_model
def test_the_default_grid_agrees_with_lone_fits(model):
    data, queries = blobs(200), blobs(400).x.select(slice(200, None))
    ((key, values),) = model.default_grid().items()
    grid = [model.model_copy(update={key: value}) for value in values]
    for each, answer in zip(grid, model.predict_together(grid, data, queries, 0), strict=True):
        assert np.mean(answer.labels == each.predict(each.fit(data, 0), queries).labels) >= 0.98


@pytest.mark.parametrize("model", [TwoLayer(hidden=10**9), Softmax(reg=1), Ridge(reg=1)])
def test_a_model_too_big_for_memory_is_refused(model, monkeypatch):
    monkeypatch.setattr(resources, "_ALWAYS_FITS", 0)
    monkeypatch.setattr(resources, "memory_bytes", lambda: 1000)
    with pytest.raises(ImgclsError, match="GB of memory"):
        model.fit(blobs(), 0)

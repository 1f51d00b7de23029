"""The history of a fit, and what is left of one that diverged."""

import pickle
import re
from dataclasses import replace

import numpy as np
import pytest
from sklearn.datasets import load_digits

from imgcls.core.errors import DivergedError
from imgcls.models.linear import Softmax, Svm
from imgcls.models.two_layer import TwoLayer
from tests.models.references import accuracy, blobs, training_set

MODELS = [Softmax(reg=0.1), Svm(reg=0.1), Svm(reg=0.1, solver="sgd"), TwoLayer(reg=0.01, hidden=9, dropout=0)]


@pytest.mark.parametrize("model", MODELS)
def test_the_loss_is_the_data_loss_plus_the_penalty(model):
    fitted = model.fit(blobs(), 0)
    history = fitted.history
    np.testing.assert_allclose(np.add(history["data_loss"], history["penalty"]), history["loss"], rtol=1e-6)
    squares = sum((layer.weights**2).sum() for layer in model.layers(fitted))
    assert history["penalty"][-1] == pytest.approx(model.reg * squares, rel=0.01)
    assert "validation_accuracy" not in history


@pytest.mark.parametrize("model", MODELS)
def test_validation_rows_give_a_curve_and_do_not_steer_the_fit(model):
    both = blobs(660, noise=4)
    data, held = (
        training_set(both.x.select(span), both.labels[span]) for span in (slice(600), slice(600, None))
    )
    fitted = model.fit(replace(data, validation=(held.x, held.labels)), 0)
    np.testing.assert_equal(dict(fitted.arrays), dict(model.fit(data, 0).arrays))
    curve = fitted.history["validation_accuracy"]
    assert np.isfinite(curve).sum() > 2
    assert curve[-1] == accuracy(model, fitted, held)


@pytest.mark.parametrize("kind", [Svm, Softmax, TwoLayer])
@pytest.mark.parametrize(
    "options",
    [
        {"solver": "sgd", "learning_rate": 1e12},
        {"solver": "sgd", "learning_rate": 5, "reg": 100},
        {"solver": "momentum", "learning_rate": 1, "init_scale": 1e-3},
        {"solver": "adam", "learning_rate": 1e3, "schedule": "constant"},
    ],
)
def test_the_advice_after_divergence_works_at_the_first_try(kind, options):
    digits = load_digits()
    data = training_set((16 * digits.data - 80).astype(np.float32), digits.target)
    options = options | {"steps": 1200, "batch_size": 50} | ({"hidden": 20} if kind is TwoLayer else {})
    with pytest.raises(DivergedError) as failure:
        kind(**options).fit(data, 0)
    assert pickle.loads(pickle.dumps(failure.value)).history["step"][0] == 1
    (rate,) = re.findall(r"learning_rate to (\S+),", str(failure.value))
    model = kind(**options | {"learning_rate": rate})
    losses = model.fit(data, 0).history["loss"]
    assert losses[-1] < losses[0]


@pytest.mark.parametrize(("solver", "rate"), [("sgd", 1e12), ("adam", 1e3)])
@pytest.mark.parametrize("seed", range(4))
def test_the_advice_is_not_a_rate_that_leaves_a_dead_net(solver, rate, seed):
    digits = load_digits()
    data = training_set((16 * digits.data - 80).astype(np.float32), digits.target)
    options = {"solver": solver, "schedule": "constant", "steps": 1200, "batch_size": 50, "hidden": 20}
    with pytest.raises(DivergedError) as failure:
        TwoLayer(**options, learning_rate=rate).fit(data, seed)
    (advised,) = re.findall(r"learning_rate to (\S+),", str(failure.value))
    model = TwoLayer(**options, learning_rate=advised)
    assert accuracy(model, model.fit(data, seed), data) > 0.8


def test_the_advice_works_where_the_rate_was_automatic():
    options = {"hidden": 9, "solver": "sgd", "reg": 1e3}
    with pytest.raises(DivergedError, match=r"and model\.precondition to true") as failure:
        TwoLayer(**options).fit(blobs(), 0)
    (rate,) = re.findall(r"learning_rate to (\S+)", str(failure.value))
    losses = TwoLayer(**options, learning_rate=rate, precondition=True).fit(blobs(), 0).history["loss"]
    assert losses[-1] < losses[0]

import numpy as np
import pytest
from sklearn.linear_model import RidgeClassifier

from imgcls.core.errors import SettingError
from imgcls.core.matrix import Matrix
from imgcls.models import ridge
from imgcls.models.defaults.penalty import ridge_reg
from imgcls.models.defaults.spread import Spread
from imgcls.models.ridge import Ridge
from tests.models.references import blobs, training_set


def peer_scores(data, reg):
    values = data.x.dense(np.float64)
    peer = RidgeClassifier(alpha=reg * len(values), fit_intercept=not data.x.bias_trick)
    return peer.fit(values, data.labels).decision_function(values)


def scores(data, fitted):
    return Ridge().predict(fitted, data.x).scores


@pytest.mark.parametrize(("rows", "width"), [(50, 3), (4200, 300), (300, 2100), (20, 2048)])
@pytest.mark.parametrize("bias_trick", [False, True])
def test_the_closed_form_equals_scikit_learn_for_each_penalty(rows, width, bias_trick):
    data, regs = blobs(rows, width, 4, bias_trick=bias_trick), [1.0, 30.0, 0.1]
    for reg, fitted in zip(regs, Ridge.fit_together([Ridge(reg=reg) for reg in regs], data, 0), strict=True):
        np.testing.assert_allclose(
            scores(data, Ridge(reg=reg).fit(data, 0)), peer_scores(data, reg), atol=1e-3
        )
        found = data.x.dense() @ fitted.arrays["weights"] + fitted.arrays["bias"]
        np.testing.assert_allclose(found, peer_scores(data, reg), atol=1e-3)


@pytest.fixture
def wide(monkeypatch):
    """Half-precision rows, with the limits lowered so that they count as a big job."""
    monkeypatch.setattr(ridge, "_SMALL_JOB", 0)
    monkeypatch.setattr(ridge, "_USUAL_PASSES", 1)
    data = blobs(2500, 1500, 3)
    return training_set(data.x.values.astype(np.float16), data.labels)


def test_conjugate_gradients_equal_scikit_learn(wide, monkeypatch):
    monkeypatch.delattr(ridge, "solve_ridge")
    np.testing.assert_allclose(scores(wide, Ridge(reg=10).fit(wide, 0)), peer_scores(wide, 10), atol=2e-3)


def test_a_weak_penalty_falls_back_on_the_closed_form(wide):
    np.testing.assert_allclose(scores(wide, Ridge(reg=1e-9).fit(wide, 0)), peer_scores(wide, 1e-9), atol=1e-4)


def test_no_penalty_is_least_squares_or_a_clear_refusal():
    data = blobs(100, 5)
    np.testing.assert_allclose(scores(data, Ridge(reg=0).fit(data, 0)), peer_scores(data, 0), atol=1e-5)
    data.x.values[:, 2] = 1
    with pytest.raises(SettingError, match=r"model\.reg: 0 is too small"):
        Ridge(reg=0).fit(data, 0)


def test_the_default_penalty_follows_the_noise_and_is_not_fooled_by_copies():
    def chosen(data):
        return ridge_reg(data, Spread.of(data.x)) * len(data.x) / Spread.of(data.x).total

    clean, noisy = blobs(200, 100, noise=0.3), blobs(200, 100, noise=12)
    assert chosen(noisy) > 3 * chosen(clean)
    twice = np.tile(np.arange(200), 2)
    copied = training_set(Matrix.of(noisy.x.values, twice), noisy.labels[twice], groups=twice)
    assert chosen(copied) == pytest.approx(chosen(noisy))

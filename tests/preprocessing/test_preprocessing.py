import numpy as np
import pytest
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.preprocessing import StandardScaler, normalize

from imgcls.core.matrix import Matrix
from imgcls.preprocessing import Preprocessing


def transformed(values, **options):
    preprocessing, x = Preprocessing(**options), Matrix.of(values)
    return preprocessing.apply(preprocessing.fit(x, 0), x).dense()


@pytest.fixture(params=[np.uint8, np.float16, np.float32, np.float64])
def values(request):
    values = np.random.default_rng(0).integers(0, 256, (300, 20)).astype(request.param)
    values[:, 3] = 77
    return values


def test_standardising_equals_scikit_learn(values):
    expected = StandardScaler().fit_transform(values.astype(float))
    np.testing.assert_allclose(transformed(values, scale="standard"), expected, atol=1e-5)


def test_unit_norm_follows_centring_and_precedes_the_bias_column(values):
    expected = normalize(values - values.mean(axis=0, dtype=float))
    ours = transformed(values, scale="unit_norm", bias_trick=True)
    np.testing.assert_allclose(ours, np.column_stack([expected, np.ones(300)]), atol=1e-6)


def test_range_is_one_factor(values):
    centred = values - values.mean(axis=0, dtype=float)
    factor = 127.5 if values.dtype == np.uint8 else np.abs(centred).max()
    np.testing.assert_allclose(transformed(values, scale="range"), centred / factor, atol=1e-6)


def test_a_large_offset_costs_no_precision():
    spread = np.random.default_rng(0).normal(size=(200, 3))
    expected = StandardScaler().fit_transform(spread)
    np.testing.assert_allclose(transformed(spread + 1e9, scale="standard"), expected, atol=1e-5)


@pytest.mark.parametrize("shape", [(400, 30), (1150, 1100), (150, 5000), (1300, 1400)])
@pytest.mark.parametrize("whiten", [True, False])
def test_pca_equals_scikit_learn(shape, whiten, monkeypatch):
    monkeypatch.setattr(
        "imgcls.preprocessing.pca._LARGEST_EXACT", 1200
    )  # the last shape takes power iteration
    monkeypatch.setattr("imgcls.preprocessing.pca._SLAB_VALUES", 2**18)  # the wide ones take several slabs
    rng = np.random.default_rng(0)
    values = (rng.normal(size=(shape[0], 25)) * 0.7 ** np.arange(25)) @ rng.normal(size=(25, shape[1])) + 5
    expected = PCA(6, whiten=whiten, svd_solver="full").fit_transform(values)
    ours = transformed(values.astype(np.float32), pca={"components": 6, "whiten": whiten})
    np.testing.assert_allclose(ours, expected, atol=2e-3 * expected.std())


def test_pca_of_pixels_equals_scikit_learn_and_threads_change_nothing(monkeypatch):
    pixels = load_digits().images.repeat(3, axis=1).repeat(3, axis=2).reshape(1797, -1).astype(np.uint8)
    results = []
    for threads in "13":
        monkeypatch.setenv("IMGCLS_THREADS", threads)
        results.append(transformed(pixels, pca={"components": 40}))
    np.testing.assert_array_equal(*results)
    expected = PCA(40, whiten=True, svd_solver="full").fit_transform(pixels)
    np.testing.assert_allclose(results[0], expected, atol=2e-3)


@pytest.mark.parametrize("width", [8, 2000])
def test_whitening_does_not_blow_up_directions_that_the_data_lacks(width):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(50, 2)) @ rng.normal(size=(2, width))
    deviations = transformed(values, pca={"components": 100}).std(axis=0, ddof=1)
    np.testing.assert_allclose(deviations, [1, 1] + [0] * (min(width, 50) - 2), atol=1e-3)


@pytest.mark.parametrize("scale", ["none", "range", "standard", "unit_norm"])
@pytest.mark.parametrize("pca", [None, {"components": 2}])
def test_wholly_constant_features_become_zeros(scale, pca):
    assert not transformed(np.full((10, 4), 0.1, np.float32), scale=scale, pca=pca).any()

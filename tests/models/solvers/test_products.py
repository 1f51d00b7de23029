import numpy as np
import pytest

from imgcls.core.matrix import Matrix
from imgcls.models.solvers.preconditioner import Spectrum
from imgcls.models.solvers.products import Dense, Streamed


@pytest.mark.parametrize("kind", [Dense, Streamed])
@pytest.mark.parametrize("dtype", [np.uint8, np.float16, np.float32, np.float64])
@pytest.mark.parametrize("bias_trick", [False, True])
@pytest.mark.parametrize(("rows", "width", "units"), [(1, 1, 1), (3, 2, 2), (301, 64, 10), (130, 1631, 7)])
def test_products_equal_float64_ones(kind, dtype, bias_trick, rows, width, units):
    rng = np.random.default_rng(0)
    values = (255 * rng.random((rows + 2, width))).astype(dtype)
    shift, scale = 255 * rng.random(width, np.float32), rng.random(width, np.float32) / 100
    x = Matrix(values, rng.permutation(rows + 2)[:rows], shift, scale, bias_trick)
    weights, gradients = rng.random((units, x.width), np.float32), rng.random((units, rows), np.float32)
    products, span = kind(x), slice(0, rows)
    dense = x.dense(np.float64)
    np.testing.assert_allclose(
        products.scores(products.pack(weights), units, span), weights @ dense.T, atol=1e-4
    )
    np.testing.assert_allclose(products.gradient(gradients, span), gradients @ dense, atol=1e-4)


def test_a_row_is_not_spoiled_by_its_neighbour_in_memory():
    values = np.ones((40, 5), np.float16)
    values[1::2] = np.inf
    products = Streamed(Matrix.of(values, np.arange(0, 40, 2)))
    assert (products.scores(products.pack(np.ones((2, 5), np.float32)), 2, slice(0, 20)) == 5).all()


@pytest.mark.parametrize(("rows", "width"), [(500, 30), (30, 500), (900, 300)])
def test_the_spectrum_finds_the_largest_variances(rows, width):
    rng = np.random.default_rng(0)
    values = (rng.normal(size=(rows, width)) / np.arange(1, width + 1)).astype(np.float32)
    spectrum = Spectrum.of(Matrix.of(values), 60)
    expected = np.linalg.svd(values, compute_uv=False)[:5] ** 2 / rows
    np.testing.assert_allclose(spectrum.variances[::-1][:5], expected, rtol=0.01)
    np.testing.assert_allclose(
        spectrum.directions @ spectrum.directions.T, np.eye(len(spectrum.variances)), atol=1e-3
    )

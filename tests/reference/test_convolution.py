"""The plain layers against SciPy, and their gradients against finite differences."""

import numpy as np
import pytest
from scipy import ndimage, special

from imgcls.reference import convolution as plain
from imgcls.reference import numerical_gradient

RNG = np.random.default_rng(0)
X, FILTERS, BIAS = (RNG.standard_normal(shape) for shape in ((2, 5, 6, 3), (3, 3, 3, 2), 3))

LAYERS = {
    "convolve": (plain.convolve, plain.convolve_backward, [X, FILTERS]),
    "max_pool": (plain.max_pool, lambda dout, x: [plain.max_pool_backward(dout, x)], [X]),
    "max_pool of all": (
        lambda x: plain.max_pool(x, (5, 6)),
        lambda dout, x: [plain.max_pool_backward(dout, x, (5, 6))],
        [X],
    ),
    "batch_norm": (plain.batch_norm, lambda dout, x, _: plain.batch_norm_backward(dout, x), [X, BIAS]),
    "gelu": (plain.gelu, lambda dout, x: [plain.gelu_backward(dout, x)], [2 * X]),
}


@pytest.mark.parametrize("name", LAYERS)
def test_gradients_match_numerical_gradient(name):
    forward, backward, arguments = LAYERS[name]
    dout = np.random.default_rng(1).standard_normal(forward(*arguments).shape)
    gradients = backward(dout, *arguments)
    assert len(gradients) == len(arguments)
    for number, gradient in enumerate(gradients):

        def loss(value, number=number):
            return np.sum(dout * forward(*arguments[:number], value, *arguments[number + 1 :]))

        np.testing.assert_allclose(gradient, numerical_gradient(loss, arguments[number].copy()), atol=1e-6)


def test_convolution_is_scipys_correlation():
    expected = sum(ndimage.correlate(X[1, ..., c], FILTERS[..., c, 1], mode="constant") for c in range(3))
    np.testing.assert_allclose(plain.convolve(X, FILTERS)[1, ..., 1], expected)


def test_pooling_drops_the_odd_row_and_gives_a_tie_to_the_first():
    np.testing.assert_array_equal(plain.max_pool(X), X[:, :4].reshape(2, 2, 2, 3, 2, 3).max(axis=(2, 4)))
    assert plain.max_pool_backward(np.ones((1, 1, 1, 1)), np.ones((1, 2, 2, 1))).ravel().tolist() == [
        1,
        0,
        0,
        0,
    ]


def test_batch_norm_standardises_each_channel_and_gelu_is_exact():
    out = plain.batch_norm(5 * X + 3, BIAS).reshape(-1, 3)
    np.testing.assert_allclose([out.mean(axis=0), out.std(axis=0)], [BIAS, np.ones(3)], atol=1e-6)
    np.testing.assert_allclose(plain.gelu(X), X * special.ndtr(X))

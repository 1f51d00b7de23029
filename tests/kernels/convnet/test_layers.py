"""The tuned layers against the plain ones."""

from itertools import pairwise

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from imgcls.kernels.convnet.layers import Gradient, Layer, Workspace
from imgcls.kernels.convnet.muon import muon
from imgcls.reference import convolution as plain

CASES = {
    "colour": ((16, 16, 3), (32, 32, 64), (True, False, True), 5),
    "grey and odd": ((13, 9, 1), (16, 48, 16), (True, False, True), 7),
    "wider than a block": ((5, 141, 2), (16, 16), (False, True), 2),
    "down to one pixel": ((8, 8, 4), (16, 16, 32, 16), (True, True, True, False), 37),
}


def random_net(shape, widths, pools, count):
    rng = np.random.default_rng(0)

    def normal(*size, scale=1.0):
        return (rng.standard_normal(size) * scale).astype(np.float32)

    patch = 4 * shape[2]
    layers = [
        Layer(normal(3, 3, m, n, scale=m**-0.5 / 3), normal(n), np.exp(normal(2, n, scale=0.3)), pool)
        for (m, n), pool in zip(pairwise((2 * patch, *widths)), pools, strict=True)
    ]
    views = np.column_stack([rng.integers(-2, 3, (count, 2)), rng.integers(2, size=count)])
    return (
        layers,
        normal(patch + 1, patch, scale=0.7),
        normal(count, *shape),
        views,
        normal(count, widths[-1]),
    )


def plain_whitening(images, views, whitening):
    height, width = images.shape[1:3]
    moved = [
        np.pad(image[:, ::-1] if mirrored else image, ((3, 3), (3, 3), (0, 0)), "reflect")[
            3 + down :, 3 + right :
        ][: height + 1, : width + 1]
        for image, (down, right, mirrored) in zip(images.astype(float), views, strict=True)
    ]
    patches = np.moveaxis(sliding_window_view(np.array(moved), (2, 2), (1, 2)), 3, 5)
    response = patches.reshape(len(images), height, width, -1) @ whitening[:-1] + whitening[-1]
    return plain.gelu(np.concatenate([response, -response], axis=3))


def plain_forward(layers, x, training):
    steps = []
    for layer in layers:
        convolved = plain.convolve(x, layer.weights)
        z = plain.max_pool(convolved) if layer.pools else convolved
        normal = plain.batch_norm(z, layer.bias, None if training else layer.moments)
        steps.append((layer, x, convolved, z, normal))
        x = plain.gelu(normal)
    return x, steps


def with_near_ties_settled(x, winners, size):
    """Rounding may give a near tie to either value, so the tuned layer's choice gets a slight lead."""
    (down, across), x = size, x.copy()
    image, row, column, channel = np.indices(plain.max_pool(x, size).shape)
    i, j = np.divmod(winners[image, row, column, channel].astype(int), across)
    x[image, down * row + i, across * column + j, channel] += 1e-3
    return x


def assert_close(tuned, expected):
    np.testing.assert_allclose(tuned, expected, rtol=0, atol=3e-4 * np.abs(expected).max())


@pytest.mark.parametrize("case", CASES)
def test_training_gives_the_plain_layers_features_moments_and_gradients(case):
    layers, whitening, images, views, dfeatures = random_net(*CASES[case])
    space = Workspace(layers, whitening, images.shape[1:], len(images))
    gradients = [Gradient.room_for(layer) for layer in layers]
    for scale in (100, 1):  # what an earlier pass leaves behind must not matter
        features = space.forward(images * scale, views, training=True)
        space.backward(dfeatures, gradients)

    x, steps = plain_forward(layers, plain_whitening(images, views, whitening), training=True)
    assert_close(features, x.max(axis=(1, 2)))
    x = with_near_ties_settled(x, space.last_winners[:, None, None], x.shape[1:3])
    dx = plain.max_pool_backward(dfeatures[:, None, None], x, x.shape[1:3])
    for gradient, winners in zip(gradients[::-1], space.winners[::-1], strict=True):
        layer, x, convolved, z, normal = steps.pop()
        dz, dbias = plain.batch_norm_backward(plain.gelu_backward(dx, normal), z)
        if layer.pools:
            dz = plain.max_pool_backward(dz, with_near_ties_settled(convolved, winners, (2, 2)))
        dx, dweights = plain.convolve_backward(dz, x, layer.weights)
        assert_close(gradient.moments, plain.moments(z))
        assert_close(gradient.bias, dbias)
        assert_close(gradient.weights, dweights)


@pytest.mark.parametrize("case", CASES)
def test_predicting_gives_the_plain_layers_features_whatever_the_other_images(case):
    layers, whitening, images, views, _ = random_net(*CASES[case])
    space = Workspace(layers, whitening, images.shape[1:], len(images))
    features = space.forward(images, views, training=False)
    x, _ = plain_forward(layers, plain_whitening(images, views, whitening), training=False)
    assert_close(features, x.max(axis=(1, 2)))
    np.testing.assert_array_equal(space.forward(images[-1:], views[-1:], training=False), features[-1:])


@pytest.mark.parametrize(("inputs", "outputs"), [(72, 16), (216, 48), (72, 128)])
def test_muon_takes_three_newton_schulz_steps_on_nesterovs_direction(inputs, outputs):
    scales = np.arange(1, outputs + 1, dtype=np.float32)
    arrays = np.random.default_rng(0).standard_normal((3, inputs, outputs), np.float32) * scales
    weights, gradient, velocity = arrays.astype(float)
    muon(*arrays.reshape(3, 1, -1), 0.6, 0.2, np.zeros((4, 1, outputs**2), np.float32))
    velocity = 0.6 * velocity + gradient
    direction = gradient + 0.6 * velocity
    left, values, right = np.linalg.svd(direction / np.linalg.norm(direction), full_matrices=False)
    for _ in range(3):
        values = 3.4445 * values - 4.7750 * values**3 + 2.0315 * values**5
    assert_close(arrays[0], weights * outputs**0.5 / np.linalg.norm(weights) - 0.2 * left * values @ right)
    assert_close(arrays[2], velocity)

import os
import platform
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.linear_model import RidgeClassifier
from sklearn.preprocessing import scale

from imgcls.core.errors import ImgclsError, SettingError
from imgcls.features.patches import Patches
from imgcls.features.patches.dictionary import learn_filters, move_centroids


def fitted(feature, samples, seed=0):
    return feature.fit(samples, np.random.default_rng(seed))


def responses(state, patches):
    centred = patches - patches.mean(axis=-1, keepdims=True)
    normalised = centred / np.sqrt(patches.var(axis=-1, keepdims=True) + 100)
    return normalised @ state["filters"].reshape(len(state["gains"]), -1).T * state["gains"]


def window_weights(positions, regions):
    """Positions × regions, for the whole 3×3 cells in the middle."""
    cells, spare = divmod(positions, 3)
    centres = (np.arange(regions) + 0.75) / (regions + 0.5)
    distances = (np.arange(cells)[:, None] + 0.5) / cells - centres
    weights = np.exp(-0.5 * (distances * (regions + 0.5) / 0.55) ** 2).repeat(3, axis=0)
    return np.pad(weights / weights.sum(axis=0), ((spare // 2, spare - spare // 2), (0, 0)))


def reference(feature, state, images):
    """The definition, in float64 and with the activation maps stored."""
    patches = sliding_window_view(images.astype(float), state["filters"].shape[1:], axis=(1, 2, 3))
    maps = responses(state, patches.reshape(*patches.shape[:3], -1))
    maps = np.maximum(np.stack([maps, -maps], axis=3) - feature.threshold, 0)
    down, across = (window_weights(side, feature.regions) for side in maps.shape[1:3])
    return np.sqrt(np.einsum("nyxsf,yi,xj->nijsf", maps, down, across, optimize=True)).reshape(
        len(images), -1
    )


def assert_follows_definition(feature, samples, seen=None):
    state = fitted(feature, samples)
    seen = samples.read() if seen is None else seen
    expected = reference(feature, state, seen)
    if feature.mirror:
        expected = (expected + reference(feature, state, seen[:, :, ::-1])) / 2
    found = feature.extract(state, samples)
    assert found.dtype == np.float16
    assert found.shape == (len(samples), feature.width(state, samples.shape))
    assert expected.max() > 0.1
    # float16 keeps 11 bits; near 0, the square root magnifies float32's rounding.
    np.testing.assert_allclose(found, expected, rtol=2**-11, atol=5e-4)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(
    filters=st.sampled_from([1, 7, 32, 33, 70]),
    size=st.sampled_from([2, 3, 4, 5, 6, 7, 11]),
    regions=st.integers(1, 4),
    threshold=st.sampled_from([0, 0.3, 0.5]),
    mirror=st.booleans(),
    spare=st.tuples(st.integers(2, 20), st.integers(2, 20)),
    channels=st.sampled_from([1, 3]),
)
def test_any_settings_follow_the_definition(
    pictures, samples_of, filters, size, regions, threshold, mirror, spare, channels
):
    feature = Patches(
        filters=filters, size=size, regions=regions, threshold=threshold, mirror=mirror, dictionary="random"
    )
    assert_follows_definition(feature, samples_of(pictures(6, size + spare[0], size + spare[1], channels)))


@pytest.mark.parametrize("shape", [(8, 8, 1), (28, 28, 1), (32, 32, 3), (5, 90, 3), (64, 64, 3)])
def test_defaults_suit_small_images(pictures, samples_of, shape):
    assert_follows_definition(Patches(filters=40), samples_of(pictures(3, *shape)))


@pytest.mark.parametrize(("side", "channels", "factor"), [(48, 3, 2), (56, 1, 4), (56, 3, 4)])
def test_large_images_are_shrunk(pictures, samples_of, side, channels, factor):
    small = pictures(3, side, side + 4, channels)
    large = np.pad(small.repeat(factor, axis=1).repeat(factor, axis=2), ((0, 0), (0, 1), (0, 1), (0, 0)))
    assert_follows_definition(Patches(filters=8), samples_of(large), seen=small)


def test_mirror_makes_an_image_equal_its_mirror_image(pictures, samples_of):
    samples, feature = samples_of(pictures(4, 20, 21, 3)), Patches(filters=16, mirror=True)
    state = fitted(feature, samples)
    np.testing.assert_array_equal(feature.extract(state, samples), feature.extract(state, samples.mirror()))


def test_the_dictionary_depends_on_the_training_rows_and_the_seed_alone(pictures, samples_of):
    images, feature = pictures(30, 16, 16, 3), Patches(filters=16)
    before = fitted(feature, samples_of(images).select(slice(0, 30, 2)))["filters"]
    images[1::2] = 7
    training = samples_of(images).select(slice(0, 30, 2))
    np.testing.assert_array_equal(fitted(feature, training)["filters"], before)
    assert (fitted(feature, training, seed=1)["filters"] != before).any()


def test_kmeans_finds_planted_directions_of_either_sign():
    rng = np.random.default_rng(0)
    planted = np.linalg.qr(rng.normal(size=(27, 4)))[0].T
    points = rng.choice([-1, 1], (4000, 1)) * np.tile(planted, (1000, 1)) + rng.normal(0, 0.2, (4000, 27))
    centroids = points[:4] / np.linalg.norm(points[:4], axis=1, keepdims=True)
    assert abs(np.sum(centroids * planted, axis=1)).max() < 0.9
    for _ in range(4):
        centroids = move_centroids(centroids, points)
    assert abs(np.sum(centroids * planted, axis=1)).min() > 0.99


def test_photographs_are_told_apart_far_better_than_by_pixels(cifar10):
    samples, labels = cifar10.samples.select(slice(3000)), cifar10.labels[:3000]
    feature = Patches(filters=64)
    table = scale(feature.extract(fitted(feature, samples.select(slice(2000))), samples).astype(float))
    head = RidgeClassifier(alpha=200).fit(table[:2000], labels[:2000])
    assert head.score(table[2000:], labels[2000:]) > 0.5  # a linear model on all 50,000 rows of pixels: 41%


def test_filters_ignore_brightness_and_respond_with_unit_strength(pictures):
    patches = pictures(3000, 5, 5, 3).reshape(3000, -1)
    filters, gains = learn_filters(patches, 50, 2, np.random.default_rng(0))
    assert not filters.sum(axis=1).any()
    assert abs(filters).max(axis=1).min() >= 125
    strength = np.mean(responses({"filters": filters, "gains": gains}, patches.astype(float)) ** 2)
    assert strength == pytest.approx(1, abs=0.02)


def test_blank_training_images_are_harmless(pictures, samples_of):
    blank, feature = samples_of(np.full((1, 12, 12, 3), 9, np.uint8)), Patches(filters=8)
    state = fitted(feature, blank)
    assert not feature.extract(state, blank).any()
    assert np.isfinite(feature.extract(state, samples_of(pictures(3, 12, 12, 3)))).all()


@pytest.mark.parametrize(("options", "key"), [({"size": 16}, "size"), ({"shrink": 4}, "shrink")])
def test_patches_that_do_not_fit_are_refused(options, key):
    with pytest.raises(SettingError, match="17×19") as caught:
        Patches(**options).width({}, (17, 19, 3))
    assert caught.value.key == f"features.patches.{key}"


def test_a_dictionary_from_other_settings_is_refused(pictures, samples_of):
    samples = samples_of(pictures(2, 12, 12, 3))
    with pytest.raises(ImgclsError, match="does not fit its settings"):
        Patches(filters=4).extract(fitted(Patches(filters=8), samples), samples)


def test_a_table_that_no_memory_holds_is_refused_before_learning(pictures, samples_of):
    many = samples_of(pictures(1, 12, 12, 3)).select(np.zeros(10**6, np.intp))
    with pytest.raises(ImgclsError, match=r"Lower features\.patches\.filters"):
        fitted(Patches(filters=65_536, regions=16), many)


def test_a_processor_without_byte_products_follows_the_definition():
    if platform.machine().lower() not in ("x86_64", "amd64"):
        pytest.skip("compiles for another x86 processor")
    target = {"NUMBA_CPU_NAME": "x86-64", "NUMBA_CPU_FEATURES": "+sse2"}
    test = f"{__file__}::test_defaults_suit_small_images"
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", test], env=os.environ | target, capture_output=True
    )
    assert done.returncode == 0, done.stdout.decode()

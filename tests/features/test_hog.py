import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from skimage.feature import hog

from imgcls.core.errors import SettingError
from imgcls.features.hog import Hog

NORMS = {"l1": "L1", "l1_sqrt": "L1-sqrt", "l2": "L2", "l2_hys": "L2-Hys"}


def assert_equals_scikit_image(feature, samples):
    cell = feature.cell_side(samples.shape)
    layout = feature.orientations, (cell, cell), (feature.block, feature.block), NORMS[feature.norm]
    expected = [
        hog(image, *layout, channel_axis=-1) if image.shape[2] == 3 else hog(image[:, :, 0], *layout)
        for image in samples.read()
    ]
    found = feature.extract({}, samples)
    assert found.dtype == np.float32
    assert found.shape[1] == feature.width({}, samples.shape)
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-5)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(
    orientations=st.one_of(st.integers(1, 18), st.integers(1, 180)),
    cell=st.integers(1, 9),
    block=st.integers(1, 3),
    norm=st.sampled_from(list(NORMS)),
    spare=st.tuples(st.integers(0, 13), st.integers(0, 13)),
    channels=st.sampled_from([1, 3]),
)
def test_any_settings_equal_scikit_image(
    pictures, samples_of, orientations, cell, block, norm, spare, channels
):
    images = pictures(3, cell * block + spare[0], cell * block + spare[1], channels)
    feature = Hog(orientations=orientations, cell=cell, block=block, norm=norm)
    assert_equals_scikit_image(feature, samples_of(images))


@pytest.mark.parametrize(
    ("shape", "cell"),
    [
        ((8, 8, 1), 2),
        ((28, 28, 1), 7),
        ((32, 32, 3), 8),
        ((96, 96, 3), 12),
        ((224, 224, 3), 28),
        ((2, 50, 3), 1),
    ],
)
def test_defaults_suit_any_size(pictures, samples_of, shape, cell):
    assert Hog().cell_side(shape) == cell
    assert_equals_scikit_image(Hog(), samples_of(pictures(3, *shape)))


def test_photographs_equal_scikit_image(cifar10):
    assert_equals_scikit_image(Hog(), cifar10.samples.select(slice(2000)))


def test_equally_steep_channels_are_settled_as_scikit_image_does(samples_of):
    """Pairs of gradients of one length, where the last bit of `hypot` may still tell them apart."""
    by_length = {}
    for down in range(256):
        for across in range(down + 1):
            by_length.setdefault(down**2 + across**2, []).append((down, across))
    pairs = [group[:2] for group in by_length.values() if len(group) > 1]
    images = np.zeros((1, 3, 3 * len(pairs), 3), np.uint8)
    images[0, 2, 1::3, :2], images[0, 1, 2::3, :2] = np.transpose(pairs, (2, 0, 1))
    assert_equals_scikit_image(Hog(cell=3, block=1), samples_of(images))


@pytest.mark.parametrize("norm", NORMS)
def test_a_flat_image_gives_zeros(samples_of, norm):
    assert not Hog(norm=norm).extract({}, samples_of(np.full((1, 16, 16, 3), 200, np.uint8))).any()


@pytest.mark.parametrize(("options", "key"), [({"cell": 17}, "cell"), ({"block": 5}, "block")])
def test_a_block_that_does_not_fit_is_refused(options, key):
    with pytest.raises(SettingError, match="32×40") as caught:
        Hog(**options).width({}, (32, 40, 3))
    assert caught.value.key == f"features.hog.{key}"

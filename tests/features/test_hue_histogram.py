import numpy as np
import pytest
from skimage.color import rgb2hsv

from imgcls.features.hue_histogram import HueHistogram


def reference(image, bins):
    # A hue on an edge belongs to the bin above. Any other lies at least 1/1530 of a bin from every edge.
    chosen = np.floor(rgb2hsv(image)[..., 0] * bins + 1e-6).astype(int)
    return np.bincount(chosen.ravel(), minlength=bins) / chosen.size


@pytest.mark.parametrize("shape", [(1, 1), (8, 8), (32, 32), (45, 77)])
@pytest.mark.parametrize("bins", [1, 10, 25, 360])
def test_equals_a_histogram_of_scikit_images_hues(pictures, samples_of, shape, bins):
    images = pictures(6, *shape, 3)
    found = HueHistogram(bins=bins).extract({}, samples_of(images))
    assert found.dtype == np.float32
    np.testing.assert_allclose(found, [reference(image, bins) for image in images], atol=1e-7)


@pytest.mark.parametrize("bins", [25, 359, 360])
def test_every_possible_hue_finds_its_bin(samples_of, bins):
    """Hue depends only on differences between channels, so the colours with a channel at 0 hold them all."""
    faces = np.stack([*np.indices((256, 256)), np.zeros((256, 256))], axis=-1).astype(np.uint8)
    images = np.stack([np.roll(faces, turn, axis=-1) for turn in range(3)])
    found = HueHistogram(bins=bins).extract({}, samples_of(images))
    np.testing.assert_array_equal(found, [reference(image, bins) for image in images])


def test_one_channel_counts_as_three_equal_ones(pictures, samples_of):
    grey = pictures(3, 9, 9, 1)
    found = HueHistogram().extract({}, samples_of(grey))
    np.testing.assert_array_equal(found, HueHistogram().extract({}, samples_of(grey.repeat(3, axis=3))))
    assert (found[:, 0] == 1).all()

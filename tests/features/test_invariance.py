"""An image's features depend on that image alone."""

import numpy as np
import pytest

from imgcls.features import in_threads
from imgcls.features.hog import Hog
from imgcls.features.hue_histogram import HueHistogram
from imgcls.features.patches import Patches

pytestmark = pytest.mark.parametrize(
    "feature", [Hog(), HueHistogram(), Patches(filters=100)], ids=lambda feature: feature.type
)


def described(feature, samples):
    return feature.extract(feature.fit(samples, np.random.default_rng(0)), samples)


def test_threads_and_task_size_change_nothing(feature, pictures, samples_of, monkeypatch):
    samples = samples_of(pictures(40, 24, 27, 3))
    monkeypatch.setenv("IMGCLS_THREADS", "1")
    alone = described(feature, samples)
    monkeypatch.setenv("IMGCLS_THREADS", "3")
    monkeypatch.setattr(in_threads, "_BYTES_PER_TASK", 7 * 24 * 27 * 3)
    np.testing.assert_array_equal(described(feature, samples), alone)


def test_chosen_and_mirrored_rows_equal_their_copies(feature, pictures, samples_of):
    images, rows = pictures(12, 16, 21, 3), np.array([9, 2, 2, 11])
    state = feature.fit(samples_of(images), np.random.default_rng(0))
    found = feature.extract(state, samples_of(images).select(rows).mirror())
    np.testing.assert_array_equal(found, feature.extract(state, samples_of(images[:, :, ::-1].copy()))[rows])

import numpy as np
import pytest

from imgcls.core.samples import Samples
from imgcls.support.cache import content_key


@pytest.fixture(scope="session")
def samples_of():
    """Wraps an N×H×W×C array."""

    def wrap(images):
        ids = np.array([int(content_key(image)[:16], 16) for image in images], np.uint64)
        return Samples(images, ids, np.arange(len(images)))

    return wrap


@pytest.fixture(scope="session")
def pictures():
    """Makes seeded images that take turns: smooth with faint noise, full-range noise, black and white."""

    def make(count, height, width, channels, seed=0):
        rng = np.random.default_rng(seed)
        images = rng.integers(0, 256, (count, height, width, channels))
        walk = rng.normal(0, 1.5, images[::3].shape).cumsum(axis=1).cumsum(axis=2)
        images[::3] = np.clip(128 + walk, 0, 255)
        images[2::3] = 255 * (images[2::3] > 127)
        return images.astype(np.uint8)

    return make

import warnings

import numpy as np
import pytest

from tests.helpers import noisy_images, write_classes


@pytest.fixture(autouse=True)
def no_warnings():
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        warnings.simplefilter("error", RuntimeWarning)
        warnings.simplefilter("ignore", DeprecationWarning)  # some are user warnings too
        yield


@pytest.fixture
def photos(tmp_path):
    """So noisy that every model makes mistakes."""
    return write_classes(tmp_path / "photos", ["ant", "bee", "cat"], 30, size=8, noise=250)


@pytest.fixture
def many_classes(tmp_path):
    def write(count):
        labels = np.arange(6 * count) % count
        names = np.array([f"kind_{label}" for label in labels])
        np.savez(tmp_path / "many.npz", x=noisy_images(labels, size=4, noise=70), y=names)
        return tmp_path / "many.npz"

    return write

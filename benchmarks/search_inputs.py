"""Training rows and queries for the search benchmarks."""

import itertools
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from imgcls.data.load import load_dataset
from imgcls.data.settings import DataSettings
from imgcls.features.hog import Hog

Array = NDArray[Any]
Sides = tuple[Array, Array]


@cache
def _cifar10() -> Any:
    return load_dataset(DataSettings(source="cifar10"))


def _split(rows: Array, train: int, queries: int) -> Sides:
    return rows[:train].reshape(train, -1), rows[-queries:].reshape(queries, -1)


def cifar10(train: int = 50_000, queries: int = 10_000) -> Sides:
    return _split(_cifar10().samples.store, train, queries)


def cifar10_labels() -> Array:
    return np.asarray(_cifar10().labels)


def fashion() -> Sides:
    return _split(load_dataset(DataSettings(source="fashion-mnist")).samples.store, 60_000, 10_000)


def noise() -> Sides:
    return _split(np.random.default_rng(0).integers(0, 256, (60_000, 3072), np.uint8), 50_000, 10_000)


def gaussian(width: int) -> Sides:
    return _split(np.random.default_rng(0).standard_normal((60_000, width), np.float32), 50_000, 10_000)


def photographs(side: int, train: int, queries: int) -> Sides:
    """Crops of the photographs in scikit-image and scikit-learn. No query is from a training photograph."""
    from skimage import data
    from sklearn.datasets import load_sample_images

    rng = np.random.default_rng(0)

    def crops(photos: list[Array], count: int) -> Array:
        pictures, rows = (
            [Image.fromarray(photo) for photo in photos],
            np.empty((count, 3 * side**2), np.uint8),
        )
        for row, picture in zip(rows, itertools.cycle(pictures), strict=False):
            size = rng.integers(side, min(*picture.size, 2 * side) + 1)
            left, top = (rng.integers(length - size + 1) for length in picture.size)
            box = left, top, left + size, top + size
            row[:] = np.ravel(picture.resize((side, side), Image.Resampling.BILINEAR, box))
        return rows

    china, flower = load_sample_images().images
    known = [china, data.astronaut(), data.coffee(), data.hubble_deep_field(), data.immunohistochemistry()]
    return crops(known, train), crops([flower, data.chelsea(), data.rocket()], queries)


def copies(distinct: int) -> Sides:
    train, queries = cifar10()
    return train[np.random.default_rng(0).integers(0, distinct, len(train))], queries


def hog() -> Sides:
    return _split(Hog().extract({}, _cifar10().samples).astype(np.float32), 40_000, 10_000)


def wide_features() -> Sides:
    """4,608 rectified random projections of half-size grey images."""
    grey = _cifar10().samples.store[:30_000, ::2, ::2, 1].reshape(-1, 256).astype(np.float32) / 128 - 1
    weights = np.random.default_rng(0).standard_normal((256, 4608), np.float32)
    return _split(np.maximum(0, grey @ weights), 25_000, 5_000)


def shifted_and_flipped(path: str) -> None:
    """Write 500,000 rows: the training images, shifted five ways, plain and mirrored."""
    images = _cifar10().samples.store[:50_000]
    out = np.lib.format.open_memmap(path, "w+", np.uint8, (10, *images.shape))
    for number, shift in enumerate([(0, 0), (0, 2), (0, -2), (2, 0), (-2, 0)]):
        out[2 * number] = np.roll(images, shift, axis=(1, 2))
        out[2 * number + 1] = out[2 * number][:, :, ::-1]
    out.flush()

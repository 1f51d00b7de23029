"""Training rows and queries for the search benchmarks."""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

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


def mosaics(side: int, train: int, queries: int) -> Sides:
    """Large images tiled from CIFAR-10. They have more detail than enlarged ones, so less can be pruned."""
    tiles = np.random.default_rng(0).integers(0, 60_000, (train + queries, side // 32, side // 32))
    return _split(_cifar10().samples.store[tiles].transpose(0, 1, 3, 2, 4, 5), train, queries)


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

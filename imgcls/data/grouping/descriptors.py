"""Short vectors that stay close when a picture is relit, shifted or slightly turned.

A picture is described by how much of its gradient points each of 8 ways in each of 4×4 windows, as in SIFT.
It is also described as it would look cropped, turned or mirrored: those are its views.
"""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from imgcls.data.grouping.filters import SIDE, Floats, Greys, blur, in_blocks

_DIRECTIONS = 8
_CELLS = 8
_WINDOWS = 4
_WIDTH = 63
_SAMPLE = 256
_WHITENING = 0.35
"""The power of its variance by which each principal component is divided; 0.5 would whiten fully."""


def _warp(scale: float, degrees: float, x: float = 0, y: float = 0) -> NDArray[np.float64]:
    cos, sin = scale * np.cos(np.radians(degrees)), scale * np.sin(np.radians(degrees))
    return np.array([[cos, -sin, x], [sin, cos, y]])


_PLACES = np.array([(0, 0), (-1, -1), (-1, 1), (1, -1), (1, 1)])
_UPRIGHT = [
    _warp(1, 0),
    *(_warp(0.88, turn, *place) for turn in (-7, 7) for place in 2.3 * _PLACES),
    *(_warp(0.7, 0, *place) for place in 3.3 * _PLACES),
]
_TURNED = [_warp(1, turn) for turn in (90, 180, 270)]
VIEWS = np.array([warp * [[side], [1]] for warp in _UPRIGHT + _TURNED for side in (1, -1)], np.float32)
"""V×2×3 affine maps from a view's pixels to the picture's, about their centres. The first is the identity."""


def gradient_maps(greys: Greys) -> NDArray[np.uint8]:
    """N×512: the gradient in each direction and each of 8×8 cells, relative to the contrast around it."""

    def describe(grey: Floats) -> NDArray[np.uint8]:
        down, across = np.gradient(blur(grey, 0.7), axis=(1, 2))
        energy = np.asarray(down * down + across * across)
        weight = 1 / ((np.sqrt(blur(energy, 3)) + 0.5) * (np.sqrt(energy) + 1e-3))
        maps = np.empty((len(grey), 2, _DIRECTIONS // 2, _CELLS, _CELLS), np.float32)
        diagonals = (across + down) * 0.5**0.5, (down - across) * 0.5**0.5
        for direction, slope in enumerate((across, diagonals[0], down, diagonals[1])):
            strength = slope * slope * weight
            maps[:, 0, direction] = forward = blur(strength * (slope > 0), 1.7, _CELLS)
            maps[:, 1, direction] = blur(strength, 1.7, _CELLS) - forward
        return np.rint(maps.reshape(len(grey), -1) * 200).clip(0, 255).astype(np.uint8)

    return in_blocks(describe, greys)


class Descriptors:
    """Unit vectors along the principal components of one set of pictures, which must be in random order."""

    def __init__(self, greys: Greys) -> None:
        self.maps = gradient_maps(greys)
        pooling = _pooling()
        upright = pooling[: 2 * len(_UPRIGHT)]
        sample = (self.maps[:_SAMPLE].astype(np.float32) @ upright).reshape(-1, pooling.shape[2])
        mean = sample.mean(axis=0)
        variances, axes = np.linalg.eigh((sample - mean).T @ (sample - mean) / len(sample))
        projection = axes[:, -_WIDTH:] / (variances[-_WIDTH:] + 0.1 * variances.mean() + 1e-3) ** _WHITENING
        self.weights, self.offset = np.hstack(pooling @ projection), mean @ projection

    def of(self, rows: NDArray[np.intp], views: int = len(VIEWS)) -> Floats:
        """rows × the first `views` × 63."""
        products = self.maps[rows].astype(np.float32) @ self.weights[:, : views * _WIDTH]
        products -= np.tile(self.offset, views)
        return normalise(products.reshape(len(rows), views, _WIDTH))


def normalise(vectors: Floats) -> Floats:
    """Scale to unit length, in place."""
    vectors /= np.sqrt(np.vecdot(vectors, vectors) + 1e-12)[..., None]
    return vectors


@cache
def _pooling() -> Floats:
    """V×512×128: from a picture's gradient maps to the windows of each view."""
    cells, windows = _grid(_CELLS, SIDE), _grid(_WINDOWS, 26)
    angles = np.arange(_DIRECTIONS) * (2 * np.pi / _DIRECTIONS)
    directions = np.stack([np.cos(angles), np.sin(angles)])
    matrices = []
    for view in VIEWS:
        linear, scale = view[:, :2], np.hypot(*view[:, 0])
        centres = linear @ windows + view[:, 2:]
        near = np.exp(-((cells[:, :, None] - centres[:, None]) ** 2).sum(axis=0) / (2 * (2.5 * scale) ** 2))
        apart = np.arccos((directions.T @ linear @ directions / scale).clip(-1, 1))
        matrices.append(np.kron(np.maximum(1 - apart / angles[1], 0), near / near.sum(axis=0)))
    return np.array(matrices, np.float32)


def _grid(count: int, width: float) -> NDArray[np.float64]:
    """x and y of the centres of count × count squares that fill `width` pixels about the origin."""
    centres = ((np.arange(count) + 0.5) / count - 0.5) * width
    return np.reshape(np.meshgrid(centres, centres), (2, -1))

"""Grey 32×32 thumbnails, and blurring many of them at once."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from imgcls.support.threads import map_threads, spans

SIDE = 32
Greys = NDArray[np.uint8]
"""N×32×32."""
Floats = NDArray[np.float32]

_BLOCK = 96
_LUMA = {1: np.array([1], np.float32), 3: np.array([0.299, 0.587, 0.114], np.float32)}


def in_blocks(function: Callable[[Floats], NDArray[Any]], images: NDArray[np.uint8]) -> NDArray[Any]:
    """`function` of the images as floats, a cache's worth at a time."""
    blocks = spans(len(images), _BLOCK)
    return np.concatenate(map_threads(lambda span: function(images[span].astype(np.float32)), blocks))


def to_grey(thumbnails: NDArray[np.uint8]) -> Greys:
    luma = _LUMA[thumbnails.shape[3]]
    grey = in_blocks(lambda block: np.rint(block.reshape(-1, len(luma)) @ luma).astype(np.uint8), thumbnails)
    return grey.reshape(thumbnails.shape[:3])


def blur(grey: Floats, sigma: float, side: int = SIDE) -> Floats:
    """A Gaussian blur of square images, sampled at side × side points. `sigma` is in the images' pixels."""
    own = grey.shape[-1]
    weights = _gaussian(sigma, own, side)
    return np.asarray(weights @ (grey.reshape(-1, own) @ weights.T).reshape(-1, own, side))


@cache
def _gaussian(sigma: float, own: int, side: int) -> Floats:
    centres = (np.arange(side) + 0.5) * own / side - 0.5
    weights = np.exp(-0.5 * ((centres[:, None] - np.arange(own)) / sigma) ** 2)
    weights[weights < 1e-4] = 0  # the far tails are subnormal numbers, which are slow
    return np.asarray(weights / weights.sum(axis=1, keepdims=True), np.float32)

"""The layers of a convolutional net, forward and backward.

Images are N × H × W × C. Each `backward` takes the gradient of the loss with respect to the layer's output,
and then the layer's own arguments. It returns the gradients with respect to those arguments.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

EPSILON = 1e-5
_ALL_BUT_CHANNELS = (0, 1, 2)
_BORDER = ((0, 0), (1, 1), (1, 1), (0, 0))


def convolve(x: Array, filters: Array) -> Array:
    """out[n, y, x] = Σᵢⱼ x[n, y + i − 1, x + j − 1] · filters[i, j], with zeros outside the image.

    `filters` is 3 × 3 × inputs × outputs.
    """
    count, height, width, _ = x.shape
    padded = np.pad(x, _BORDER)
    out = np.zeros((count, height, width, filters.shape[3]))
    for i, j in np.ndindex(3, 3):
        out += padded[:, i : i + height, j : j + width] @ filters[i, j]
    return out


def convolve_backward(dout: Array, x: Array, filters: Array) -> tuple[Array, Array]:
    _, height, width, _ = x.shape
    padded = np.pad(x, _BORDER)
    dpadded, dfilters = np.zeros(padded.shape), np.zeros(filters.shape)
    for i, j in np.ndindex(3, 3):
        window = np.s_[:, i : i + height, j : j + width]
        dpadded[window] += dout @ filters[i, j].T
        dfilters[i, j] = np.tensordot(padded[window], dout, (_ALL_BUT_CHANNELS, _ALL_BUT_CHANNELS))
    return dpadded[:, 1:-1, 1:-1], dfilters


def max_pool(x: Array, size: tuple[int, int] = (2, 2)) -> Array:
    """The largest value in each window of `size`. Rows and columns that fill no window are dropped."""
    return np.asarray(np.max([x[place] for place in _places(x, size)], axis=0))


def max_pool_backward(dout: Array, x: Array, size: tuple[int, int] = (2, 2)) -> Array:
    """All of a window's gradient goes to its largest value; in a tie, to the first."""
    places = _places(x, size)
    winners = np.argmax([x[place] for place in places], axis=0)
    dx = np.zeros(x.shape)
    for number, place in enumerate(places):
        dx[place] = dout * (winners == number)
    return dx


def _places(x: Array, size: tuple[int, int]) -> list[tuple[slice, ...]]:
    """For each place in a window, the index that takes it from every window."""
    down, across = size
    height, width = x.shape[1] // down * down, x.shape[2] // across * across
    return [np.s_[:, i:height:down, j:width:across] for i, j in np.ndindex(size)]


def moments(x: Array) -> tuple[Array, Array]:
    """Each channel's mean and variance."""
    return x.mean(_ALL_BUT_CHANNELS), x.var(_ALL_BUT_CHANNELS)


def batch_norm(x: Array, bias: Array, remembered: tuple[Array, Array] | None = None) -> Array:
    """(x − mean) / √variance + bias: by the moments of `x` in training, by `remembered` ones afterwards."""
    mean, variance = moments(x) if remembered is None else remembered
    return np.asarray((x - mean) / np.sqrt(variance + EPSILON) + bias)


def batch_norm_backward(dout: Array, x: Array) -> tuple[Array, Array]:
    """The gradients of `x` and of the bias, in training.

    Shifting or stretching a whole channel changes no output, so those two parts of `dout` are taken away.
    """
    mean, variance = moments(x)
    deviation = np.sqrt(variance + EPSILON)
    normal = (x - mean) / deviation
    shift, stretch = dout.mean(_ALL_BUT_CHANNELS), (dout * normal).mean(_ALL_BUT_CHANNELS)
    return (dout - shift - stretch * normal) / deviation, dout.sum(_ALL_BUT_CHANNELS)


def gelu(x: Array) -> Array:
    """x·Φ(x), a smooth max(0, x). Φ(x) is the chance that a standard normal number is below x."""
    return np.asarray(x * _below(x))


def gelu_backward(dout: Array, x: Array) -> Array:
    density = np.exp(-x * x / 2) / math.sqrt(2 * math.pi)
    return np.asarray(dout * (_below(x) + x * density))


def _below(x: Array) -> Array:
    return np.asarray((1 + np.vectorize(math.erf)(x / math.sqrt(2))) / 2)

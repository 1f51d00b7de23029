"""Lays out the arrays of the net's layers, and runs the kernels on them, forward and backward."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from imgcls.kernels.convnet.convolution import convolve, convolve_backward
from imgcls.kernels.convnet.ends import pool_all, pool_all_backward, whiten
from imgcls.kernels.convnet.normalisation import EPSILON, Size, activate, activate_backward, measure
from imgcls.kernels.convnet.winograd import PLANES, TILE, transform_filters
from imgcls.kernels.memory import LINE_FLOATS, aligned_zeros, round_up

Floats = NDArray[np.float32]

_BLOCK = 64  # tiles, in whole register tiles: with fewer, fetching the filters takes longer than using them


def _planes(values: int) -> tuple[int, int]:
    """Planes that each take an odd number of cache lines, and so fall in different cache sets."""
    return PLANES, (round_up(values, LINE_FLOATS) // LINE_FLOATS | 1) * LINE_FLOATS


def _tiled(length: int) -> int:
    return round_up(length, TILE)


class Layer:
    """Convolution, perhaps 2×2 max-pooling, batch norm and GELU. Call `refresh` after new `weights`."""

    def __init__(self, weights: Floats, bias: Floats, moments: Floats, pools: bool) -> None:
        """`weights` are 3 × 3 × inputs × outputs; `moments` are the mean and variance for predicting."""
        self.weights, self.bias, self.moments, self.pools = weights, bias, moments, pools
        self.inputs, self.outputs = weights.shape[2:]
        self.planes, self.turned = aligned_zeros(2, *_planes(self.inputs * self.outputs))
        self.refresh()

    def refresh(self) -> None:
        transform_filters(self.weights, self.planes)
        transform_filters(np.ascontiguousarray(self.weights.swapaxes(2, 3)), self.turned)

    def folded(self) -> tuple[Floats, Floats]:
        """Filters and a bias that do the work of batch norm too, when predicting."""
        gain = 1 / np.sqrt(self.moments[1] + EPSILON)
        return self.weights * gain, self.bias - self.moments[0] * gain


class Gradient(NamedTuple):
    """What one layer learns from some images."""

    weights: Floats
    bias: Floats
    moments: Floats

    @classmethod
    def room_for(cls, layer: Layer) -> "Gradient":
        return cls(*(aligned_zeros(*each.shape) for each in (layer.weights, layer.bias, layer.moments)))


class _Maps(NamedTuple):
    """One image's shapes before and after a layer's convolution, its size then, and a block's planes."""

    x: tuple[int, int, int]
    z: tuple[int, int, int]
    size: Size
    v: tuple[int, int]
    m: tuple[int, int]

    @classmethod
    def of(cls, layer: Layer, size: Size) -> "_Maps":
        (rows, columns), stride = map(_tiled, size), 2 if layer.pools else 1
        inputs = round_up(layer.inputs, LINE_FLOATS)
        x, z = (rows + 2, columns + 2, layer.inputs), (rows // stride, columns // stride, layer.outputs)
        left = size[0] // stride, size[1] // stride
        return cls(x, z, left, _planes(_BLOCK * inputs), _planes(_BLOCK * layer.outputs))


class Workspace:
    """One thread's room to take up to `count` images of `shape` through the layers and back."""

    def __init__(self, layers: Sequence[Layer], whitening: Floats, shape: Sequence[int], count: int) -> None:
        """`whitening` is (2·2·channels + 1) × (2·2·channels): the first layer's filters, then its biases."""
        self._layers, self._maps, size = layers, [], (shape[0], shape[1])
        for layer in layers:
            self._maps.append(_Maps.of(layer, size))
            size = self._maps[-1].size
        self._whitening = aligned_zeros(len(whitening), LINE_FLOATS)
        self._whitening[:, : whitening.shape[1]] = whitening
        last = (size[0] + 2, size[1] + 2, layers[-1].outputs)
        shapes = [*(maps.x for maps in self._maps), last, *(maps.z for maps in self._maps)]
        kept = _end_to_end([(count, *each) for each in shapes])
        self._x, self._z = kept[: len(layers) + 1], kept[len(layers) + 1 :]
        self.winners = [
            np.empty((count * layer.pools, *maps.z), np.uint8)
            for layer, maps in zip(layers, self._maps, strict=True)
        ]
        # The layers take turns with these, which so stay in the cache.
        self._dx = [self._x[0][:0], *_sharing_memory([x.shape for x in self._x[1:]])]
        self._v = _sharing_memory([maps.v for maps in self._maps])
        self._m = _sharing_memory([maps.m for maps in self._maps])
        self._sums = _sharing_memory([layer.planes.shape for layer in layers])
        self.last_winners = aligned_zeros(count, layers[-1].outputs)
        self._moments: list[Floats] = []

    def forward(self, images: Floats, views: NDArray[np.int64], training: bool) -> Floats:
        """Images × the last layer's outputs. In `training`, the layers normalise by these images' moments."""
        count, self._moments = len(images), []
        whiten(images, views, self._whitening, self._x[0])
        for n, (layer, maps) in enumerate(zip(self._layers, self._maps, strict=True)):
            x, z = self._x[n][:count], self._z[n][:count]
            convolve(x, layer.planes, z, self.winners[n], _BLOCK, self._v[n], self._m[n])
            self._moments.append(np.zeros((2, layer.outputs), np.float32) if training else layer.moments)
            if training:
                measure(z, maps.size, self._moments[n])
            activate(z, maps.size, self._moments[n], layer.bias, self._x[n + 1])
        features = np.empty((count, self._layers[-1].outputs), np.float32)
        pool_all(self._x[-1][:count], self._maps[-1].size, features, self.last_winners)
        return features

    def backward(self, dfeatures: Floats, gradients: Sequence[Gradient]) -> None:
        """Fill in each layer's gradient, from that of what `forward` has just given in training."""
        count = len(dfeatures)
        pool_all_backward(dfeatures, self.last_winners, self._maps[-1].size, self._dx[-1][:count])
        for n, (layer, maps) in reversed(list(enumerate(zip(self._layers, self._maps, strict=True)))):
            x, z = self._x[n][:count], self._z[n][:count]
            dw, sums = gradients[n].weights, np.zeros((2, layer.outputs), np.float32)
            activate_backward(z, maps.size, self._moments[n], layer.bias, self._dx[n + 1], sums)
            room = self._v[n], self._m[n], self._sums[n]
            convolve_backward(x, layer.turned, z, self.winners[n], self._dx[n], dw, _BLOCK, *room)
            gradients[n].bias[:], gradients[n].moments[:] = sums[0], self._moments[n]


def _sharing_memory(shapes: Sequence[tuple[int, ...]]) -> list[Floats]:
    memory = aligned_zeros(max(map(math.prod, shapes)))
    return [memory[: math.prod(shape)].reshape(shape) for shape in shapes]


def _end_to_end(shapes: Sequence[tuple[int, ...]]) -> list[Floats]:
    """NumPy asks for huge pages for one large array. And a vector may safely overrun a map's last pixel."""
    sizes = [math.prod(shape) for shape in shapes]
    parts = np.split(aligned_zeros(sum(sizes)), np.cumsum(sizes[:-1]))
    return [part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)]

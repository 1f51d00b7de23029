"""Batch normalisation with a bias and no scale, and the GELU that follows it.

`size` is the image's height and width within a map. `moments` are each channel's mean and variance.
"""

from typing import Any

import numpy as np

from imgcls.kernels.convnet.gelu import gelu, gelu_derivative
from imgcls.kernels.jit import helper, kernel
from imgcls.kernels.memory import LINE_FLOATS as LINE
from imgcls.kernels.simd import fma, load, maximum, prefetch, sqrt, store, zeros

EPSILON = 1e-5

Size = tuple[int, int]


@helper
def row_start(array: Any, image: int, y: int, border: int) -> int:
    _, rows, columns, channels = array.shape
    return int(((image * rows + y + border) * columns + border) * channels)


@helper
def _fetch_next_image(array: Any, at: int) -> None:
    prefetch(array, at + array.shape[1] * array.shape[2] * array.shape[3])


@helper
def _mean_and_gain(moments: Any, c: int) -> tuple[Any, Any]:
    return load(moments, c, LINE), 1 / sqrt(load(moments, moments.shape[1] + c, LINE) + EPSILON)


@helper
def _add(sums: Any, c: int, first: Any, second: Any) -> None:
    store(sums, c, load(sums, c, LINE) + first)
    store(sums, sums.shape[1] + c, load(sums, sums.shape[1] + c, LINE) + second)


@kernel(_nrt=False)
def measure(z: Any, size: Size, moments: Any) -> None:
    """Fill in `moments`, which must be zero."""
    (height, width), channels = size, z.shape[3]
    for image in range(len(z)):
        for c in range(0, channels, LINE):
            # Measuring from the first pixel keeps a large mean from drowning a small variance.
            origin = load(z, c, LINE)
            first = second = zeros(np.float32, LINE, 1)
            for y in range(height):
                start = row_start(z, image, y, 0) + c
                for x in range(width):
                    _fetch_next_image(z, start + x * channels)
                    value = load(z, start + x * channels, LINE) - origin
                    first, second = first + value, fma(value, value, second)
            _add(moments, c, first, second)
    share = 1 / (len(z) * height * width)
    for c in range(0, channels, LINE):
        mean = load(moments, c, LINE) * share
        store(moments, c, mean + load(z, c, LINE))
        store(moments, channels + c, maximum(load(moments, channels + c, LINE) * share - mean * mean, 0))


@kernel(_nrt=False)
def activate(z: Any, size: Size, moments: Any, bias: Any, out: Any) -> None:
    """out = GELU((z − mean) / √variance + bias), inside its border."""
    (height, width), channels = size, z.shape[3]
    for image in range(len(z)):
        for c in range(0, channels, LINE):
            (mean, gain), offset = _mean_and_gain(moments, c), load(bias, c, LINE)
            for y in range(height):
                source, target = row_start(z, image, y, 0) + c, row_start(out, image, y, 1) + c
                for at in range(0, width * channels, channels):
                    _fetch_next_image(out, target + at)
                    store(out, target + at, gelu(fma(load(z, source + at, LINE) - mean, gain, offset)))


@kernel(_nrt=False)
def activate_backward(z: Any, size: Size, moments: Any, bias: Any, dout: Any, sums: Any) -> None:
    """Replace `z` by its gradient, through `activate` and `measure`. `dout` is used up.

    `sums` must be zero. Its first row becomes the gradient of the bias.
    """
    (height, width), (images, rows, columns, channels) = size, z.shape
    zero = zeros(np.float32, LINE, 1)
    for image in range(images):
        for c in range(0, channels, LINE):
            (mean, gain), offset = _mean_and_gain(moments, c), load(bias, c, LINE)
            first = second = zero
            for y in range(height):
                source, target = row_start(z, image, y, 0) + c, row_start(dout, image, y, 1) + c
                for at in range(0, width * channels, channels):
                    _fetch_next_image(z, source + at)
                    _fetch_next_image(dout, target + at)
                    normal = (load(z, source + at, LINE) - mean) * gain
                    gradient = load(dout, target + at, LINE) * gelu_derivative(normal + offset)
                    store(dout, target + at, gradient)
                    first, second = first + gradient, fma(gradient, normal, second)
            _add(sums, c, first, second)
    share = 1 / (images * height * width)
    for image in range(images - 1, -1, -1):  # the last are still in the cache
        for c in range(0, channels, LINE):
            mean, gain = _mean_and_gain(moments, c)
            level, slope = load(sums, c, LINE) * share, load(sums, channels + c, LINE) * share * gain
            for y in range(rows):
                target, source = row_start(z, image, y, 0) + c, row_start(dout, image, y, 1) + c
                inside = width * channels if y < height else 0
                for at in range(0, inside, channels):
                    explained = fma(load(z, target + at, LINE) - mean, slope, level)
                    store(z, target + at, (load(dout, source + at, LINE) - explained) * gain)
                for at in range(inside, columns * channels, channels):
                    store(z, target + at, zero)

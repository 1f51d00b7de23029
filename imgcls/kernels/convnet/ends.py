"""The net's first layer, which moves and whitens the images, and its last pooling."""

from typing import Any

import numpy as np

from imgcls.kernels.convnet.gelu import gelu
from imgcls.kernels.convnet.normalisation import Size, row_start
from imgcls.kernels.cpu import LANES
from imgcls.kernels.jit import helper, kernel
from imgcls.kernels.memory import LINE_FLOATS as LINE
from imgcls.kernels.simd import (
    absolute,
    fma,
    load,
    load_rows,
    maximum,
    splat_rows,
    store,
    store_rows,
    where_less,
)

_PIXELS = 8 * LANES // LINE  # at a time, so that eight sums overlap


@helper
def _reflected(index: int, length: int) -> int:
    return length - 1 - abs(length - 1 - abs(index))


@kernel()
def whiten(images: Any, views: Any, filters: Any, out: Any) -> None:
    """out = GELU(± the 2×2 filters' responses) to each image's view: (down, right, mirrored).

    `filters` has a row of `LINE` outputs for each of the 2 × 2 × channels inputs, then one of biases. Outputs
    past the number of inputs must be zero. A view reflects the image at its edges.
    """
    count, height, width, channels = images.shape
    inputs, line = 4 * channels, (width + 1) * channels
    sources = np.empty(line, np.intp)
    moved = np.zeros((height + 1) * line + _PIXELS * channels, np.float32)
    responses = np.zeros((width + _PIXELS) * LINE, np.float32)
    biases = load_rows(filters, inputs * LINE, 0, LINE, _PIXELS)
    for image in range(count):
        down, right, mirrored = views[image, 0], views[image, 1], views[image, 2]
        for x in range(width + 1):
            column = _reflected(x + right, width)
            for c in range(channels):
                sources[x * channels + c] = (width - 1 - column if mirrored else column) * channels + c
        for y in range(height + 1):
            start = (image * height + _reflected(y + down, height)) * width * channels
            for k in range(line):
                store(moved, y * line + k, load(images, start + sources[k], 1))
        for y in range(height):
            for x in range(0, width, _PIXELS):
                sums, at = biases, y * line + x * channels
                for k in range(inputs):
                    place = at + k if k < 2 * channels else at + k + line - 2 * channels
                    sums = fma(
                        splat_rows(moved, place, channels, LINE, _PIXELS), load(filters, k * LINE, LINE), sums
                    )
                store_rows(responses, x * LINE, LINE, sums)
            target = row_start(out, image, y, 1)
            for x in range(width):
                response = load(responses, x * LINE, LINE)
                positive = gelu(response)
                # The zeros in the spare lanes fall on what is written next, or outside the image.
                store(out, target + 2 * inputs * x, positive)
                store(out, target + 2 * inputs * x + inputs, positive - response)


@kernel(_nrt=False)
def pool_all(x: Any, size: Size, largest: Any, winners: Any) -> None:
    """Each channel's largest value in each image, and the number of the first pixel that has it."""
    (height, width), channels = size, x.shape[3]
    for image in range(len(x)):
        for c in range(0, channels, LINE):
            best = load(x, row_start(x, image, 0, 1) + c, LINE)
            winner = where_less(best, best, 0, 0)
            for y in range(height):
                for column in range(width):
                    value = load(x, row_start(x, image, y, 1) + column * channels + c, LINE)
                    winner, best = where_less(best, value, y * width + column, winner), maximum(best, value)
            store(largest, image * channels + c, best)
            store(winners, image * channels + c, winner)


@kernel(_nrt=False)
def pool_all_backward(dlargest: Any, winners: Any, size: Size, dx: Any) -> None:
    (height, width), channels = size, dx.shape[3]
    for image in range(len(dx)):
        for c in range(0, channels, LINE):
            gradient, winner = (
                load(dlargest, image * channels + c, LINE),
                load(winners, image * channels + c, LINE),
            )
            for y in range(height):
                for column in range(width):
                    share = where_less(absolute(winner - (y * width + column)), 0.5, gradient, 0)
                    store(dx, row_start(dx, image, y, 1) + column * channels + c, share)

"""The net's first layer, which moves and whitens the images, and its last pooling."""

from typing import Any

from imgcls.kernels.convnet.gelu import gelu
from imgcls.kernels.convnet.normalisation import Size, row_start
from imgcls.kernels.jit import helper, kernel
from imgcls.kernels.memory import LINE_FLOATS as LINE
from imgcls.kernels.simd import absolute, fma, load, maximum, store, where_less

_PIXELS = 4  # at a time, so that their sums overlap


@helper
def _reflected(index: int, length: int) -> int:
    return length - 1 - abs(length - 1 - abs(index))


@kernel(_nrt=False)
def whiten(images: Any, views: Any, filters: Any, out: Any, moved: Any) -> None:
    """out = GELU(± the 2×2 filters' responses) to each image's view: (down, right, mirrored).

    `filters` has a row of `LINE` outputs for each of the 2 × 2 × channels inputs, then one of biases. Outputs
    past the number of inputs must be zero. `moved` is room for one image with a further row and column.
    """
    count, height, width, channels = images.shape
    inputs, line = 4 * channels, (width + 1) * channels
    bias = load(filters, inputs * LINE, LINE)
    for image in range(count):
        down, right, mirrored = views[image, 0], views[image, 1], views[image, 2]
        for x in range(width + 1):
            column = _reflected(x + right, width)
            column = width - 1 - column if mirrored else column
            for y in range(height + 1):
                row = _reflected(y + down, height)
                for c in range(channels):
                    moved[y * line + x * channels + c] = images[image, row, column, c]
        for y in range(height):
            target = row_start(out, image, y, 1)
            for x in range(width):
                upper, lower, at = bias, bias * 0, y * line + x * channels
                for k in range(2 * channels):
                    upper = fma(load(filters, k * LINE, LINE), moved[at + k], upper)
                    lower = fma(load(filters, (2 * channels + k) * LINE, LINE), moved[at + line + k], lower)
                response = upper + lower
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

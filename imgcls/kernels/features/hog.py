"""Histograms of oriented gradients of uint8 images."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from imgcls.kernels.jit import kernel

L1, L1_SQRT, L2, L2_HYS = range(4)

_STEEPEST = 255
_SLOPES = 2 * _STEEPEST + 1
_FLAT = _STEEPEST * _SLOPES + _STEEPEST
_EPSILON = 1e-5
_HYSTERESIS_CAP = 0.2


@cache
def gradient_tables(orientations: int) -> tuple[NDArray[np.uint32], NDArray[np.float64]]:
    """Each gradient that bytes can have, as 256·(rank of its length) + its bin; and the length of each rank.

    The gradient (down, across) stands at (down + 255)·511 + (across + 255). The ranks come from
    `numpy.hypot`, whose last bit is what settles scikit-image's choice between two equally steep channels.
    """
    sizes = np.arange(_STEEPEST + 1.0)
    lengths, ranks = np.unique(np.hypot(sizes[:, None], sizes), return_inverse=True)
    slopes = np.arange(-_STEEPEST, _STEEPEST + 1)
    degrees = np.rad2deg(np.arctan2(slopes[:, None], slopes)) % 180
    bins = np.searchsorted(180 / orientations * np.arange(1, orientations), degrees, side="right")
    return (ranks[abs(slopes)][:, abs(slopes)] << 8 | bins).astype(np.uint32).ravel(), lengths


@kernel()
def hog(
    images: NDArray[np.uint8],
    codes: NDArray[np.uint32],
    lengths: NDArray[np.float64],
    orientations: int,
    cell: int,
    block: int,
    norm: int,
    out: NDArray[np.float32],
) -> None:
    """Fill `out[i]` with image i's normalised blocks: block row, block column, cell row, cell column, bin."""
    count, height, width, channels = images.shape
    rows, columns = height // cell, width // cell
    pixels = images.reshape(count, height * width * channels)
    gradients = np.empty(height * width * channels, np.uint32)
    cells = np.empty((rows, columns * orientations), np.float64)
    stride = np.uint64(channels)
    for i in range(count):
        _gradients(pixels[i], np.uint64(width * channels), stride, gradients)
        cells.fill(0)
        for row in range(np.uint64(rows)):
            for y in range(row * cell, (row + 1) * cell):
                at = np.uint64(y * width * channels)
                for first_bin in range(np.uint64(0), np.uint64(cells.shape[1]), np.uint64(orientations)):
                    for _ in range(cell):
                        # The channel with the steepest gradient speaks for the pixel; the first wins a tie.
                        code = codes[gradients[at]]
                        if channels == 3:
                            code = _steeper(code, codes[gradients[at + np.uint64(1)]])
                            code = _steeper(code, codes[gradients[at + np.uint64(2)]])
                        cells[row, first_bin + np.uint8(code)] += lengths[np.uint32(code >> 8)]
                        at += stride
        _normalise_blocks(cells, orientations, block, norm, _EPSILON * cell * cell, out[i])


@kernel(inline="always")
def _steeper(code: np.uint32, other: np.uint32) -> np.uint32:
    return max(code, np.uint32(other * (other > (code | 255))))


@kernel()
def _gradients(pixels: NDArray[np.uint8], line: np.uint64, step: np.uint64, out: NDArray[np.uint32]) -> None:
    """Each value's central differences, as a position in the tables; they are 0 across a border."""
    size = np.uint64(len(pixels))
    for k in range(step, size - step):
        out[k] = _FLAT + np.int32(pixels[k + step]) - np.int32(pixels[k - step])
    for start in range(np.uint64(0), size, line):
        for k in range(start, start + step):
            out[k] = out[k + line - step] = _FLAT
    for k in range(line, size - line):
        out[k] += _SLOPES * (np.int32(pixels[k + line]) - np.int32(pixels[k - line]))


@kernel(fastmath={"reassoc"})
def _normalise_blocks(
    cells: NDArray[np.float64],
    orientations: int,
    block: int,
    norm: int,
    epsilon: float,
    out: NDArray[np.float32],
) -> None:
    """`cells` holds sums where the definition has means, so `epsilon` comes scaled by a cell's area."""
    span = block * orientations
    size = block * span
    start = 0
    for top in range(cells.shape[0] - block + 1):
        for left in range(0, cells.shape[1] - span + 1, orientations):
            values = out[start : start + size]
            start += size
            for row in range(block):
                source, target = cells[top + row, left : left + span], values[row * span :]
                for k in range(span):
                    target[k] = source[k]
            total = np.float32(0)
            for k in range(size):
                total += values[k] * values[k] if norm >= L2 else values[k]
            scale = np.float32(1 / (np.sqrt(total + epsilon**2) if norm >= L2 else total + epsilon))
            if norm == L2_HYS:
                total = np.float32(0)
                for k in range(size):
                    values[k] = min(values[k] * scale, np.float32(_HYSTERESIS_CAP))
                    total += values[k] * values[k]
                scale = np.float32(1 / np.sqrt(total + _EPSILON**2))
            for k in range(size):
                values[k] = np.sqrt(values[k] * scale) if norm == L1_SQRT else values[k] * scale

"""Convolution, rectification and pooling in one pass, so that no activation map is ever stored.

Pixels and filters are bytes, so every product is an exact integer. A register tile holds the responses of
a few filters at the 3×3 positions of one cell, and is rectified and summed before it leaves the registers.
"""

from typing import Any

import numpy as np
from numba.extending import intrinsic
from numpy.typing import NDArray

from imgcls.kernels import cpu, simd
from imgcls.kernels.jit import helper, kernel
from imgcls.kernels.memory import aligned_empty
from imgcls.kernels.simd import convert, fma, load, maximum, minimum, splat_rows, store, zeros

CELL = 3
_POSITIONS = CELL * CELL
_FILTERS = cpu.LANES * cpu.REGISTERS // 16  # per tile
_COPY = 32  # pixel values that one move copies
_Pixel, _Weight, _dot = (
    (np.uint8, np.int8, simd.dot_bytes) if cpu.HAS_BYTE_DOT else (np.int16, np.int16, simd.dot_words)
)
_PER_WORD = 4 // np.dtype(_Pixel).itemsize


def pack(
    filters: NDArray[np.int8], gains: NDArray[np.float32], threshold: float
) -> tuple[NDArray[np.int32], NDArray[np.float32], NDArray[np.float32]]:
    """Tiles × words × filters; each filter's threshold; and each one's gain from a cell's sum to its mean."""
    flat = filters.reshape(len(filters), -1)
    spare = -len(flat) % _FILTERS
    padded = np.pad(flat.astype(_Weight), ((0, spare), (0, -flat.shape[1] % _PER_WORD))).view(np.int32)
    tiles = aligned_empty((len(padded) // _FILTERS, padded.shape[1], _FILTERS), np.int32)
    tiles[:] = padded.reshape(-1, _FILTERS, padded.shape[1]).transpose(0, 2, 1)
    return tiles, np.pad(np.float32(threshold) / gains, (0, spare)), gains / np.float32(_POSITIONS)


@kernel()
def pooled_responses(
    images: NDArray[np.uint8],
    tiles: NDArray[np.int32],
    thresholds: NDArray[np.float32],
    gains: NDArray[np.float32],
    size: int,
    contrast_floor: float,
    down: NDArray[np.float32],
    across: NDArray[np.float32],
    views: int,
    out: NDArray[np.uint16],
) -> None:
    """Fill `out[i]` with float16 bit patterns, ordered by region row, region column, sign and filter.

    `down` and `across` are cells × regions: the weight of each row and column of cells in each region.
    With two `views`, the result is the mean over the image and its mirror image.
    """
    count, height, width, channels = images.shape
    words, regions = tiles.shape[1], down.shape[1] * across.shape[1]
    top = (height - size + 1 - CELL * len(down)) // 2
    left = (width - size + 1 - CELL * len(across)) // 2
    pixels = np.empty(height * width * channels + _COPY, _Pixel)
    patches = np.empty(len(across) * _POSITIONS * words + _COPY, np.int32)
    scales = np.empty(len(across) * _POSITIONS, np.float32)
    moments = np.empty((2, width * channels + 1), np.int64)
    cells = np.empty(len(across) * 2 * _FILTERS, np.float32)
    pooled = np.empty((regions * 2, len(thresholds)), np.float32)
    mean = np.empty((regions * 2, len(gains)), np.float32)
    for i in range(count):
        mean.fill(0)
        for view in range(views):
            _copy_image(images, i, view == 1, pixels)
            pooled.fill(0)
            for row in range(len(down)):
                corner = ((top + CELL * row) * width + left) * channels
                _cut_patches(pixels, corner, width * channels, channels, size, words, len(across), patches)
                _invert_contrasts(pixels, corner, channels, size, contrast_floor, moments, scales)
                for tile in range(len(tiles)):
                    _rectified_cells(patches, scales, tiles, thresholds, tile, cells)
                    _pool(cells, down, row, across, tile, pooled)
            for line in range(regions * 2):
                for k in range(len(gains)):
                    mean[line, k] += np.sqrt(pooled[line, k] * gains[k])
        _write_halves(mean.reshape(-1), np.float32(1 / views), out[i])


@helper
def _copy_image(images: NDArray[np.uint8], i: int, mirrored: bool, pixels: NDArray[Any]) -> None:
    _, height, width, channels = images.shape
    at = 0
    for y in range(height):
        for x in range(width):
            for channel in range(channels):
                pixels[np.uint64(at)] = images[i, y, np.uint64(width - 1 - x if mirrored else x), channel]
                at += 1


@helper
def _cut_patches(
    pixels: NDArray[Any],
    corner: int,
    line: int,
    channels: int,
    size: int,
    words: int,
    cells: int,
    patches: NDArray[np.int32],
) -> None:
    """Copy the patches of one row of cells, cell by cell. What a move overshoots, the next one overwrites."""
    values, span = patches.view(_Pixel), size * channels
    for cell in range(cells):
        for position in range(_POSITIONS):
            source = corner + position // CELL * line + (cell * CELL + position % CELL) * channels
            target = (cell * _POSITIONS + position) * words * _PER_WORD
            for y in range(size):
                for x in range(0, span, _COPY):
                    store(values, target + y * span + x, load(pixels, source + y * line + x, _COPY))


@helper
def _invert_contrasts(
    pixels: NDArray[Any],
    corner: int,
    channels: int,
    size: int,
    floor: float,
    moments: NDArray[np.int64],
    scales: NDArray[np.float32],
) -> None:
    """1 / √(variance + floor) of the same patches, from running sums of the values and their squares."""
    line, span = moments.shape[1] - 1, size * channels
    columns, area = len(scales) // CELL, size * span
    used = np.uint64((columns - 1) * channels + span)
    sums, squares = moments[0], moments[1]
    for y in range(CELL):
        moments.fill(0)
        for below in range(y, y + size):
            start = np.uint64(corner + below * line)
            for k in range(used):
                value = np.int64(pixels[start + k])
                sums[k + np.uint64(1)] += value
                squares[k + np.uint64(1)] += value * value
        total = energy = 0
        for k in range(used + np.uint64(1)):
            sums[k] = total = total + sums[k]
            squares[k] = energy = energy + squares[k]
        for x in range(columns):
            first, last = np.uint64(x * channels), np.uint64(x * channels + span)
            spread = area * (squares[last] - squares[first]) - (sums[last] - sums[first]) ** 2
            scales[np.uint64(x // CELL * _POSITIONS + y * CELL + x % CELL)] = spread
    for k in range(len(scales)):
        scales[k] = np.float32(area) / np.sqrt(scales[k] + np.float32(floor * area * area))


@intrinsic
def _sum_rows(_typing: Any, vector: Any) -> Any:
    def emit(_context: Any, builder: Any, value: Any) -> Any:
        rows = simd.rows_of(builder, value)
        while len(rows) > 1:
            rows = [*rows[2:], builder.fadd(*rows[:2])]
        return rows

    return simd.define(simd.Vector(vector.dtype, vector.lanes), (vector,), emit)


@helper
def _rectified_cells(
    patches: NDArray[np.int32],
    scales: NDArray[np.float32],
    tiles: NDArray[np.int32],
    thresholds: NDArray[np.float32],
    tile: int,
    cells: NDArray[np.float32],
) -> None:
    """For one tile of filters and each cell of a row: Σ max(0, z − t), then Σ max(0, −z − t)."""
    words = tiles.shape[1]
    high = load(thresholds, tile * _FILTERS, _FILTERS)
    low = 0 - high
    # max(0, z − t) = max(z, t) − t. Summing t in the same order makes a silent cell exactly 0.
    silent = _sum_rows(zeros(np.float32, _FILTERS, _POSITIONS) + high)
    for cell in range(len(scales) // _POSITIONS):
        sums = zeros(np.int32, _FILTERS, _POSITIONS)
        for word in range(words):
            values = splat_rows(patches, cell * _POSITIONS * words + word, words, _FILTERS, _POSITIONS)
            sums = _dot(values, load(tiles, (tile * words + word) * _FILTERS, _FILTERS), sums)
        responses = convert(sums, np.float32) * splat_rows(scales, cell * _POSITIONS, 1, _FILTERS, _POSITIONS)
        store(cells, 2 * cell * _FILTERS, _sum_rows(maximum(responses, high)) - silent)
        store(cells, (2 * cell + 1) * _FILTERS, 0 - (_sum_rows(minimum(responses, low)) + silent))


@helper
def _pool(
    cells: NDArray[np.float32],
    down: NDArray[np.float32],
    row: int,
    across: NDArray[np.float32],
    tile: int,
    pooled: NDArray[np.float32],
) -> None:
    """Add one row of cells to every region."""
    columns, stride = across.shape[1], pooled.shape[1]
    for column in range(columns):
        both = zeros(np.float32, _FILTERS, 2)
        for cell in range(len(across)):
            both = fma(
                simd.load_rows(cells, 2 * cell * _FILTERS, _FILTERS, _FILTERS, 2), across[cell, column], both
            )
        for region in range(down.shape[1]):
            at = (region * columns + column) * 2 * stride + tile * _FILTERS
            before = simd.load_rows(pooled, at, stride, _FILTERS, 2)
            simd.store_rows(pooled, at, stride, fma(both, down[row, region], before))


@helper
def _write_halves(values: NDArray[np.float32], factor: np.float32, out: NDArray[np.uint16]) -> None:
    """Round small non-negative numbers to float16, which Numba lacks: rebase the exponent, drop 13 bits."""
    for k in range(len(values)):
        out[k] = (np.float32(values[k] * factor * np.float32(2.0**-112)).view(np.uint32) + 0x1000) >> 13

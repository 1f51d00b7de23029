"""Histograms of the hue of uint8 images."""

import numpy as np
from numpy.typing import NDArray

from imgcls.kernels.jit import kernel

_COUNTERS = 4  # neighbours often share a bin, and one counter would make each wait for the last
_CHUNK = 1024


@kernel()
def hue_histogram(pixels: NDArray[np.uint8], out: NDArray[np.float32]) -> None:
    """Fill `out[i, b]` with the share of `pixels[i]` (R, G, B, R, …) whose hue h has ⌊h·bins⌋ = b."""
    bins, area = out.shape[1], pixels.shape[1] // 3
    chosen = np.empty(_CHUNK, np.uint32)
    counts = np.empty((_COUNTERS, bins), np.int64)
    for i in range(len(pixels)):
        counts.fill(0)
        for start in range(0, area, _CHUNK):
            rgb, count = pixels[i, 3 * start :], min(_CHUNK, area - start)
            for p in range(count):
                red, green, blue = (
                    np.float32(rgb[3 * p]),
                    np.float32(rgb[3 * p + 1]),
                    np.float32(rgb[3 * p + 2]),
                )
                chosen[p] = np.int32(_hue_bin(red, green, blue, np.float32(bins)))
            for p in range(count):
                counts[p % _COUNTERS, chosen[p]] += 1
        for b in range(bins):
            total = 0
            for counter in range(_COUNTERS):
                total += counts[counter, b]
            out[i, b] = total / area


@kernel(inline="always")
def _hue_bin(red: np.float32, green: np.float32, blue: np.float32, bins: np.float32) -> np.float32:
    """A number whose whole part is the bin. Hue is the ratio of two integers, `turn` / `circle`."""
    top = red if red > green else green
    top = top if top > blue else blue
    bottom = red if red < green else green
    chroma = top - (bottom if bottom < blue else blue)
    circle = np.float32(6) * chroma
    turn = np.float32(2) * chroma + blue - red if top == green else np.float32(4) * chroma + red - green
    turn = green - blue if top == red else turn
    turn = turn + circle if turn < 0 else turn
    # The half keeps the quotient further from a whole number than float32 rounds, so the bin is exact.
    return (turn * bins + np.float32(0.5)) / (circle if circle > 0 else np.float32(1))

"""From values of any depth to 256 grey levels: the range of black and white, and the choice of bands."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Range = tuple[float, float]

USUAL_RANGES = ((0, 1), (0, 255), (0, 65535))
ROUNDING = 1e-3
"""Arithmetic leaves values this share outside their range."""
DIMMEST_WHITE = 32
"""Fractions that stop between 1 and this are not pixels on 0 to 255, but on some scale of their own."""
NO_DATA = 1e18
"""Larger values mark missing ones: programs write 1e20, 9.97e36 or -3.4e38."""
UNKNOWN_BANDS = "and does not say which are the picture"
_SAMPLE_VALUES = 2**13
_FEW_VALUES = 8
_FENCE = 3
"""Values that lie over this many times the bulk's span outside it are outliers."""
_USUAL_SHARE = 1 / 3


class Extent(NamedTuple):
    low: float
    high: float
    whole: bool
    """Whether the values are counts, as opposed to fractions or a mask of 0.0 and 1.0."""


def extent_of(values: NDArray[Any]) -> Extent:
    """The darkest and brightest of one image's values, leaving aside hot pixels and marks of no data."""
    step = values.size // _SAMPLE_VALUES | 1
    while math.gcd(step, math.prod(values.shape[1:])) > 1:  # so that every column and band is met
        step += 2
    sample = np.sort(values.flat[::step].astype(np.float64))
    sample = sample[np.abs(sample) < NO_DATA]
    if not len(sample):
        return Extent(0, 0, True)
    # Padding, saturation and no-data marks may fill most of an image, but each is one extreme value.
    inner = sample[sample.searchsorted(sample[0], "right") : sample.searchsorted(sample[-1])]
    if np.count_nonzero(np.diff(inner)) >= _FEW_VALUES:
        tail = len(inner) // 500
        sample = _fenced(sample, inner[tail], inner[-1 - tail])
    whole = values.dtype.kind != "f" or (sample[-1] != 1 and bool((sample == np.rint(sample)).all()))
    return Extent(float(sample[0]), float(sample[-1]), whole)


def _fenced(values: NDArray[np.float64], low: float, high: float) -> NDArray[np.float64]:
    reach = _FENCE * (high - low)
    return values[(values >= low - reach) & (values <= high + reach)] if reach else values


def choose_range(lows: NDArray[np.float64], highs: NDArray[np.float64], whole: bool) -> Range:
    """One range for images of these extents.

    A usual range that the images fill well is kept, so that they match their 8-bit copies. Any other is
    rounded outwards, which finds 0 to 1,023 in 10-bit data, and rarely moves when images are added.
    """
    bulk = np.quantile(lows, 0.05, method="higher"), np.quantile(highs, 0.95, method="lower")
    ends = _fenced(np.concatenate([lows, highs]), float(bulk[0]), float(bulk[1]))
    low, high = float(ends.min()), float(ends.max())
    for _, white in USUAL_RANGES[whole:]:
        filled = (whole and white == 255) or low == high or high - low >= _USUAL_SHARE * white
        if filled and -ROUNDING * white <= low <= high <= (1 + ROUNDING * (not whole)) * white:
            return 0, white
    step = 2.0 ** math.ceil(math.log2((high - low or abs(high)) / 16))
    if whole or low == high:
        step = max(step, 1)
        start, stop = math.floor(low / step) * int(step), (math.floor(high / step) + 1) * int(step) - 1
        return start, max(stop, start + 1)
    return math.floor(low / step) * step, math.ceil(high / step) * step


def usual_whites(images: NDArray[Any], chosen: Range | None) -> NDArray[np.int64]:
    """For each of N images, its white under a usual range, or under none. Each image decides alone.

    People move between floats on 0 to 1 and values on 0 to 255 without a thought, so an image that is
    plainly on the other scale is read on that.
    """
    flat = images.reshape(len(images), -1)
    peaks = flat.max(axis=1).astype(np.float64)
    fractions = (peaks <= 1 + ROUNDING) & (images.dtype.kind == "f")
    whites = np.where(fractions, 1, np.where(peaks <= 255 * (1 + ROUNDING), 255, 65535))
    if chosen is None:
        return whites
    other_scale = fractions
    if chosen[1] == 1 and (other_scale := peaks >= DIMMEST_WHITE).any():
        other_scale &= flat.mean(axis=1, dtype=np.float64) > 2
    return np.where(other_scale, whites, int(chosen[1]))


def eight_bit(images: NDArray[Any], chosen: Range | None) -> NDArray[np.uint8]:
    """N images of any type. Bytes stay as they are; NaN and marks of no data are black."""
    if images.dtype == np.uint8:
        return images
    if images.dtype == bool:
        return np.asarray(images * np.uint8(255))
    with np.errstate(all="ignore"):
        if images.dtype.kind == "f" and not -NO_DATA < float(images.min()) <= float(images.max()) < NO_DATA:
            present = np.abs(images, dtype=np.float64) < NO_DATA
            return np.asarray(eight_bit(np.where(present, images, 0), chosen) * present)
        if chosen is None or chosen in USUAL_RANGES:
            factors = (255 / usual_whites(images, chosen)).reshape(-1, *[1] * (images.ndim - 1))
            levels = np.multiply(images, factors, dtype=np.float32)
        else:
            exact = np.float32 if images.dtype.itemsize <= 2 else np.float64
            levels = np.subtract(images, chosen[0], dtype=exact)
            levels *= 255 / (chosen[1] - chosen[0])
        return np.asarray(np.rint(levels, out=levels).clip(0, 255, out=levels), np.uint8)


def pick_bands(values: NDArray[Any], bands: Sequence[int] | None) -> NDArray[Any]:
    """The chosen bands, which are the last axis. An image of one band is grey whatever was chosen."""
    count = values.shape[-1]
    if bands is None or count == 1:
        return values
    if max(bands) >= count:
        raise ValueError(f"it has bands 0 to {count - 1}, but data.bands asks for band {max(bands)}")
    return values[..., list(bands)]


def with_blue(levels: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Two bands are red and green."""
    return np.concatenate([levels, levels[..., :1] * 0], axis=-1) if levels.shape[-1] == 2 else levels


def which_bands(count: int) -> str:
    """What to ask of the user about an image whose bands are neither grey nor red, green and blue."""
    colour = ",".join(map(str, range(min(count, 3))))
    options = [f"--set 'data.bands=[{colour}]' for colour", "--set 'data.bands=[0]' for one band as grey"]
    if count == 4:
        options.append("--set 'data.bands=[0,1,2,3]' if the fourth is transparency")
    return f"it has {count} bands, {UNKNOWN_BANDS}. Use {', or '.join(options)}"

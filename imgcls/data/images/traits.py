"""What decoding finds out about each image."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from imgcls.data.images.levels import Range, eight_bit, extent_of

BACKGROUNDS = (255, 0, 128, 64)
"""Grey levels to put behind transparency, in order of preference."""
_LEAST_CONTRAST = 0.2
"""A background hides a drawing if it leaves less than this share of the contrast that another gives."""
_FEW_LEVELS = 20

Survey = NDArray[np.float64]
"""A row of `Traits` for each image."""


class Traits(NamedTuple):
    """The defaults describe an opaque 8-bit image."""

    low: float = math.nan
    high: float = math.nan
    whole: float = math.nan
    """These three are the `Extent` of an image deeper than 8 bits."""
    faint: float = 0
    """1 if the range in use left it few of its grey levels."""
    hidden_by: float = math.nan
    """For an image with transparency, a bit for each of the `BACKGROUNDS` that would hide it."""
    pages: float = 1
    unused_bands: float = 0


ORDINARY = Traits()


def as_survey(traits: Sequence[Traits]) -> Survey:
    survey = np.tile(np.array(ORDINARY, np.float64), (len(traits), 1))
    for row, own in enumerate(traits):
        if own is not ORDINARY:
            survey[row] = own
    return survey


def column(survey: Survey, name: str) -> NDArray[np.float64]:
    return survey[:, Traits._fields.index(name)]


def depth_traits(values: NDArray[Any], used: Range) -> Traits:
    """Of one image's colour bands."""
    if values.dtype in (np.uint8, bool):
        return Traits()
    low, high, whole = extent_of(values)
    darkest, brightest = eight_bit(np.array([[low, high]]).astype(values.dtype), used)[0].tolist()
    had = (high - low) / 4 if whole or high == low else math.inf
    return Traits(low, high, whole, brightest - darkest < min(had, _FEW_LEVELS))


def hidden_by(grey: NDArray[np.uint8], alpha: NDArray[np.uint8]) -> int:
    """See `Traits`. On a background b, a pixel shows as b + opacity × (grey − b)."""
    step = math.isqrt(grey.size // 2**14) | 1
    backgrounds = np.array(BACKGROUNDS, np.float32)[:, None, None]
    contrasts = (alpha[::step, ::step] * (grey[::step, ::step] - backgrounds)).std(axis=(1, 2))
    return sum(2 ** int(bit) for bit in np.flatnonzero(contrasts < _LEAST_CONTRAST * contrasts.max()))

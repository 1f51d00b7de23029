"""How much of their fine detail two pictures share, once one is laid over the other.

The overlay is an affine map, found by the inverse compositional form of Lucas and Kanade's method: first on
the pictures' broad shapes, then on their detail.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from imgcls.data.grouping.filters import SIDE, Floats, Greys, blur, in_blocks
from imgcls.support.progress import progress
from imgcls.support.threads import map_threads, spans

Planes = NDArray[np.int8]
"""N×32×32: a band of frequencies, in 32nds of the contrast around each pixel."""

_UNIT = 32
_SHAPES = (1.4, 3, 3.5)
_DETAILS = (0.4, 1, 2.2), (0.8, 1.4, 3)
_ZOOMED = 1.4
"""A picture that shows this many times less area is compared by its second, broader band of detail."""
_MARGIN = 3
_EDGE = 1.5
"""The pixels left out around the fixed picture and the moving one, for frames and a turned copy's corners."""
_LEAST_OVERLAP = 0.6
_MOST_STRETCH = 1.8
_BLOCK = 256


class _Level(NamedTuple):
    steps: int
    pace: float
    """Steps are lengthened by this, as the linear model falls short from far away."""
    bilinear: bool
    stride: int
    """Between the pixels at which the distance is measured."""


_ROUGH, _FINE = _Level(7, 1.8, False, 2), _Level(3, 1.3, True, 1)


class Aligner:
    def __init__(self, greys: Greys) -> None:
        self.shapes = in_blocks(lambda grey: _band(grey, *_SHAPES), greys)
        self.details = in_blocks(lambda grey: np.stack([_band(grey, *b) for b in _DETAILS], axis=1), greys)

    def distances(self, pairs: NDArray[np.intp], starts: Floats, hopeless: float) -> Floats:
        """For each pair, 1 − the correlation of their detail: 0 for one picture, and near 1 for strangers.

        `pairs` is 2×P: a moving picture over a fixed one. `starts` holds P×2×3 guesses at the map from the
        fixed one's pixels. A pair whose shapes are farther apart than `hopeless` gets 1, for half the work.
        """

        def measure(span: slice) -> Floats:
            first, second = pairs[:, span]
            warps, distances = _overlaid(self.shapes[first], self.shapes[second], starts[span], _ROUGH)
            kept, distances = distances < hopeless, np.ones_like(distances)
            if kept.any():
                area = np.abs(np.linalg.det(warps[kept, :, :2]))
                source = self.details[first[kept], (area > _ZOOMED).astype(np.intp)]
                target = self.details[second[kept], (area < 1 / _ZOOMED).astype(np.intp)]
                distances[kept] = _overlaid(source, target, warps[kept], _FINE)[1]
            advance(len(first))
            return distances

        with progress("Comparing look-alikes", len(starts), "pairs") as advance:
            blocks = map_threads(measure, spans(len(starts), _BLOCK))
        return np.concatenate([np.empty(0, np.float32), *blocks])


def _band(grey: Floats, finest: float, broadest: float, reach: float) -> Planes:
    """The difference of two blurs, over its own size within `reach`."""
    band = blur(grey, finest) - blur(grey, broadest)
    energy = blur(band * band, reach)
    # The floors keep a flat area's rounding and compression noise from counting as detail.
    contrast = np.sqrt(energy + (0.04 * energy.mean(axis=(1, 2), keepdims=True) + 0.1))
    return np.asarray(np.rint(band * _UNIT / contrast).clip(-127, 127), np.int8)


@cache
def _points(stride: int) -> Floats:
    """3×S: x, y and 1 for the pixels that are compared, about the picture's centre."""
    steps = np.arange(_MARGIN, SIDE - _MARGIN, stride) - (SIDE - 1) / 2
    x, y = np.reshape(np.meshgrid(steps, steps), (2, -1))
    return np.array([x, y, np.ones_like(x)], np.float32)


def _at_points(planes: Planes, stride: int, right: int = 0, down: int = 0) -> Floats:
    rows, columns = (slice(_MARGIN + by, SIDE - _MARGIN + by, stride) for by in (down, right))
    return planes[:, rows, columns].astype(np.float32).reshape(len(planes), -1)


def _sampled(planes: Floats, warps: Floats, level: _Level, stride: int) -> tuple[Floats, NDArray[np.bool_]]:
    """Each plane's values at its warped points, and which of those lie inside it."""
    wanted = warps.transpose(1, 0, 2).reshape(-1, 3) @ _points(stride) + (SIDE - 1) / 2
    wanted = wanted.reshape(2, len(warps), -1)
    shares = wanted.clip(_EDGE, SIDE - 1 - _EDGE)
    inside = np.logical_and(*(shares == wanted))
    corner = (np.floor if level.bilinear else np.rint)(shares, out=wanted)
    starts = np.arange(len(planes), dtype=np.float32)[:, None] * SIDE**2
    places, flat = (corner[1] * SIDE + corner[0] + starts).astype(np.intp), planes.ravel()
    upper = flat.take(places, mode="clip")
    if level.bilinear:
        upper_right, lower, lower_right = (flat[by:].take(places, mode="clip") for by in (1, SIDE, SIDE + 1))
        shares -= corner
        upper += (upper_right - upper) * shares[0]
        lower += (lower_right - lower) * shares[0]
        upper += (lower - upper) * shares[1]
    return upper, inside


def _overlaid(moving: Planes, target: Planes, warps: Floats, level: _Level) -> tuple[Floats, Floats]:
    """The warps after some Gauss–Newton steps on the squared difference, and the distances there."""
    source, points = moving.astype(np.float32), _points(2)
    wanted = _at_points(target, 2)
    across = (_at_points(target, 2, right=1) - _at_points(target, 2, right=-1)) / 2
    down = (_at_points(target, 2, down=1) - _at_points(target, 2, down=-1)) / 2
    moments = (points[:, None] * points).reshape(9, -1).T
    xx, xy, yy = ((slopes @ moments).reshape(-1, 3, 3) for slopes in (across**2, across * down, down**2))
    damping = np.diag(np.tile(np.vecdot(points, points), 2)) * (0.005 * _UNIT**2)
    inverse = level.pace * np.linalg.inv(np.block([[xx, xy], [xy, yy]]) + damping)
    for _ in range(level.steps):
        values, inside = _sampled(source, warps, level, 2)
        errors = (values - wanted) * inside
        gradient = np.hstack([(errors * across) @ points.T, (errors * down) @ points.T])
        warps = warps - warps[:, :, :2] @ (inverse @ gradient[:, :, None]).reshape(-1, 2, 3)
    return warps, _distances(source, target, warps, level)


def _distances(source: Floats, target: Planes, warps: Floats, level: _Level) -> Floats:
    values, inside = _sampled(source, warps, level, level.stride)
    values *= inside
    wanted = _at_points(target, level.stride) * inside
    blank = inside.shape[1] * (0.05 * _UNIT) ** 2
    scale = np.sqrt((np.vecdot(values, values) + blank) * (np.vecdot(wanted, wanted) + blank))
    stretch = np.hypot(warps[:, :, 0], warps[:, :, 1])
    plausible = (np.maximum(stretch, 1 / stretch) < _MOST_STRETCH).all(axis=1)
    overlap = np.minimum(inside.mean(axis=1, dtype=np.float32) / _LEAST_OVERLAP, 1)
    return np.asarray(1 - np.vecdot(values, wanted) / scale * overlap * plausible)

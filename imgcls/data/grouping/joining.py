"""From measured pairs to sets of pictures.

No fixed distance will do: two photographs as alike as any two trousers in a catalogue are copies, and the
trousers are not. So a pair is joined when it is much closer than its background. A family so large that it is
its own background, such as a video's frames, is joined when it stands well apart from everything else.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from imgcls.data.grouping.pairs import FARTHEST, Pairs, background_rank
from imgcls.data.identity import components

Sets = NDArray[np.int64]
"""For each row, the lowest row of its set."""


class Rule(NamedTuple):
    farthest: float
    backgrounds: tuple[float, float]
    ratios: tuple[float, float]
    """The most that a pair's distance may be of its background, at each of `backgrounds`; linear between."""
    gaps: tuple[float, ...]
    """Distances at which to look for families that nothing else comes near."""
    largest_share: float
    """No chain of pairs takes in more of a large collection than this."""


_FEWEST_SETS = 6
COPIES = Rule(
    farthest=0.25,
    backgrounds=(0.4, 0.9),
    ratios=(0.1, 0.25),
    gaps=(0.1, 0.25),
    largest_share=1 / _FEWEST_SETS,
)
LOOKALIKES = Rule(
    farthest=FARTHEST,
    backgrounds=(0.05, 0.2),
    ratios=(0.25, 0.55),
    gaps=(0.3, 0.35, 0.42, FARTHEST),
    largest_share=0.02,
)
SIGNED_COPIES = COPIES._replace(gaps=(0.05,))
"""For signatures, which have less detail to tell pictures apart by."""

_TIGHTNESS = 1.75
_CORE_SHARE = 0.75
_FIRM_RATIO = 0.4
_LOOSE_SET = 32
"""Pairs over `_FIRM_RATIO` also arise by chance, so they build no set larger than this."""


def join(pairs: Pairs, rule: Rule, start: Sets | None = None) -> Sets:
    count = len(pairs.background)
    every = np.arange(count)
    families = [_families(pairs, gap) for gap in rule.gaps] + ([] if start is None else [start])
    sets = components(count, np.hstack([np.stack([every, family]) for family in families]))

    backgrounds = np.sqrt(pairs.background[pairs.ends].prod(axis=0))
    ratios, allowed = pairs.distances / backgrounds, np.interp(backgrounds, rule.backgrounds, rule.ratios)
    close = np.flatnonzero((pairs.distances < rule.farthest) & (ratios < allowed))
    close = close[np.argsort(ratios[close], kind="stable")]
    limit = max(rule.largest_share * count, _modest_size(count))
    limits = np.where(ratios[close] < _FIRM_RATIO, limit, min(limit, _LOOSE_SET))
    return _chained(sets, pairs.ends[:, close], limits)


def _modest_size(count: int) -> float:
    """A set this large does little harm to a split, even if it is joined in error."""
    return max(4, min(count / 12, 100))


def _families(pairs: Pairs, gap: float) -> Sets:
    """Large sets with nothing else within `gap`, most of whose members are joined by far shorter steps."""
    count = len(pairs.background)
    whole, core = (components(count, pairs.ends[:, pairs.distances < at]) for at in (gap, gap / _TIGHTNESS))
    sizes, cores = np.bincount(whole, minlength=count), np.zeros(count, np.int64)
    np.maximum.at(cores, whole, np.bincount(core)[core])
    family = (sizes > background_rank(count)) & (cores >= _CORE_SHARE * sizes)
    # Cut-outs of one kind, such as trousers, share their outline and little else.
    family &= (sizes <= _modest_size(count)) | (2 * np.bincount(whole, pairs.cut_out, count) < sizes)
    # A collection that is only a few families is showing its classes, and could not be split if they held.
    if np.square(sizes / count).sum() > 1 / _FEWEST_SETS:
        family &= sizes <= count / _FEWEST_SETS
    return np.where(family[whole], whole, np.arange(count))


def _chained(sets: Sets, links: NDArray[np.intp], limits: NDArray[np.float64]) -> Sets:
    """Join along the links in turn, but for those that would make a set larger than their limit."""
    parents, sizes = sets.tolist(), np.bincount(sets, minlength=len(sets)).tolist()

    def root(row: int) -> int:
        while parents[row] != row:
            parents[row] = row = parents[parents[row]]
        return row

    for first, second, limit in zip(*links.tolist(), limits.tolist(), strict=True):
        low, high = sorted((root(first), root(second)))
        if low != high and sizes[low] + sizes[high] <= limit:
            parents[high] = low
            sizes[low] += sizes[high]
    return np.array([root(row) for row in range(len(sets))], np.int64)

"""The pairs of pictures that may belong together, and how far apart each is."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from imgcls.data.grouping.alignment import Aligner
from imgcls.data.grouping.descriptors import VIEWS, Descriptors
from imgcls.data.grouping.filters import Floats, Greys, in_blocks
from imgcls.data.grouping.search import Index, Neighbours
from imgcls.data.identity import components
from imgcls.support.progress import progress
from imgcls.support.threads import map_threads, spans

FARTHEST = 0.5
"""No pair that is farther apart than this is ever joined."""
_CANDIDATES = 4
_BACKGROUND_RANK = 12
_CLOSE = 0.2
_ROUNDS = 4
_QUERIES = 512
_HOPELESS = 0.45

Rows = NDArray[np.intp]


class Pairs(NamedTuple):
    ends: NDArray[np.intp]
    """2×P rows."""
    distances: Floats
    background: Floats
    """For each row, its distance from the pictures that are merely of its kind."""
    cut_out: NDArray[np.bool_]
    """For each row, whether it is a shape on plain black or white."""


def background_rank(count: int) -> int:
    """The neighbour at which the background starts. In a small set, a high rank would be in another class."""
    return min(max(count // 16, 2), _BACKGROUND_RANK)


def measure_pairs(greys: Greys) -> Pairs:
    """`greys` must be distinct and in random order."""
    every = np.arange(len(greys))
    with progress("Finding look-alikes", 3 * len(greys), "steps") as advance:
        descriptors, aligner = Descriptors(greys), Aligner(greys)
        plain = np.concatenate([descriptors.of(every[span], 1)[:, 0] for span in spans(len(greys), _QUERIES)])
        advance(len(greys))

        def search(known: NDArray[np.intp], asked: NDArray[np.intp], owners: NDArray[np.intp]) -> Neighbours:
            index = Index(plain[known], owners[known])
            blocks = [asked[span] for span in spans(len(asked), min(_QUERIES, max(64, len(asked) // 8)))]
            found = map_threads(lambda rows: index.search(descriptors.of(rows), owners[rows]), blocks)
            places, views = map(np.concatenate, zip(*found, strict=True))
            return Neighbours(np.where(places < 0, -1, known[places]), views)

        def measure(asked: Rows, rows: Rows, views: Rows, hopeless: float = _HOPELESS) -> Floats:
            found, distances = rows >= 0, np.ones(rows.shape, np.float32)
            moving = np.broadcast_to(asked[:, None], rows.shape)[found]
            distances[found] = aligner.distances(moving, rows[found], VIEWS[views[found]], hopeless)
            near = distances < FARTHEST
            ends.append(np.stack([asked[np.nonzero(near)[0]], rows[near]]))
            lengths.append(distances[near])
            return distances

        ends: list[NDArray[np.intp]] = []
        lengths: list[Floats] = []
        rows, views = search(every, every, every)
        advance(len(greys))
        measure(every, rows[:, :_CANDIDATES], views[:, :_CANDIDATES])

        # Many copies of one picture fill each other's lists, so some of them look again, outside their set.
        owners = every
        for _ in range(_ROUNDS):
            joined = components(len(greys), np.hstack(ends)[:, np.hstack(lengths) < _CLOSE])
            sizes = np.bincount(joined)[joined]
            sampled = (joined == every) | (every % _CANDIDATES == 0)
            asked = every[sampled & (sizes >= _CANDIDATES) & (sizes >= 1.5 * np.bincount(owners)[owners])]
            if not len(asked):
                break
            owners = joined
            others, their_views = search(every[sampled | (sizes < _CANDIDATES)], asked, owners)
            measure(asked, others[:, :2], their_views[:, :2])

        rank, background = background_rank(len(greys)), np.ones(len(greys), np.float32)
        paired, ranks = np.unique(np.hstack(ends)), [rank - 1, rank + rank // 2 - 1]
        background[paired] = measure(paired, rows[paired][:, ranks], views[paired][:, ranks], 2).mean(axis=1)
        advance(len(greys))
    cut_out = in_blocks(lambda grey: (np.abs(grey - 127.5) > 119).mean(axis=(1, 2)) > 1 / 3, greys)
    return Pairs(np.hstack(ends), np.hstack(lengths), background, cut_out)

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
    survey, every = _Survey(greys), np.arange(len(greys))
    rows, views = survey.search(every, every, every)
    survey.measure(every, rows[:, :_CANDIDATES], views[:, :_CANDIDATES])
    survey.look_outside_families()

    rank, background = background_rank(len(greys)), np.ones(len(greys), np.float32)
    paired = np.unique(survey.ends)
    crowd = np.ix_(paired, np.array([rank, rank + rank // 2]) - 1)
    background[paired] = survey.measure(paired, rows[crowd], views[crowd], hopeless=np.inf).mean(axis=1)
    cut_out = in_blocks(lambda grey: ((grey <= 8) | (grey >= 247)).mean(axis=(1, 2)) > 1 / 3, greys)
    return Pairs(survey.ends, survey.distances, background, cut_out)


class _Survey:
    """Searches and measures, and collects every pair that is nearer than `FARTHEST`."""

    def __init__(self, greys: Greys) -> None:
        self.every = np.arange(len(greys))
        self.descriptors, self.aligner = Descriptors(greys), Aligner(greys)
        blocks = (self.every[span] for span in spans(len(greys), _QUERIES))
        self.vectors = np.concatenate(map_threads(lambda rows: self.descriptors.of(rows, 1)[:, 0], blocks))
        self.ends, self.distances = np.empty((2, 0), np.intp), np.empty(0, np.float32)

    def search(self, known: Rows, asked: Rows, owners: Rows) -> Neighbours:
        index = Index(self.vectors[known], owners[known])
        with progress("Finding look-alikes", len(asked), "images") as advance:

            def search_block(span: slice) -> Neighbours:
                advance(len(asked[span]))
                return index.search(self.descriptors.of(asked[span]), owners[asked[span]])

            found = map_threads(search_block, spans(len(asked), _QUERIES))
        places, views = map(np.concatenate, zip(*found, strict=True))
        return Neighbours(np.where(places < 0, -1, known[places]), views)

    def measure(self, asked: Rows, rows: Rows, views: Rows, hopeless: float = _HOPELESS) -> Floats:
        """The distance from each of `asked` to each of its `rows`; 1 where there is no row."""
        found, distances = rows >= 0, np.ones(rows.shape, np.float32)
        ends = np.stack([asked[np.nonzero(found)[0]], rows[found]])
        distances[found] = self.aligner.distances(ends, VIEWS[views[found]], hopeless)
        self.ends = np.hstack([self.ends, ends[:, distances[found] < FARTHEST]])
        self.distances = np.hstack([self.distances, distances[distances < FARTHEST]])
        return distances

    def look_outside_families(self) -> None:
        """Many copies of one picture fill each other's lists, so some of them search again among the rest."""
        every, earlier = self.every, np.ones_like(self.every)
        for _ in range(_ROUNDS):
            families = components(len(every), self.ends[:, self.distances < _CLOSE])
            sizes = np.bincount(families)[families]
            crowded, sampled = sizes >= _CANDIDATES, (families == every) | (every % _CANDIDATES == 0)
            asked = every[crowded & sampled & (sizes >= 1.5 * earlier)]
            if not len(asked):
                return
            rows, views = self.search(every[sampled | ~crowded], asked, families)
            self.measure(asked, rows[:, :2], views[:, :2])
            earlier = sizes

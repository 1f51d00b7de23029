"""Approximate nearest neighbours, in a time that grows with the number of rows and not its square.

The rows are dealt into 32 lanes, and a search finds the best row of each lane. That takes only maxima, where
the true 32 nearest would take a sort. A query meets just the rows of one cell: those around the k-means
centroid that is nearest to it.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from imgcls.data.grouping.descriptors import normalise
from imgcls.data.grouping.filters import Floats
from imgcls.support.threads import map_threads, spans

LANES = 32
_DEPTH = 32
"""Rows of each lane in a cell."""
_WHOLE_DEPTH = 128
"""Lanes up to this long are searched whole."""
_CELLS_PER_ROW = 3
_KMEANS_STEPS = 4
_KMEANS_ROWS_PER_CELL = 40
_BLOCK_SCORES = 2**18


class Neighbours(NamedTuple):
    """Q×32 each, most alike first."""

    rows: NDArray[np.intp]
    """−1 where a lane has nothing alike."""
    views: NDArray[np.intp]
    """The view of the query that came closest."""


class Index:
    """Unit vectors in random order. A query never finds a row that has its own owner."""

    def __init__(self, vectors: Floats, owners: NDArray[np.intp]) -> None:
        padding = -len(vectors) % LANES
        self.vectors = _whole_numbers(np.pad(vectors, ((0, padding), (0, 0))))
        self.owners = np.pad(owners, (0, padding))
        lanes = np.arange(len(self.vectors)).reshape(-1, LANES)
        if len(lanes) <= _WHOLE_DEPTH:
            self.centroids, self.cells = vectors[:1], lanes[None]
            return
        self.centroids = _kmeans(vectors, len(lanes) * _CELLS_PER_ROW // _DEPTH)

        def closest(lane: NDArray[np.intp]) -> NDArray[np.intp]:
            scores = self.centroids @ self.vectors[lane, :-1].T
            return lane[np.argpartition(scores.max(axis=0) - scores, _DEPTH, axis=1)[:, :_DEPTH]]

        self.cells = np.stack(map_threads(closest, lanes.T), axis=2)

    def search(self, queries: Floats, owners: NDArray[np.intp]) -> Neighbours:
        """`queries` is Q × views × width."""
        count, views, width = queries.shape
        flat, owners = _whole_numbers(queries.reshape(-1, width)), owners.repeat(views)
        homes = _nearest(flat[:, :-1], self.centroids)
        best, order = np.empty((len(flat), LANES), np.float32), np.argsort(homes, kind="stable")
        # The last column makes each score's fraction the row's place in its lane, so a maximum tells both.
        places = np.arange(self.cells.shape[1]).repeat(LANES) / _WHOLE_DEPTH
        asks = np.zeros(max(self.owners.max(), owners.max()) + 1, np.bool_)
        for asking in np.split(order, np.flatnonzero(np.diff(homes[order])) + 1):
            members = self.cells[homes[asking[0]]].ravel()
            vectors, taken = self.vectors[members], self.owners[members]
            vectors[:, -1] = places
            for span in spans(len(asking), _BLOCK_SCORES // len(members)):
                part = asking[span]
                scores = vectors @ flat[part].T
                asks[owners[part]] = True
                own = np.flatnonzero(asks[taken])
                asks[owners[part]] = False
                scores[own] *= taken[own, None] != owners[part]
                best[part] = scores.reshape(-1, LANES, len(part)).max(axis=0).T

        by_view = best.reshape(count, views, LANES)
        query, lane = np.arange(count)[:, None], np.argsort(-by_view.max(axis=1), axis=1, kind="stable")
        view = by_view[query, :, lane].argmax(axis=2)
        score = by_view[query, view, lane]
        place = (score % 1 * _WHOLE_DEPTH).astype(np.intp)
        rows = self.cells[homes.reshape(count, views)[query, view], place, lane]
        return Neighbours(np.where(score >= 1, rows, -1), view)


def _whole_numbers(vectors: Floats) -> Floats:
    """Rounded, so that float32 holds their products exactly with bits to spare; then a column of ones."""
    whole = np.ones((len(vectors), vectors.shape[1] + 1), np.float32)
    np.multiply(vectors, 256, out=whole[:, :-1])
    return np.rint(whole, out=whole)


def _nearest(vectors: Floats, centroids: Floats) -> NDArray[np.intp]:
    blocks = spans(len(vectors), max(256, _BLOCK_SCORES // len(centroids)))
    return np.concatenate([(vectors[span] @ centroids.T).argmax(axis=1) for span in blocks])


def _kmeans(vectors: Floats, count: int) -> Floats:
    sample, centroids = vectors[: count * _KMEANS_ROWS_PER_CELL], vectors[:count]
    for _ in range(_KMEANS_STEPS):
        sums = centroids.copy()
        np.add.at(sums, _nearest(sample, centroids), sample)
        centroids = normalise(sums)
    return centroids

"""The k-nearest-neighbour classifier, and the definition of an exact search."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from imgcls.reference.distances import VARIANTS, Floats


class NearestNeighbor:
    """Remembers the training rows, and lets the k nearest vote.

    >>> classifier = NearestNeighbor("l1")
    >>> classifier.train([[0, 0], [3, 4], [8, 6]], [0, 1, 1])
    >>> classifier.distances([[1, 1]], loops=2)
    array([[ 2.,  5., 12.]])
    >>> classifier.predict([[1, 1]], k=1), classifier.predict([[1, 1]], k=3)
    (array([0]), array([1]))
    """

    def __init__(self, metric: str = "l2") -> None:
        self.variants = VARIANTS[metric]

    def train(self, x: ArrayLike, labels: ArrayLike) -> None:
        self.x, self.labels = _float_rows(x), np.asarray(labels)

    def distances(self, queries: ArrayLike, loops: int = 0) -> Floats:
        """Q×N, by the variant with 0, 1 or 2 Python loops. All three give the same numbers."""
        variant = self.variants[("no_loops", "one_loop", "two_loops")[loops]]
        return variant(_float_rows(queries), self.x)

    def predict(self, queries: ArrayLike, k: int = 1, loops: int = 0) -> NDArray[np.int64]:
        """Of equally near rows the first counts, and a tied vote goes to the lowest label."""
        nearest = np.argsort(self.distances(queries, loops), axis=1, kind="stable")[:, :k]
        return np.array([np.bincount(self.labels[neighbours]).argmax() for neighbours in nearest])


def _float_rows(images: ArrayLike) -> Floats:
    """Subtracting bytes would wrap round: in uint8, 1 − 2 is 255."""
    floats = np.asarray(images, np.float64)
    return floats.reshape(len(floats), -1)


def brute_force(
    train: NDArray[Any], queries: NDArray[Any], k: int, metric: str
) -> tuple[Floats, NDArray[np.intp]]:
    """The Q×k distances and indices that `imgcls.nearest` must give, to the last bit."""
    wide = np.int64 if train.dtype == queries.dtype == np.uint8 else np.float64
    size, queries = 1 + 2**16 // train.shape[1], queries.astype(wide)
    blocks = (train[start : start + size].astype(wide) for start in range(0, len(train), size))
    with np.errstate(over="ignore", under="ignore"):
        distances = np.hstack([[_exact(rows, query, metric) for query in queries] for rows in blocks])
    indices = distances.argsort(axis=1, kind="stable")[:, :k]
    distances = np.take_along_axis(distances, indices, axis=1)
    return np.sqrt(distances) if metric == "l2" else distances, indices


def _exact(rows: NDArray[Any], query: NDArray[Any], metric: str) -> Floats:
    """L2 is left squared: two different squares can have the same rounded root."""
    if metric == "cosine":
        scales = np.sqrt(_sums(rows * rows) * _sums(query * query))
        return 1 - np.divide(_sums(rows * query), scales, out=np.zeros(len(rows)), where=scales > 0)
    gaps = rows - query
    return _sums(np.abs(gaps) if metric == "l1" else gaps * gaps)


def _sums(terms: NDArray[Any]) -> Floats:
    """`sum` adds floats pairwise, while `cumsum` adds them in order, as a plain loop does."""
    return np.asarray(
        terms.sum(axis=-1) if terms.dtype == np.int64 else terms.cumsum(axis=-1)[..., -1], float
    )

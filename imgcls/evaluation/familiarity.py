"""Whether an image is like those that a model was trained on."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from imgcls.core.matrix import Matrix
from imgcls.support.threads import map_threads, single_threaded_blas, spans

Floats = NDArray[np.float32]

MARKED_SHARE = 0.04
"""Of held-out training rows."""
_FAR_SHARE = 0.01  # most of these are among the marked ones anyway
_WIDTH = 384
_ROWS = 3000
_ROWS_PER_CLASS = 6
_FOLDS = 3
_BLOCK_VALUES = 2**19


@dataclass(frozen=True)
class Familiarity:
    """A row is unfamiliar if it is far from every class, and shows little of what marks any one of them.

    strangeness = distance − affinity, each in units of its spread. The distance is Mahalanobis's to the
    nearest class mean, and the affinity is the highest score of a ridge classifier. Both see a sketch: the
    row's values, with random signs, added up into at most 384. No training row is kept.
    """

    signs: NDArray[np.int8]
    centre: Floats
    whitening: Floats
    means: Floats
    """Classes × width, whitened."""
    weights: Floats
    """Width × classes."""
    limits: NDArray[np.float64]
    """The strangeness past which a row is unfamiliar, and the distance past which no affinity helps it."""

    @classmethod
    def fit(cls, x: Matrix, labels: NDArray[np.int64], groups: NDArray[np.int64]) -> "Familiarity":
        """From a sample of the training rows. The limit comes from folds, as a fit flatters its own rows."""
        rng = np.random.default_rng(0)
        signs = rng.choice(np.array([-1, 1], np.int8), x.width)
        rows = _sample(labels, rng)
        values, labels = _sketch(x.select(rows), signs), labels[rows]
        member_of = np.unique(groups[rows], return_inverse=True)[1]
        folds = rng.permutation(member_of.max() + 1)[member_of] % _FOLDS

        def held_out(fold: int) -> Floats:
            fit = folds != fold
            held = np.flatnonzero(~fit & np.isin(labels, labels[fit]))[: _ROWS // 2]
            if not len(held):
                return np.empty((2, 0), np.float32)
            return cls._of(values[fit], labels[fit], signs)._measures(values[held])

        with single_threaded_blas():  # its threads cost more than they gain on matrices this small
            whole, measures = cls._of(values, labels, signs), np.hstack(map_threads(held_out, range(_FOLDS)))
        if measures.shape[1] < 2:
            return whole
        spreads = measures.std(axis=1) + np.float32(1e-3)
        distances, affinities = measures / spreads[:, None]
        return replace(
            whole,
            whitening=whole.whitening / spreads[0],
            means=whole.means / spreads[0],
            weights=whole.weights / spreads[1],
            limits=np.array(
                [_exceeded_by(MARKED_SHARE, distances - affinities), _exceeded_by(_FAR_SHARE, distances)]
            ),
        )

    def unfamiliar(self, x: Matrix) -> NDArray[np.bool_]:
        values, blocks = _sketch(x, self.signs), spans(len(x), _ROWS // 2)
        with single_threaded_blas():
            distances, affinities = np.hstack(map_threads(lambda span: self._measures(values[span]), blocks))
        return np.asarray((distances - affinities > self.limits[0]) | (distances > self.limits[1]))

    @classmethod
    def _of(cls, values: Floats, labels: NDArray[np.int64], signs: NDArray[np.int8]) -> "Familiarity":
        centre = values.mean(axis=0)
        order = np.argsort(labels, kind="stable")
        _, starts, counts = np.unique(labels[order], return_index=True, return_counts=True)
        rows, sizes = values[order] - centre, counts[:, None].astype(np.float32)
        means = np.add.reduceat(rows, starts) / sizes
        rows -= means.repeat(counts, axis=0)
        within, between = rows.T @ rows / len(rows), means.T @ (means * sizes) / len(rows)
        # Half of the covariance is taken to be round, which few rows cannot contradict.
        floor = max(within.trace(), 1e-3 * between.trace()) / len(within) or 1
        within[np.diag_indices_from(within)] += floor
        whitening = np.linalg.inv(np.linalg.cholesky(within)).T.astype(np.float32)
        weights = np.linalg.solve(within + between, means.T)
        # A class's mean scores 1, however rare the class.
        weights /= np.maximum(np.vecdot(means, weights.T), 1e-3)
        return cls(
            signs, centre, whitening, np.asarray(means @ whitening, np.float32), weights, np.full(2, np.inf)
        )

    def _measures(self, values: Floats) -> Floats:
        """Each row's distance, and its affinity."""
        rows = values - self.centre
        white = rows @ self.whitening
        nearest = (np.vecdot(self.means, self.means) - 2 * white @ self.means.T).argmin(axis=1)
        distances = np.linalg.norm(white - self.means[nearest], axis=1)
        return np.stack([distances, (rows @ self.weights).max(axis=1)])


def _exceeded_by(share: float, values: Floats) -> float:
    """The value that a new row exceeds with that chance, or the highest where the rows are too few."""
    rank = min(int((1 - share) * (len(values) + 1)), len(values) - 1)
    return float(np.sort(values)[rank]) + 1e-2  # rounding must not part equal rows


def _sample(labels: NDArray[np.int64], rng: np.random.Generator) -> NDArray[np.intp]:
    """Random rows, and a few more of any class that those would miss."""
    shuffled = rng.permutation(len(labels))
    by_class = shuffled[np.argsort(labels[shuffled], kind="stable")]
    places = np.arange(len(labels)) - np.searchsorted(labels[by_class], labels[by_class])
    return rng.permutation(np.union1d(shuffled[:_ROWS], by_class[places < _ROWS_PER_CLASS]))


def _sketch(x: Matrix, signs: NDArray[np.int8]) -> Floats:
    """A count sketch, which keeps distances on average."""
    width = min(_WIDTH, x.width)

    def block(span: slice) -> NDArray[Any]:
        rows = x.select(span).dense()
        rows *= signs
        sums = rows[:, :width].copy()
        for start in range(width, x.width, width):
            part = rows[:, start : start + width]
            sums[:, : part.shape[1]] += part
        return sums

    return np.concatenate(map_threads(block, spans(len(x), max(16, _BLOCK_VALUES // x.width))))

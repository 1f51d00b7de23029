"""The directions in which the rows spread most. They are what makes plain gradient steps slow on images."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from imgcls.core.matrix import Matrix
from imgcls.models.defaults.spread import sample_rows
from imgcls.models.solvers.products import Floats, products_for
from imgcls.support.threads import map_threads, spans

_ROWS_PER_DIRECTION = 8
_DIRECTIONS_PER_TASK = 60
_RESOLUTION = 1e-6  # of the largest variance; float32 directions cannot tell smaller ones apart


@dataclass(frozen=True)
class Spectrum:
    """XᵀX / n ≈ Σ variance·direction·directionᵀ, and no more than the least of these in other directions."""

    variances: NDArray[np.float64]
    """From the least to the largest."""
    directions: Floats
    """Rank × width, orthonormal."""

    @classmethod
    def of(cls, x: Matrix, rank: int) -> "Spectrum":
        """A Nyström approximation from a sample, whose own rows are the probes: they lean the right way."""
        sample = sample_rows(x, max(1024, _ROWS_PER_DIRECTION * rank))
        if x.width <= rank:
            rows = sample.dense(np.float64)
            variances, vectors = np.linalg.eigh(rows.T @ rows / len(rows))
            return cls._resolved(variances, vectors.T.astype(np.float32))
        factor = sample.dense() if len(sample) <= rank else _sketch(sample, rank)
        variances, vectors = np.linalg.eigh(_gram(factor) / len(sample))
        lengths = np.sqrt(np.maximum(variances, _RESOLUTION * variances[-1] or 1) * len(sample))
        return cls._resolved(variances, _times((vectors / lengths).T.astype(np.float32), factor))

    @classmethod
    def _resolved(cls, variances: NDArray[np.float64], directions: Floats) -> "Spectrum":
        if not variances[-1] > 0:
            return cls(np.ones(1), np.zeros_like(directions[:1]))
        kept = variances > _RESOLUTION * variances[-1]
        return cls(variances[kept], directions[kept])

    def solve(self, vectors: Floats, curvature: float, ridge: float) -> Floats:
        """`vectors` (any number × width) times the inverse of curvature·XᵀX / n + ridge·I."""
        inverses = 1 / (curvature * self.variances + ridge)
        along = vectors @ self.directions.T * (inverses - inverses[0]).astype(np.float32)
        return np.asarray(along @ self.directions + np.float32(inverses[0]) * vectors)


def _sketch(sample: Matrix, rank: int) -> Floats:
    """QᵀX, where the columns of Q are an orthonormal basis of X·probesᵀ."""
    products, everything = products_for(sample, rank), slice(0, len(sample))
    probes = sample_rows(sample, rank).dense()
    probes /= np.abs(probes).max() or 1
    tasks = spans(rank, _DIRECTIONS_PER_TASK)
    images = np.vstack(
        map_threads(
            lambda task: products.scores(products.pack(probes[task]), task.stop - task.start, everything),
            tasks,
        )
    )
    gram = _gram(images)
    gram[np.diag_indices(rank)] += 1e-10 * gram.trace() or 1
    basis = _times(np.linalg.inv(np.linalg.cholesky(gram)).astype(np.float32), images)
    return np.vstack(map_threads(lambda task: products.gradient(basis[task], everything), tasks))


def _gram(vectors: Floats) -> NDArray[np.float64]:
    def part(span: slice) -> NDArray[np.float64]:
        block = vectors[:, span].astype(np.float64)
        return block @ block.T

    return np.asarray(sum(map_threads(part, _column_spans(vectors))))


def _times(left: Floats, right: Floats) -> Floats:
    out = np.empty((len(left), right.shape[1]), np.float32)
    map_threads(lambda span: np.matmul(left, right[:, span], out=out[:, span]), _column_spans(right))
    return out


def _column_spans(array: Floats) -> list[slice]:
    return spans(array.shape[1], max(1024, -(-array.shape[1] // 16)))

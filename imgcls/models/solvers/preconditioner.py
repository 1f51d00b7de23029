"""The directions in which the rows spread most. They are what makes plain gradient steps slow on images."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from imgcls.core.matrix import Matrix
from imgcls.kernels.blas import principal_directions, principal_rows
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
        """A Nyström approximation from a sample."""
        sample = sample_rows(x, max(1024, _ROWS_PER_DIRECTION * rank))
        if x.width <= rank:
            rows = sample.dense(np.float64)
            variances, vectors = np.linalg.eigh(rows.T @ rows / len(rows))
            return cls._resolved(variances, vectors.T.astype(np.float32))
        energies, directions = (
            principal_rows(sample.dense(), _RESOLUTION)
            if len(sample) <= rank
            else _approximately(sample, rank)
        )
        return cls._resolved(energies[::-1] / len(sample), directions[::-1])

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


def _approximately(sample: Matrix, rank: int) -> tuple[NDArray[np.float64], Floats]:
    products, rows = products_for(sample, rank), slice(0, len(sample))
    tasks = spans(rank, _DIRECTIONS_PER_TASK)

    def in_threads(product: Callable[[Floats], Floats]) -> Callable[[Floats], Floats]:
        return lambda vectors: np.vstack(map_threads(lambda task: product(vectors[task]), tasks))

    project = in_threads(lambda vectors: products.scores(products.pack(vectors), len(vectors), rows))
    combine = in_threads(lambda vectors: products.gradient(vectors, rows))
    return principal_directions(project, combine, sample_rows(sample, rank).dense(), _RESOLUTION)

"""Linear algebra in our own threads: those of BLAS go on spinning, and slow the kernels that follow.

Work is cut into pieces that depend on the job alone, so the number of threads changes no result.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from imgcls.kernels.memory import round_up
from imgcls.support.threads import map_threads, single_threaded_blas, spans

Floats = NDArray[np.float32]

_TASKS = 8
_LARGEST_PANEL = 256
_SLAB_VALUES = 2**22


def product_in_threads(left: NDArray[Any], right: NDArray[Any]) -> NDArray[Any]:
    """`left @ right`, shared out along the result's longer side."""
    out = np.empty((len(left), right.shape[1]), np.result_type(left, right))
    if len(left) < right.shape[1]:
        map_threads(lambda span: np.matmul(left, right[:, span], out=out[:, span]), _shares(right.shape[1]))
    else:
        map_threads(lambda span: np.matmul(left[span], right, out=out[span]), _shares(len(left)))
    return out


def _shares(count: int) -> list[slice]:
    return spans(count, max(256, round_up(-(-count // _TASKS), 16)))


def add_gram(gram: NDArray[Any], vectors: NDArray[Any]) -> None:
    """Add `vectors @ vectors.T` to the lower triangle."""

    def add(panel: slice) -> None:
        gram[panel, : panel.start] += vectors[panel] @ vectors[: panel.start].T
        gram[panel, panel] += vectors[panel] @ vectors[panel].T  # NumPy does half the work for this form

    map_threads(add, reversed(spans(len(gram), min(_LARGEST_PANEL, round_up(-(-len(gram) // 3), 64)))))


def _precise_gram(vectors: Floats) -> NDArray[np.float64]:
    gram = np.zeros((len(vectors), len(vectors)))
    for slab in spans(vectors.shape[1], _SLAB_VALUES // len(vectors)):
        add_gram(gram, vectors[:, slab].astype(np.float64))
    return gram


def principal_rows(vectors: Floats, resolution: float) -> tuple[NDArray[np.float64], Floats]:
    """The sum of squares of `vectors` along each of their principal directions, and those, as unit rows.

    The largest comes first. Both are zero where the sum is under `resolution` times the largest.
    """
    energies, mixing = (part[..., ::-1] for part in np.linalg.eigh(_precise_gram(vectors)))
    resolved = energies > max(0, energies[0] * resolution)
    mixing = mixing * resolved / np.sqrt(np.where(resolved, energies, 1))
    return energies * resolved, product_in_threads(mixing.T.astype(np.float32), vectors)


def principal_directions(
    project: Callable[[Floats], Floats],
    combine: Callable[[Floats], Floats],
    probes: Floats,
    resolution: float,
    rounds: int = 1,
) -> tuple[NDArray[np.float64], Floats]:
    """Roughly the first `len(probes)` of the `principal_rows` of a matrix X, by subspace iteration.

    X is known through `project(V)`, which is V·Xᵀ, and `combine(U)`, which is U·X. Some of X's own rows make
    good probes, since they lean the right way already.
    """
    directions = probes / (np.abs(probes).max() or 1)
    with single_threaded_blas():
        for _ in range(rounds):
            images = project(directions)
            gram = _precise_gram(images)
            gram[np.diag_indices(len(gram))] += 1e-10 * gram.trace() or 1
            basis = product_in_threads(np.linalg.inv(np.linalg.cholesky(gram)).astype(np.float32), images)
            energies, directions = principal_rows(combine(basis), resolution)
    return energies, directions

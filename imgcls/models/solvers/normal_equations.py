"""Ridge regression in closed form, from one Gram matrix for any number of penalties."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from imgcls.core.errors import SettingError
from imgcls.core.matrix import Matrix
from imgcls.kernels.blas import add_gram
from imgcls.support.progress import progress
from imgcls.support.resources import require_memory
from imgcls.support.threads import map_threads, spans

Precision = type[np.floating[Any]]
RowWeights = NDArray[np.float64] | None
Solution = tuple[NDArray[Any], NDArray[Any]]

_SLAB = 2048  # rows (or, in the dual form, columns) made dense at a time
_PANEL = 256  # rows of the Gram matrix that one thread works on


def solve_ridge(
    x: Matrix, targets: NDArray[Any], row_weights: RowWeights, regs: Sequence[float], dtype: Precision
) -> list[Solution]:
    """For each reg, the weights (width × classes) and bias that minimise mean ‖xW + b − t‖² + reg·ΣW².

    `x` should be roughly centred. The Gram matrix is that of the columns or of the rows, whichever are fewer.
    Row weights have a mean of 1. Each centred row times the root of its weight gives a plain problem.
    """
    order = min(len(x), x.width)
    require_memory(
        (order * (1 if len(regs) == 1 else 2) + 2 * _SLAB) * order * np.dtype(dtype).itemsize,
        f"Ridge on {len(x):,} rows of {x.width:,} features",
        "Use fewer features, or preprocessing.pca.",
    )
    target_mean = np.zeros(targets.shape[1]) if x.bias_trick else np.average(targets, 0, row_weights)
    form = _dual if len(x) < x.width else _primal
    roots = None if row_weights is None else np.sqrt(row_weights).astype(dtype)[:, None]
    mean, weights = form(x, _times((targets - target_mean).astype(dtype), roots), roots, regs, dtype)
    return [(each, target_mean - mean @ each) for each in weights]


def _times(rows: NDArray[Any], roots: NDArray[Any] | None, span: slice = slice(None)) -> NDArray[Any]:
    """In place."""
    return rows if roots is None else np.multiply(rows, roots[span], out=rows)


def _primal(
    x: Matrix, targets: NDArray[Any], roots: NDArray[Any] | None, regs: Sequence[float], dtype: Precision
) -> tuple[NDArray[Any], list[NDArray[Any]]]:
    """W = (XᵀX + n·reg·I)⁻¹ XᵀT, with X centred. Returns X's mean too."""
    gram = np.zeros((x.width, x.width), dtype)
    right = np.zeros((x.width, targets.shape[1]))
    mean = np.zeros(x.width)
    with progress("Ridge", len(x), "rows") as advance:
        for span in spans(len(x), _SLAB):
            block = _times(x.select(span).dense(dtype), roots, span)
            add_gram(gram, block.T)
            right += block.T @ targets[span]
            mean += 0 if x.bias_trick else _times(block, roots, span).sum(axis=0) / len(x)
            advance(len(block))
    for panel in spans(x.width, _PANEL):
        gram[panel, : panel.stop] -= np.outer(len(x) * mean[panel], mean[: panel.stop])
    return mean, list(_solutions(gram, right.astype(dtype), regs, len(x)))


def _dual(
    x: Matrix, targets: NDArray[Any], roots: NDArray[Any] | None, regs: Sequence[float], dtype: Precision
) -> tuple[NDArray[Any], list[NDArray[Any]]]:
    """W = Xᵀ(XXᵀ + n·reg·I)⁻¹T, with X centred. Returns X's mean too."""
    gram = np.zeros((len(x), len(x)), dtype)
    mean = np.zeros(x.width)
    slabs = spans(x.width, _SLAB)

    def centred(columns: slice) -> NDArray[Any]:
        block = x.columns(columns).dense(dtype)
        if not x.bias_trick:
            mean[columns] = centre = np.average(block, 0, None if roots is None else roots[:, 0] ** 2)
            block -= centre
        return _times(block, roots)

    with progress("Ridge", x.width, "features") as advance:
        for columns in slabs:
            add_gram(gram, centred(columns))
            advance(columns.stop - columns.start)
    multipliers = np.hstack(list(_solutions(gram, targets, regs, len(x))))
    weights = np.vstack(map_threads(lambda columns: centred(columns).T @ multipliers, slabs))
    return mean, np.hsplit(weights, len(regs))


def _solutions(
    gram: NDArray[Any], right: NDArray[Any], regs: Sequence[float], rows: int
) -> Iterator[NDArray[Any]]:
    """(gram + rows·reg·I)⁻¹ right, for each reg. The last one overwrites `gram`."""
    for position, reg in enumerate(regs):
        factor = gram if position == len(regs) - 1 else gram.copy()
        factor[np.diag_indices(len(gram))] += rows * reg
        try:
            yield _cholesky_solve(factor, right)
        except np.linalg.LinAlgError:
            problem = f"{reg:g} is too small to give these features one best fit. Raise it, or leave it out."
            raise SettingError("model.reg", problem) from None


def _cholesky_solve(lower: NDArray[Any], right: NDArray[Any]) -> NDArray[Any]:
    """Factor the lower triangle in place, a panel at a time, and solve.

    LAPACK would do it in one call, but that one ignores Ctrl-C for minutes on a large matrix, and its
    rounding depends on the number of threads.
    """
    panels = spans(len(lower), _PANEL)
    inverses: list[NDArray[Any]] = []

    def eliminate(panel: slice, rows: slice) -> None:
        done = slice(panel.start)
        lower[rows, panel] -= lower[rows, done] @ lower[panel, done].T
        if rows != panel:
            lower[rows, panel] = lower[rows, panel] @ inverses[-1].T

    solution = right.copy()
    for position, panel in enumerate(panels):
        eliminate(panel, panel)
        inverses.append(np.linalg.inv(np.linalg.cholesky(lower[panel, panel])))
        map_threads(partial(eliminate, panel), panels[position + 1 :])
        solution[panel] = inverses[-1] @ (
            solution[panel] - lower[panel, : panel.start] @ solution[: panel.start]
        )
    for panel, inverse in zip(reversed(panels), reversed(inverses), strict=True):
        solution[panel] = inverse.T @ (
            solution[panel] - lower[panel.stop :, panel].T @ solution[panel.stop :]
        )
    return solution

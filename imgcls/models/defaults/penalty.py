"""How much penalty the data asks for, judged by leave-one-out ridge regression on a small sample."""

import numpy as np
from numpy.typing import NDArray

from imgcls.core.matrix import Matrix
from imgcls.models.base import TrainingSet
from imgcls.models.defaults.spread import Spread, sample_rows

_ROWS = 600
_COLUMNS = 8192
_RATIOS = np.geomspace(0.01, 10, 25)


def ridge_reg(training: TrainingSet, spread: Spread) -> float:
    """About the best `reg` for ridge regression on these rows."""
    return _noise_ratio(training) * spread.total / len(training.x)


def _centred(rows: NDArray[np.float32], weights: NDArray[np.float64]) -> NDArray[np.float32]:
    """In place, about the weighted mean, and times the weights' roots: least squares needs no more."""
    rows -= (np.einsum("i,ij->j", weights, rows) / len(rows)).astype(np.float32)
    rows *= np.sqrt(weights).astype(np.float32)[:, None]
    return rows


def _noise_ratio(training: TrainingSet) -> float:
    """That `reg`, in units of the features' total variance over the number of rows.

    It is over 1 where the signal lies in the few strongest directions, as with pixels, and far less
    where it is spread over the weak ones, as with patches.
    """
    x = training.x
    # Copies and mirror images would vouch for each other, so each group gives one row.
    counted = np.arange(len(x)) if training.weights is None else np.flatnonzero(training.weights)
    distinct = Matrix.of(
        training.labels[:, None], counted[np.unique(training.groups[counted], return_index=True)[1]]
    )
    chosen = sample_rows(distinct, _ROWS).rows
    columns = np.sort(np.random.default_rng(0).permutation(len(x.shift))[:_COLUMNS])
    values = (
        x.values[x.rows[chosen]]
        if len(columns) == len(x.shift)
        else x.values[np.ix_(x.rows[chosen], columns)]
    )
    rows = Matrix(values, np.arange(len(chosen)), x.shift[columns], x.scale[columns]).dense()
    weights = np.ones(len(rows)) if training.weights is None else training.weights[chosen]
    weights = weights / weights.mean()
    rows = _centred(rows, weights)
    if len(rows) < 3 or not (length := float(np.abs(rows).max())):
        return 1.0
    rows /= length
    # Both cases give rows·rowsᵀ = images·imagesᵀ, where the columns of `images` are orthogonal.
    if rows.shape[1] < len(rows):
        energies, axes = np.linalg.eigh(rows.T @ rows)
        images = rows @ axes
    else:
        energies, axes = np.linalg.eigh(rows @ rows.T)
        images = axes * np.sqrt(np.maximum(energies, 0))
    targets = (training.labels[chosen, None] == np.arange(training.class_count)).astype(np.float32)
    targets = _centred(targets, weights)
    along, squares, total = images.T @ targets, images**2, energies.sum() / len(rows)

    def error(ratio: float) -> float:
        inverses = (1 / (energies + ratio * total)).astype(np.float32)
        residuals = targets - images @ (along * inverses[:, None])
        leverages = squares @ inverses + (weights / len(rows)).astype(np.float32)
        return float(np.sum(np.sum(residuals**2, axis=1) / (1 - leverages) ** 2))

    # More rows bring out weaker directions than the sample can show.
    return float(min(_RATIOS, key=error) * (len(rows) / len(distinct)) ** 0.6)

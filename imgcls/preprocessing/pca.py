"""The directions in which centred rows spread most, for PCA. The number of threads changes no result."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from imgcls.core.matrix import Matrix
from imgcls.kernels.blas import Floats, add_gram, principal_directions, product_in_threads
from imgcls.preprocessing.scaling import column_moments, reciprocal
from imgcls.support.threads import single_threaded_blas, spans

Axes = tuple[NDArray[Any], NDArray[Any]]
"""Each axis's sum of squares, the largest first and 0 where it is only rounding; and width × count axes."""

_LARGEST_EXACT = 4096
_LARGEST_IN_FLOAT64 = 1024
_SLAB_VALUES = 2**23
_POWER_ITERATIONS = 3
_RESOLUTION = 1e-9  # of the largest variance; weaker directions are rounding noise


def principal_components(x: Matrix, count: int, whiten: bool, seed: int) -> dict[str, NDArray[Any]]:
    """The `centre` to subtract from the raw rows, and the width × count `projection` that follows scaling."""
    x = replace(x, shift=column_moments(x, variances=False)[0].astype(np.result_type(x.values, np.float32)))
    energies, axes = principal_axes(x, min(count, len(x), x.width), seed)
    if whiten:
        axes *= reciprocal(np.sqrt(energies / max(len(x) - 1, 1)))
    return {"centre": x.shift, "projection": np.ascontiguousarray(axes, np.float32)}


def principal_axes(x: Matrix, count: int, seed: int) -> Axes:
    """Exact where there are few columns or few rows; otherwise within a subspace found by power iteration."""
    import scipy.linalg  # noqa: F401  (first, so that its BLAS is held to one thread too)

    with single_threaded_blas():
        if x.width <= max(min(len(x), _LARGEST_EXACT), _LARGEST_IN_FLOAT64):
            energies, axes = _from_columns(x, count)
        elif len(x) <= _LARGEST_EXACT:
            energies, axes = _from_rows(x, count)
        else:
            energies, axes = _by_iteration(x, count, seed)
    return energies, axes * np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(count)])


def _from_columns(x: Matrix, count: int) -> Axes:
    # Features may differ hugely in scale. Bytes cannot, so float32 serves them.
    precise = x.width <= _LARGEST_IN_FLOAT64 and x.values.dtype != np.uint8
    scatter = np.zeros((x.width, x.width), np.float64 if precise else np.float32)
    for span in spans(len(x), _SLAB_VALUES // x.width):
        slab = x.select(span)
        add_gram(scatter, (slab.dense(np.float64) if precise else slab.materialised()).T)
    return _leading_eigenpairs(scatter, count)


def _from_rows(x: Matrix, count: int) -> Axes:
    """XXᵀ has the eigenvalues of XᵀX, and Xᵀ carries its eigenvectors over."""
    gram, slabs = np.zeros((len(x), len(x)), np.float32), spans(x.width, _SLAB_VALUES // len(x))
    for slab in slabs:
        add_gram(gram, x.columns(slab).materialised())
    energies, vectors = _leading_eigenpairs(gram, count)
    vectors = np.divide(vectors, np.sqrt(energies), out=np.zeros_like(vectors), where=energies > 0)
    return energies, np.vstack(
        [product_in_threads(x.columns(slab).materialised().T, vectors) for slab in slabs]
    )


def _by_iteration(x: Matrix, count: int, seed: int) -> Axes:
    size = min(count + count // 2 + 16, len(x), x.width)
    slabs = spans(len(x), max(size, _SLAB_VALUES // x.width))

    def project(vectors: Floats) -> Floats:
        return x.materialised(lambda rows: rows @ vectors.T, len(vectors)).T

    def combine(vectors: Floats) -> Floats:
        return np.asarray(
            sum(product_in_threads(vectors[:, slab], x.select(slab).materialised()) for slab in slabs)
        )

    probes = np.random.default_rng(seed).standard_normal((size, x.width), np.float32)
    _, basis = principal_directions(project, combine, probes, _RESOLUTION, _POWER_ITERATIONS)
    energies, turned = _from_columns(Matrix.of(project(basis).T), count)
    return energies, basis.T @ turned


def _leading_eigenpairs(lower: NDArray[Any], count: int) -> Axes:
    from scipy.linalg import eigh

    size = len(lower)
    some = (size - count, size - 1) if 8 * count < size else None  # for more, finding all is quicker
    values, vectors = eigh(
        lower.T, lower=False, overwrite_a=True, subset_by_index=some, driver="evr" if some else "evd"
    )
    values, vectors = values[::-1][:count], vectors[:, ::-1][:, :count]
    # Whitening would blow a direction that holds only rounding noise up to full size.
    real = values > values[0] * 8 * max(float(np.finfo(values.dtype).eps), 1e-13)
    return np.where(real, values, 0), vectors

"""The directions in which centred rows spread most, for PCA. The number of threads changes no result."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from imgcls.core.matrix import Matrix, add_products
from imgcls.kernels.blas import product_in_threads
from imgcls.support.threads import single_threaded_blas, spans

Axes = tuple[NDArray[Any], NDArray[Any]]
"""Each axis's sum of squares, the largest first and 0 where it is only rounding; and width × count axes."""

_LARGEST_EXACT = 4096
_LARGEST_IN_FLOAT64 = 1024
_SLAB_VALUES = 2**23
_POWER_ITERATIONS = 3


def principal_axes(x: Matrix, count: int, seed: int) -> Axes:
    """Exact where there are few columns or few rows; otherwise within a subspace found by power iteration."""
    import scipy.linalg  # noqa: F401  (first, so that its BLAS is held to one thread too)

    with single_threaded_blas():
        if x.width <= max(min(len(x), _LARGEST_EXACT), _LARGEST_IN_FLOAT64):
            energies, axes = _from_columns(x, count)
        elif len(x) <= _LARGEST_EXACT:
            energies, axes = _from_rows(x, count)
        else:
            basis = _leading_subspace(x, min(count + count // 2 + 16, len(x), x.width), seed)
            reduced = Matrix.of(x.materialised(lambda rows: rows @ basis, basis.shape[1]))
            energies, turned = _from_columns(reduced, count)
            axes = basis @ turned
    return energies, axes * np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(count)])


def _from_columns(x: Matrix, count: int) -> Axes:
    # Features may differ hugely in scale. Bytes cannot, so float32 serves them.
    precise = x.width <= _LARGEST_IN_FLOAT64 and x.values.dtype != np.uint8
    scatter = np.zeros((x.width, x.width), np.float64 if precise else np.float32)
    for span in spans(len(x), _SLAB_VALUES // x.width):
        slab = x.select(span)
        add_products(scatter, (slab.dense(np.float64) if precise else slab.materialised()).T)
    return _leading_eigenpairs(scatter, count)


def _from_rows(x: Matrix, count: int) -> Axes:
    """XXᵀ has the eigenvalues of XᵀX, and Xᵀ carries its eigenvectors over."""
    gram, slabs = np.zeros((len(x), len(x)), np.float32), spans(x.width, _SLAB_VALUES // len(x))
    for slab in slabs:
        add_products(gram, x.columns(slab).materialised())
    energies, mixtures = _leading_eigenpairs(gram, count)
    mixtures = np.divide(mixtures, np.sqrt(energies), out=np.zeros_like(mixtures), where=energies > 0)
    return energies, np.vstack([_times(x.columns(slab).materialised().T, mixtures) for slab in slabs])


def _leading_subspace(x: Matrix, size: int, seed: int) -> NDArray[Any]:
    from scipy.linalg import qr

    basis = np.random.default_rng(seed).standard_normal((x.width, size), np.float32)
    for _ in range(_POWER_ITERATIONS):
        product = np.zeros_like(basis)
        for span in spans(len(x), max(size, _SLAB_VALUES // x.width)):
            rows = x.select(span).materialised()
            product += _times(rows.T, _times(rows, basis))
        basis = qr(product, mode="economic", check_finite=False)[0]
    return basis


def _times(left: NDArray[Any], right: NDArray[Any]) -> NDArray[Any]:
    return product_in_threads(left, right, max(64, -(-len(left) // 16)))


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

"""Maps, learnt from a sample, that shorten rows while keeping most of each distance and adding to none."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from imgcls.kernels.blas import principal_directions, product_in_threads
from imgcls.support.threads import single_threaded_blas

_LEAST_VARIANCE = 1e-9  # of the largest; weaker directions are rounding noise
_LARGEST_GROUP = 64


def leading_directions(sample: NDArray[np.float32], count: int) -> NDArray[np.float32]:
    """Roughly the first `count` principal directions of centred rows, as columns, or zeros."""
    project, combine = (partial(product_in_threads, right=side) for side in (sample.T, sample))
    return principal_directions(project, combine, sample[:count], _LEAST_VARIANCE)[1].T


def spread_evenly(basis: NDArray[np.float32]) -> NDArray[np.float32]:
    """The same span, turned by a Hadamard matrix so that coordinates vary alike and suit one int8 step."""
    numbers = np.arange(basis.shape[1])
    signs = (-1.0) ** np.bitwise_count(numbers[:, None] & numbers)
    return product_in_threads(basis, signs.astype(np.float32))


def contracting_scale(basis: NDArray[np.float32]) -> float:
    """A factor under which projecting on `basis` lengthens no vector. The margin dwarfs LAPACK's error."""
    wide = basis.astype(np.float64)
    with single_threaded_blas():
        return float((1 - 1e-6) / np.sqrt(max(1.0, np.linalg.eigvalsh(wide.T @ wide)[-1])))


def _pooled(array: NDArray[Any], members: int, lag: int) -> list[NDArray[Any]]:
    """The members of each group, when a column is grouped with those that follow it at intervals of `lag`."""
    parts = array.reshape(len(array), -1, members, lag)
    return [parts[:, :, member] for member in range(members)]


def column_groups(differences: NDArray[np.float32]) -> Iterator[NDArray[np.uint32]]:
    """Ever larger groups of columns (members × groups) that tend to differ in the same direction.

    Each step joins the pairs or triples, a fixed lag apart, whose sums lose least of the L1 length of
    `differences`. On images this finds neighbouring pixels and channels, whatever their order.
    """
    groups = np.arange(differences.shape[1], dtype=np.uint32)[None]
    while len(groups) < _LARGEST_GROUP:
        width, length = differences.shape[1], np.abs(differences).sum()
        lags = np.flatnonzero(width % np.arange(1, width + 1) == 0) + 1
        losses = {
            (members, lag): (length - np.abs(sum(_pooled(differences, members, lag))).sum()) / np.log(members)
            for members in (2, 3)
            for lag in lags[width % (members * lags) == 0]
        }
        if not losses:
            return
        best = min(losses, key=losses.__getitem__)
        differences = np.sum(_pooled(differences, *best), axis=0).reshape(len(differences), -1)
        groups = np.reshape(_pooled(groups, *best), (len(groups) * best[0], -1))
        yield groups

"""Learning filters from image patches (Coates and Ng, 2012)."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from imgcls.support.progress import progress
from imgcls.support.threads import map_threads, single_threaded_blas, spans

CONTRAST_FLOOR = 100.0
"""Added to a patch's variance (in grey levels squared) before it is scaled, so that noise stays faint."""

_EIGENVALUE_FLOOR = 0.04
_LEAST_RESPONSE = 1e-3
_SCORES_PER_TASK = 2**20


def learn_filters(
    patches: NDArray[np.uint8], count: int, rounds: int, rng: np.random.Generator
) -> tuple[NDArray[np.int8], NDArray[np.float32]]:
    """`count` filters from N×K patches in random order, after `rounds` of k-means; and a gain for each.

    Whitening is folded into the filters, and each sums to 0. So gain · (filter · patch) / √(variance of
    the patch + floor) is a whitened patch's likeness to a centroid, and its mean square is about 1.
    """
    # One BLAS thread for each fixed span: the filters must not depend on the number of threads.
    with single_threaded_blas():
        normalised = patches - patches.mean(axis=1, keepdims=True, dtype=np.float32)
        variances = np.einsum("ij,ij->i", normalised, normalised) / patches.shape[1]
        normalised /= np.sqrt(variances + np.float32(CONTRAST_FLOOR))[:, None]
        covariance = (normalised.T @ normalised).astype(np.float64) / len(patches)
        values, vectors = np.linalg.eigh(covariance)
        whitening = (vectors / np.sqrt(values + _EIGENVALUE_FLOOR)) @ vectors.T
        whitened = normalised @ whitening.astype(np.float32)

        # A flat patch has no direction, so it starts a centroid only if there are too few others.
        first = whitened[np.argsort(variances == 0, kind="stable")[:count]]
        centroids = _unit_rows(first + 1e-3 * rng.standard_normal(first.shape, np.float32))
        with progress("k-means of patches", rounds, "rounds") as advance:
            for _ in range(rounds):
                centroids = move_centroids(centroids, whitened)
                advance(1)
        filters = centroids @ whitening
        response = np.sqrt(np.mean(np.sum(filters @ covariance * filters, axis=1)).clip(0))
    return _to_bytes(filters / max(response, _LEAST_RESPONSE))


def _unit_rows(rows: NDArray[np.float32]) -> NDArray[np.float32]:
    lengths: NDArray[np.float32] = np.linalg.norm(rows, axis=1, keepdims=True)
    return rows / lengths


def move_centroids(centroids: NDArray[np.float32], points: NDArray[np.float32]) -> NDArray[np.float32]:
    """A round of spherical k-means in which a centroid stands for its negative too."""

    def nearest_in(span: slice) -> NDArray[np.intp]:
        scores = points[span] @ centroids.T
        nearest: NDArray[np.intp] = np.abs(scores, out=scores).argmax(axis=1)
        return nearest

    nearest = np.concatenate(map_threads(nearest_in, spans(len(points), _SCORES_PER_TASK // len(centroids))))
    groups = np.split(
        np.argsort(nearest, kind="stable"), np.bincount(nearest, minlength=len(centroids)).cumsum()
    )
    moved = centroids.copy()
    for centroid, group in zip(moved, groups, strict=False):
        members = points[group]
        centroid += members @ centroid @ members
    return _unit_rows(moved)


def _to_bytes(filters: NDArray[Any]) -> tuple[NDArray[np.int8], NDArray[np.float32]]:
    """Each row, less its mean, as a gain times whole numbers that still sum to 0."""
    centred = filters - filters.mean(axis=1, keepdims=True)
    gains = np.abs(centred).max(axis=1, keepdims=True).clip(1e-9) / 126
    whole, fractions = np.divmod(centred / gains, 1)
    places = np.argsort(np.argsort(-fractions, axis=1, kind="stable"), axis=1)
    whole += places < -whole.sum(axis=1, keepdims=True)  # the largest fractions round up
    return whole.astype(np.int8), gains[:, 0].astype(np.float32)

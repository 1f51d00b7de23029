"""The classic ways to compute a distance matrix in NumPy, written to be read.

Each takes queries (Q×D) and training rows (N×D) as floats, and returns the Q×N distances.
"""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

BLOCK_VALUES = 2**20


def l2_two_loops(queries: Floats, train: Floats) -> Floats:
    distances = np.empty((len(queries), len(train)))
    for i in range(len(queries)):
        for j in range(len(train)):
            distances[i, j] = np.sqrt(np.sum((queries[i] - train[j]) ** 2))
    return distances


def l2_one_loop(queries: Floats, train: Floats) -> Floats:
    distances = np.empty((len(queries), len(train)))
    for i in range(len(queries)):
        distances[i] = np.sqrt(np.sum((queries[i] - train) ** 2, axis=1))
    return distances


def l2_no_loops(queries: Floats, train: Floats) -> Floats:
    """‖q − t‖² = ‖q‖² − 2 q·t + ‖t‖², and all the products q·t are one matrix product."""
    squares = np.sum(queries**2, axis=1)[:, None] - 2 * queries @ train.T + np.sum(train**2, axis=1)
    distances: Floats = np.sqrt(np.maximum(squares, 0))  # rounding can leave a square just below zero
    return distances


def l1_two_loops(queries: Floats, train: Floats) -> Floats:
    distances = np.empty((len(queries), len(train)))
    for i in range(len(queries)):
        for j in range(len(train)):
            distances[i, j] = np.sum(np.abs(queries[i] - train[j]))
    return distances


def l1_one_loop(queries: Floats, train: Floats) -> Floats:
    distances = np.empty((len(queries), len(train)))
    for i in range(len(queries)):
        distances[i] = np.sum(np.abs(queries[i] - train), axis=1)
    return distances


def l1_no_loops(queries: Floats, train: Floats) -> Floats:
    """L1 has no such identity, and broadcasting makes Q×N×D values, so it must go a block at a time."""
    distances = np.empty((len(queries), len(train)))
    side = max(1, int(np.sqrt(BLOCK_VALUES / train.shape[1])))
    for i in range(0, len(queries), side):
        for j in range(0, len(train), side):
            differences = queries[i : i + side, None, :] - train[None, j : j + side, :]
            distances[i : i + side, j : j + side] = np.sum(np.abs(differences), axis=2)
    return distances


VARIANTS = {
    "l2": {"two_loops": l2_two_loops, "one_loop": l2_one_loop, "no_loops": l2_no_loops},
    "l1": {"two_loops": l1_two_loops, "one_loop": l1_one_loop, "no_loops": l1_no_loops},
}

"""The search from end to end."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from imgcls.kernels.search.copies import without_surplus_copies
from imgcls.kernels.search.plan import choose_sketch, scan_is_quicker
from imgcls.kernels.search.pruned import PrunedSearch
from imgcls.kernels.search.rows import Rows, checked_rows, sums_with, widened
from imgcls.kernels.selection import smallest
from imgcls.support.progress import progress
from imgcls.support.threads import spans

METRICS = ("l1", "l2", "cosine")
_SCAN_PAIRS = 2**22

Neighbours = tuple[NDArray[np.float64], NDArray[np.int64]]


def nearest(
    train: ArrayLike, queries: ArrayLike, k: int, metric: str = "l2", *, rows: ArrayLike | None = None
) -> Neighbours:
    """The k nearest rows of `train` (N×D) to each of `queries` (Q×D): distances and indices, both Q×k.

    Neighbours are ordered by (distance, index), exactly as by a brute-force search in int64 (uint8 input) or
    in float64 summed in order. `metric` is "l1", "l2" or "cosine": 1 − a·b / √(‖a‖²‖b‖²), and 1 for a zero
    vector. `rows` restricts the search to those rows of `train` without copying them; indices are then
    positions in `rows`. Bad arguments, NaN and infinity raise ValueError.
    """
    if not isinstance(metric, str) or metric.lower() not in METRICS:
        raise ValueError(f"metric must be one of {', '.join(METRICS)}, not {metric!r}")
    metric = metric.lower()
    known, asked = checked_rows("train", train, rows), checked_rows("queries", queries)
    if known.width != asked.width:
        raise ValueError(f"train has {known.width:,} columns but queries has {asked.width:,}")
    if not len(known):
        raise ValueError("there are no training rows to search")
    if isinstance(k, bool) or not isinstance(k, int | np.integer) or not 1 <= k <= len(known):
        raise ValueError(f"k must be a whole number from 1 to {len(known):,}, the training rows, not {k!r}")
    if not len(asked):
        return np.empty((0, k)), np.empty((0, k), np.int64)

    known, asked = widened(known, asked)
    if metric == "cosine":
        known, asked = known.with_squares(), asked.with_squares()
    distances, indices = (_scan if scan_is_quicker(known, asked) else _prune)(known, asked, int(k), metric)
    return np.sqrt(distances, out=distances) if metric == "l2" else distances, indices


def _prune(train: Rows, queries: Rows, k: int, metric: str) -> Neighbours:
    kept = without_surplus_copies(train, len(queries), k)
    train = train if kept is None else train.select(kept)
    with progress("Searching", len(queries), "queries") as advance:
        search = PrunedSearch(choose_sketch(train, queries, k, metric), train, queries, k, metric)
        distances, indices = search.run(advance)
    return distances, indices if kept is None else kept[indices].astype(np.int64, copy=False)


def _scan(train: Rows, queries: Rows, k: int, metric: str) -> Neighbours:
    """Measure every pair."""
    distances, indices = np.empty((len(queries), k)), np.empty((len(queries), k), np.int64)
    for span in spans(len(queries), _SCAN_PAIRS // max(len(train), train.width)):
        block = queries.select(span)
        sums = sums_with(train, block.as_queries(train), metric)
        if not np.isfinite(sums.max()):  # it may also be a mere overflow, which leaves the distance infinite
            block.require_finite()
            train.require_finite()
        if metric == "cosine":
            scales = np.sqrt(block.squares[:, None] * train.squares)
            sums = 1 - np.divide(sums, scales, out=np.zeros_like(sums), where=scales > 0)
        distances[span], indices[span] = smallest(sums, k)
    return distances, indices

"""From lower bounds to neighbours: measure the most promising rows first, then all that could still win."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from imgcls.kernels.jit import helper, kernel
from imgcls.kernels.memory import aligned_empty
from imgcls.kernels.search.bounds import TOP_KEY, as_keys
from imgcls.kernels.search.codes import RADIUS, SHRINK
from imgcls.kernels.search.exact import BATCH, batch_scratch, batch_sums, cosine_distance
from imgcls.kernels.search.lanes import lanes_within, lowest_bit
from imgcls.kernels.simd import convert, load, minimum, prefetch, store, total, where_less, zeros

SCAN = 64
"""Keys are read this many at a time."""
_STRETCH_BYTES = 2**22
_WAITING = 128  # pairs: enough to fetch rows ahead, and few enough that the limits stay fresh


@helper
def _follows(distance: float, index: int, other_distance: float, other_index: int) -> bool:
    return (distance > other_distance) | ((distance == other_distance) & (index > other_index))


@helper
def _replace_worst(distances: Any, indices: Any, query: int, size: int, distance: float, index: int) -> None:
    """Put a neighbour in place of the root of a query's heap, whose root is its worst."""
    parent, child = 0, 1
    while child < size:
        other = child + (child + 1 < size)
        child += _follows(
            distances[query, other], indices[query, other], distances[query, child], indices[query, child]
        )
        if not _follows(distances[query, child], indices[query, child], distance, index):
            break
        distances[query, parent], indices[query, parent] = distances[query, child], indices[query, child]
        parent, child = child, 2 * child + 1
    distances[query, parent], indices[query, parent] = distance, index


@kernel(_nrt=False)
def sort_heaps(distances: Any, indices: Any) -> None:
    for query in range(distances.shape[0]):
        for size in range(distances.shape[1] - 1, 0, -1):
            distance, index = distances[query, size], indices[query, size]
            distances[query, size], indices[query, size] = distances[query, 0], indices[query, 0]
            _replace_worst(distances, indices, query, size, distance, index)


@helper
def _fill_minima(keys: Any, query: int, minima: Any) -> None:
    """minima[g] = the least of the query's keys whose position is g modulo the number of minima."""
    group = 0
    for column in range(0, keys.shape[1], SCAN):
        least = load(keys, query * keys.shape[1] + column, SCAN)
        if column >= minima.size:
            least = minimum(least, load(minima, group, SCAN))
        store(minima, group, least)
        group = group + SCAN if group + SCAN < minima.size else 0


@helper
def _cutoff(minima: Any, rank: int) -> int:
    """The key of that rank among the minima, by bisection."""
    key, half = 0, 1 << 15
    while half:
        under = zeros(np.uint16, SCAN, 1)
        for group in range(0, minima.size, SCAN):
            under = where_less(load(minima, group, SCAN), key + half, under + 1, under)
        key += half if total(convert(under, np.int32)) < rank else 0
        half >>= 1
    return key


def refining_scratch(queries: int, padded_rows: int, k: int) -> tuple[Any, ...]:
    """Minima; each query's highest key dealt with, and its limit; and room for the pairs that wait."""
    groups = min(padded_rows, SCAN * (1 + k // 8))  # enough that few of the best rows share one
    done, limits = np.full(queries, -1, np.intp), np.empty(queries, np.intp)
    waiting = np.empty((_WAITING + SCAN, 2), np.intp)
    return aligned_empty((groups,), np.uint16), done, limits, waiting, batch_scratch(len(waiting))


@cache
def refiner(metric: str, integers: bool) -> Callable[..., int]:
    sum_terms = batch_sums(metric, integers)
    cosine, l1 = metric == "cosine", metric == "l1"

    @helper
    def reach(distance: float, gain: float, radius: float, width: int) -> int:
        """The highest key that a row can have if brute force puts it no further away than `distance`."""
        if cosine:
            distance = 2 * (distance + (width + 8) * 2.0**-50)
        limit = (gain * (distance if l1 else np.sqrt(distance)) + radius) / SHRINK
        return np.intp(total(as_keys(zeros(np.float32, 1, 1) + limit)))  # type: ignore[return-value]

    @kernel(_nrt=False)
    def offer(train: Any, queries: Any, gain: float, heaps: Any, scratch: Any, count: Any) -> None:
        """Measure the first `count` waiting pairs, and update their queries' heaps and limits."""
        values, rows, row_squares, first_index = train
        query_values, query_squares, query_facts = queries
        distances, indices = heaps
        _, _, limits, waiting, (starts, query_starts, sums) = scratch
        k, width = distances.shape[1], values.shape[1]
        for i in range(count + 2 * BATCH if count else 0):
            pair = i if i < count else count - 1
            query_starts[i], starts[i] = waiting[pair, 0] * width, rows[waiting[pair, 1]] * width
        for pair in range(count):
            if pair % BATCH == 0:
                sum_terms(values, starts[pair:], query_values, query_starts[pair:], sums)
            query, row, distance = waiting[pair, 0], waiting[pair, 1], sums[pair % BATCH]
            if cosine:
                distance = cosine_distance(distance, row_squares[row], query_squares[query])
            if _follows(distances[query, 0], indices[query, 0], distance, first_index + row):
                _replace_worst(distances, indices, query, k, distance, first_index + row)
                limits[query] = reach(distances[query, 0], gain, query_facts[query, RADIUS], width)

    @kernel(_nrt=False)
    def refine(train: Any, queries: Any, keys: Any, gain: float, heaps: Any, scratch: Any) -> int:
        """Offer a chunk's rows to each query's heap, and return the number of pairs measured.

        Stage 0 takes each query's lowest keys, in rounds, which brings its limit near the final one. Each
        later stage takes what is left in one stretch of rows, so that queries share them in the cache.
        """
        values, rows, distances, query_facts = train[0], train[1], heaps[0], queries[2]
        minima, done, limits, waiting, _ = scratch
        k, width, padded = distances.shape[1], values.shape[1], keys.shape[1]
        stretch = SCAN * (1 + _STRETCH_BYTES // (SCAN * values.strides[0]))
        measured = count = np.intp(0)
        for stage in range(2 + (padded - 1) // stretch):
            first = (stage - 1) * stretch if stage else 0
            stop = first + stretch if stage and first + stretch < padded else padded
            for query in range(distances.shape[0]):
                if stage == 0:
                    limits[query] = reach(distances[query, 0], gain, query_facts[query, RADIUS], width)
                    _fill_minima(keys, query, minima)
                low, rank = done[query], k
                while low < limits[query] and (stage or 2 * rank < minima.size):
                    high = TOP_KEY if stage else _cutoff(minima, rank)
                    top = high if high < limits[query] else limits[query]
                    for column in range(first, stop, SCAN):
                        prefetch(keys, (query + 1) * padded + column)
                        prefetch(keys, (query + 1) * padded + column + SCAN // 2)
                        found = lanes_within(load(keys, query * padded + column, SCAN), low + 1, top)
                        while found and column + lowest_bit(found) < rows.size:
                            waiting[count, 0], waiting[count, 1] = query, column + lowest_bit(found)
                            found &= found - 1
                            count += 1
                        if count >= _WAITING or (stage == 0 and column + SCAN == stop):
                            offer(train, queries, gain, heaps, scratch, count)
                            measured, count = measured + count, np.intp(0)
                            top = high if high < limits[query] else limits[query]
                    low, rank = high, 3 * rank + BATCH
                if stage == 0:
                    done[query] = low
        offer(train, queries, gain, heaps, scratch, count)
        return int(measured + count)

    return refine

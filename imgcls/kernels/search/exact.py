"""Distances in full, with the very result of a plain loop in int64 or float64. L2 stays squared here.

Pairs are measured BATCH at a time: a float sum must run in order, so each lane has its own pair. `train` is
uint8, float16 (as uint16), float32 or float64. `queries` is float64, or uint8 like `train`. A row fills at
least one vector, so that its last vector can overlap the one before.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from imgcls.kernels.cpu import LANES, VECTOR_BYTES
from imgcls.kernels.jit import helper, kernel
from imgcls.kernels.search.lanes import (
    add_in_order,
    byte_distances,
    clear_first,
    gather_rows,
    reinterpret,
    row_totals,
)
from imgcls.kernels.simd import absolute, convert, dot_words, prefetch, store, zeros

BATCH = 8
_DOUBLES = VECTOR_BYTES // 8
_WORDS = VECTOR_BYTES // 2
_INT32_COLUMNS = 32_768  # 255² times as many still fits in int32


@helper
def _add_byte_distances(sums: Any, x: Any, q: Any) -> Any:
    return byte_distances(reinterpret(x, np.int64), reinterpret(q, np.int64), sums)


@helper
def _add_byte_squares(sums: Any, x: Any, q: Any) -> Any:
    gaps = reinterpret(convert(x, np.int16) - convert(q, np.int16), np.int32)
    return dot_words(gaps, gaps, sums)


@helper
def _add_byte_products(sums: Any, x: Any, q: Any) -> Any:
    return dot_words(
        reinterpret(convert(x, np.int16), np.int32), reinterpret(convert(q, np.int16), np.int32), sums
    )


@helper
def _add_distances(sums: Any, x: Any, q: Any) -> Any:
    return add_in_order(sums, absolute(convert(x, np.float64) - q))


@helper
def _add_squares(sums: Any, x: Any, q: Any) -> Any:
    gaps = convert(x, np.float64) - q
    return add_in_order(sums, gaps * gaps)


@helper
def _add_products(sums: Any, x: Any, q: Any) -> Any:
    return add_in_order(sums, convert(x, np.float64) * convert(q, np.float64))


@cache
def batch_sums(metric: str, integers: bool) -> Callable[..., None]:
    """Distances (for cosine, dot products) of BATCH pairs. `integers` says that both sides are uint8."""
    sum_type: Any = (np.int64 if metric == "l1" else np.int32) if integers else np.float64
    if integers:
        add = {"l1": _add_byte_distances, "l2": _add_byte_squares, "cosine": _add_byte_products}[metric]
        step, lanes, rows = (VECTOR_BYTES, _DOUBLES, BATCH) if metric == "l1" else (_WORDS, LANES, BATCH)
    else:
        add = {"l1": _add_distances, "l2": _add_squares, "cosine": _add_products}[metric]
        step, lanes, rows = _DOUBLES, BATCH, 1
    slab = _INT32_COLUMNS if integers else 2**62

    @helper
    def sum_terms(train: Any, starts: Any, queries: Any, query_starts: Any, out: Any) -> None:
        """Rows are given by where they start. `starts` goes on with the next batch, to fetch meanwhile."""
        width = train.shape[1]
        totals = zeros(np.float64, BATCH, 1)
        column = 0
        while column < width:
            sums = zeros(sum_type, lanes, rows)
            stop = column + slab if column + slab < width else width
            while column + step <= stop:
                for ahead in range(BATCH, 2 * BATCH):
                    prefetch(train, starts[ahead] + column)
                x = gather_rows(train, starts, column, step, BATCH)
                sums = add(sums, x, gather_rows(queries, query_starts, column, step, BATCH))
                column += step
            if column < stop:
                last, seen = width - step, column + step - width
                x = clear_first(gather_rows(train, starts, last, step, BATCH), seen)
                sums = add(sums, x, clear_first(gather_rows(queries, query_starts, last, step, BATCH), seen))
                column = width
            totals = totals + convert(row_totals(sums), np.float64) if integers else sums
        store(out, 0, totals)

    return sum_terms


@helper
def cosine_distance(product: float, square: float, other_square: float) -> Any:
    scale = square * other_square
    return 1.0 - product / np.sqrt(scale) if scale > 0 else 1.0


@cache
def all_sums(metric: str, integers: bool, own: bool) -> Callable[..., None]:
    sum_terms = batch_sums(metric, integers)

    @kernel(_nrt=False)
    def sum_all(train: Any, rows: Any, queries: Any, out: Any, scratch: Any) -> None:
        """out[q, i] = the sum for row rows[i] and query q or, if `own`, the row itself."""
        starts, query_starts, sums = scratch
        width = train.shape[1]
        for first in range(0, rows.size, BATCH):
            for i in range(2 * BATCH):
                starts[i] = rows[first + i if first + i < rows.size else first] * width
            for query in range(out.shape[0]):
                for i in range(BATCH):
                    query_starts[i] = starts[i] if own else query * width
                sum_terms(train, starts, queries, query_starts, sums)
                for i in range(BATCH):
                    if first + i < rows.size:
                        out[query, first + i] = sums[i]

    return sum_all


def batch_scratch(pairs: int) -> tuple[Any, ...]:
    """Room for the starts of that many rows and queries, with the batch that follows, and for the sums."""
    return np.empty(pairs + 2 * BATCH, np.intp), np.empty(pairs + 2 * BATCH, np.intp), np.empty(BATCH)

"""Lower bounds between every coded query and every coded row: an integer matrix product in register tiles."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from imgcls.kernels.cpu import TILE_LANES, TILE_ROWS
from imgcls.kernels.jit import kernel
from imgcls.kernels.search.codes import RADIUS, SHRINK, SQUARE, STEP
from imgcls.kernels.search.lanes import byte_distances
from imgcls.kernels.simd import (
    convert,
    dot_bytes,
    dot_words,
    fma,
    load,
    load_rows,
    maximum,
    prefetch,
    splat_rows,
    sqrt,
    store_rows,
    zeros,
)

_SLAB_WORDS = 1024  # as much of a panel as stays in the second-level cache beside the queries


def panel_layout(code_type: Any) -> tuple[Any, int]:
    """The word that one lane takes at a time, and the rows in a panel."""
    return (np.int64, TILE_LANES // 2) if code_type is np.uint8 else (np.int32, TILE_LANES)


@cache
def bounder(code_type: Any) -> Callable[..., None]:
    """uint8 codes give L1 bounds; int8 and int16 codes give Euclidean ones."""
    word_type, height = panel_layout(code_type)
    line = 64 // np.dtype(word_type).itemsize
    levels, narrow = code_type is np.uint8, code_type is np.int8

    @kernel(_nrt=False)
    def fill_bounds(
        panels: Any, facts: Any, biases: Any, queries: Any, query_facts: Any, partial: Any, out: Any
    ) -> None:
        """out[q, r] = the distance between the codes, less row r's radius, and at least 0.

        `facts` is 3 × rows and `query_facts` is queries × 3. `partial` keeps the sums from slab to slab.
        """
        words, stride, count = panels.shape[1], out.shape[1], facts.shape[1]
        for panel in range(panels.shape[0]):
            row = panel * height
            for first in range(0, words, _SLAB_WORDS):
                stop = first + _SLAB_WORDS if first + _SLAB_WORDS < words else words
                ahead = (panel * words + stop) * height
                end = ahead + (stop - first) * height
                for query in range(0, queries.shape[0], TILE_ROWS):
                    if first:
                        tile = load_rows(partial, query * height, height, height, TILE_ROWS)
                    elif narrow:
                        tile = load_rows(biases, row, 0, height, TILE_ROWS)
                    else:
                        tile = zeros(word_type, height, TILE_ROWS)
                    pace = line if ahead < end else 0
                    for word in range(first, stop):
                        prefetch(panels, ahead)
                        ahead += pace
                        q = splat_rows(queries, query * words + word, words, height, TILE_ROWS)
                        x = load(panels, (panel * words + word) * height, height)
                        if levels:
                            tile = byte_distances(q, x, tile)
                        elif narrow:
                            tile = dot_bytes(q, x, tile)
                        else:
                            tile = dot_words(q, x, tile)
                    if stop < words:
                        store_rows(partial, query * height, height, tile)
                        continue
                    scaled = convert(convert(tile, np.int32), np.float32) * load(
                        facts, STEP * count + row, height
                    )
                    if levels:
                        between = scaled * SHRINK
                    else:
                        steps = splat_rows(query_facts, 3 * query + STEP, 3, height, TILE_ROWS)
                        squares = splat_rows(query_facts, 3 * query + SQUARE, 3, height, TILE_ROWS)
                        between = sqrt(
                            fma(scaled, steps * -2, squares + load(facts, SQUARE * count + row, height))
                        )
                    # The root of a slightly negative square is NaN, which `maximum` turns into 0.
                    bounds = maximum(0, between - load(facts, RADIUS * count + row, height))
                    store_rows(out, query * stride + row, stride, bounds)

    return fill_bounds

"""Lower bounds between every coded query and every coded row: an integer matrix product in register tiles."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from imgcls.kernels.cpu import TILE_LANES, TILE_ROWS
from imgcls.kernels.jit import helper, kernel
from imgcls.kernels.memory import CACHE_LINE
from imgcls.kernels.search.codes import RADIUS, RUN_WORDS, SHRINK, SQUARE, STEP, TWO_ONES, is_paired
from imgcls.kernels.search.lanes import byte_distances, dot_pairs, reinterpret
from imgcls.kernels.simd import (
    convert,
    dot_bytes,
    dot_words,
    fma,
    load,
    load_rows,
    maximum,
    minimum,
    prefetch,
    splat_rows,
    sqrt,
    store,
    store_rows,
    zeros,
)

TOP_KEY = 0xF800
_SLAB_WORDS = 1024  # as much of a panel as stays in the second-level cache beside the queries
SLAB_RUNS = _SLAB_WORDS // RUN_WORDS
_PAIR_LANES = 2 * TILE_LANES
_TWO_OFFSETS = np.uint16(0x8080).view(np.int16)


def panel_layout(code_type: Any) -> tuple[Any, int]:
    """The word that one lane takes at a time, and the rows in a panel."""
    return (np.int64, TILE_LANES // 2) if code_type is np.uint8 else (np.int32, TILE_LANES)


@helper
def as_keys(bounds: Any) -> Any:
    """Floats as uint16 sort keys, in the same order: 5 exponent bits and 11 of fraction. NaN is lowest."""
    bits = reinterpret(minimum(maximum(2, bounds), 2**32), np.uint32)
    return convert(bits / 2**12, np.uint16)


@cache
def _multiplier(code_type: Any, paired: bool = False) -> Callable[..., Any]:
    word_type, height = panel_layout(code_type)
    line = CACHE_LINE // np.dtype(word_type).itemsize
    levels, narrow = code_type is np.uint8, code_type is np.int8

    @helper
    def multiply(tile: Any, queries: Any, query: int, panels: Any, panel: int, first: int, stop: int) -> Any:
        """Add words `first` to `stop`. The first few tiles each fetch a part of the panel's next slab."""
        words = panels.shape[1]
        part = query // TILE_ROWS * line
        ahead, stride = (panel * words + stop) * height + part * (stop - first), line * (part < height)
        for word in range(first, stop):
            prefetch(panels, ahead)
            ahead += stride
            q = splat_rows(queries, query * words + word, words, height, TILE_ROWS)
            x = load(panels, (panel * words + word) * height, height)
            if levels:
                tile = byte_distances(q, x, tile)
            elif paired:
                tile = dot_pairs(reinterpret(q, np.int16), reinterpret(x, np.int16), tile)
            elif narrow:
                tile = dot_bytes(q, x, tile)
            else:
                tile = dot_words(q, x, tile)
        return tile

    return multiply


_multiply_bytes = _multiplier(np.int8)
_multiply_pairs = _multiplier(np.int8, paired=True)


@kernel(_nrt=False)
def project_bytes(pixels: Any, panels: Any, out: Any) -> None:
    """out = uint8 rows, four bytes to a word, times the int8 columns in `panels`."""
    for panel in range(panels.shape[0]):
        for row in range(0, pixels.shape[0], TILE_ROWS):
            tile = zeros(np.int32, TILE_LANES, TILE_ROWS)
            tile = _multiply_bytes(tile, pixels, row, panels, panel, np.intp(0), panels.shape[1])
            store_rows(out, row * out.shape[1] + panel * TILE_LANES, out.shape[1], tile)


@helper
def _fill_run_biases(panels: Any, panel: int, first: int, stop: int, biases: Any) -> None:
    """What each run's int16 sums start from, to undo the 128 that makes the queries' codes unsigned."""
    for run in range(first, stop, RUN_WORDS):
        sums = zeros(np.int16, _PAIR_LANES, 1)
        for word in range(run, min(run + RUN_WORDS, stop)):
            x = load(panels, (panel * panels.shape[1] + word) * TILE_LANES, TILE_LANES)
            sums = dot_pairs(_TWO_OFFSETS, reinterpret(x, np.int16), sums)
        store(biases, (run - first) // RUN_WORDS * TILE_LANES, reinterpret(0 - sums, np.int32))


@helper
def _multiply_runs(
    tile: Any, biases: Any, queries: Any, query: int, panels: Any, panel: int, first: int, stop: int
) -> Any:
    """Add words `first` to `stop`, summing each run of them in int16."""
    for run in range(first, stop, RUN_WORDS):
        start = load_rows(biases, (run - first) // RUN_WORDS * TILE_LANES, 0, TILE_LANES, TILE_ROWS)
        end = min(run + RUN_WORDS, stop)
        halves = _multiply_pairs(reinterpret(start, np.int16), queries, query, panels, panel, run, end)
        tile = dot_words(reinterpret(halves, np.int32), TWO_ONES, tile)
    return tile


@cache
def bounder(code_type: Any) -> Callable[..., None]:
    """uint8 codes give L1 bounds; int8 and int16 codes give Euclidean ones."""
    word_type, height = panel_layout(code_type)
    paired = is_paired(code_type)
    levels, narrow = code_type is np.uint8, code_type is np.int8 and not paired
    multiply = _multiplier(code_type)

    @kernel(_nrt=False)
    def fill_bounds(train: Any, queries: Any, query_facts: Any, scratch: Any, out: Any) -> None:
        """out[q, r] = the key of the distance between the codes, less row r's radius.

        The rows' facts are 3 × rows, the queries' are queries × 3. `partial` keeps sums from slab to slab.
        """
        panels, facts, biases = train
        partial, run_biases = scratch
        words, count = panels.shape[1], out.shape[1]
        for panel in range(panels.shape[0]):
            row = panel * height
            for first in range(0, words, _SLAB_WORDS):
                stop = first + _SLAB_WORDS if first + _SLAB_WORDS < words else words
                if paired:
                    _fill_run_biases(panels, panel, first, stop, run_biases)
                for query in range(0, queries.shape[0], TILE_ROWS):
                    if first:
                        tile = load_rows(partial, query * height, height, height, TILE_ROWS)
                    elif narrow:
                        tile = load_rows(biases, row, 0, height, TILE_ROWS)
                    else:
                        tile = zeros(word_type, height, TILE_ROWS)
                    if paired:
                        tile = _multiply_runs(tile, run_biases, queries, query, panels, panel, first, stop)
                    else:
                        tile = multiply(tile, queries, query, panels, panel, first, stop)
                    if stop < words:
                        store_rows(partial, query * height, height, tile)
                        continue
                    sums = convert(convert(tile, np.int32), np.float32)
                    scaled = sums * load(facts, STEP * count + row, height)
                    if levels:
                        between = scaled * SHRINK
                    else:
                        steps = splat_rows(query_facts, 3 * query + STEP, 3, height, TILE_ROWS)
                        squares = splat_rows(query_facts, 3 * query + SQUARE, 3, height, TILE_ROWS)
                        squares = squares + load(facts, SQUARE * count + row, height)
                        between = sqrt(fma(scaled, steps * -2, squares))
                    bounds = between - load(facts, RADIUS * count + row, height)
                    store_rows(out, query * count + row, count, as_keys(bounds))

    return fill_bounds

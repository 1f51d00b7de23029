"""Weights times stored rows, and the scores' gradients times stored rows, preprocessing the rows on the way.

Weights and their gradient are units × pitch. Scores and their gradients are units × rows.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from imgcls.kernels.jit import kernel
from imgcls.kernels.memory import LINE_FLOATS, aligned_zeros, round_up
from imgcls.kernels.simd import load_rows, store_rows
from imgcls.kernels.training.source import HALF_STRIP, STRIP, TURNING_ROOM, Source, fill, fill_turned
from imgcls.kernels.training.tiles import TILE_WIDTH, UNITS, product_tile

_CHUNK = 1536  # columns of a tile of rows that stay in the second-level cache while every unit reads them
_BLOCK_ROWS = 128
ZERO: Any = np.intp(0)  # a plain 0 is a type of its own to Numba, which would compile the callee again

Span = tuple[int, int]
"""The first index, and the one after the last."""


def pitch_for(length: int) -> int:
    """Room for whole tiles in an odd number of cache lines, so that rows fall in different cache sets."""
    return (round_up(length, max(LINE_FLOATS, TILE_WIDTH)) // LINE_FLOATS | 1) * LINE_FLOATS


def new_panel(rows: int = _BLOCK_ROWS) -> NDArray[np.float32]:
    """One thread's room for preprocessed values, when it works on `rows` rows at a time."""
    return aligned_zeros(max(rows * HALF_STRIP, TURNING_ROOM + _CHUNK * TILE_WIDTH))


@kernel(_nrt=False)
def forward(source: Source, rows: Any, weights: Any, units: Span, panel: Any, scores: Any, at: int) -> None:
    """scores[k, at + r] += weights[k] · x[rows[r]], for each of the units k.

    Each lane has a row of its own, so no sum crosses lanes. Lanes past the last row hold nothing of use.
    """
    pitch, score_pitch = weights.shape[1], scores.shape[1]
    for top in range(0, len(rows), TILE_WIDTH):
        for chunk in range(0, source.width, _CHUNK):
            length = min(_CHUNK, source.width - chunk)
            for strip in range(0, length, STRIP):
                to = TURNING_ROOM + strip * TILE_WIDTH
                fill_turned(source, rows[top : top + TILE_WIDTH], chunk + strip, panel, to)
            for k in range(units[0], units[1], UNITS):
                place = k * score_pitch + at + top
                tile = product_tile(
                    weights, k * pitch + chunk, pitch, 1, panel, TURNING_ROOM, TILE_WIDTH, length
                )
                tile += load_rows(scores, place, score_pitch, TILE_WIDTH, UNITS)
                store_rows(scores, place, score_pitch, tile)


@kernel(_nrt=False)
def backward(
    source: Source,
    rows: Any,
    score_gradients: Any,
    units: Span,
    columns: Span,
    panel: Any,
    gradient: Any,
    at: int,
) -> None:
    """gradient[k] = Σᵣ score_gradients[k, at + r] · x[rows[r]]; added to what is there unless `at` is 0.

    The columns must start at a strip.
    """
    pitch, score_pitch = gradient.shape[1], score_gradients.shape[1]
    for strip in range(columns[0], columns[1], TILE_WIDTH):
        left = strip % HALF_STRIP
        if left == 0:
            fill(source, rows, strip, panel)
        for k in range(units[0], units[1], UNITS):
            tile = product_tile(
                score_gradients, k * score_pitch + at, score_pitch, 1, panel, left, HALF_STRIP, len(rows)
            )
            if at:
                tile += load_rows(gradient, k * pitch + strip, pitch, TILE_WIDTH, UNITS)
            store_rows(gradient, k * pitch + strip, pitch, tile)


@kernel(_nrt=False)
def in_blocks(is_forward: bool, source: Source, rows: Any, given: Any, panel: Any, out: Any) -> None:
    """`forward` from weights or `backward` from gradients, for all units and any number of rows."""
    units, columns = (ZERO, len(given)), (ZERO, source.width)
    for at in range(0, len(rows), _BLOCK_ROWS):
        block = rows[at : at + _BLOCK_ROWS]
        if is_forward:
            forward(source, block, given, units, panel, out, at)
        else:
            backward(source, block, given, units, columns, panel, out, at)

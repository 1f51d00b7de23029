"""A sketch: rows as short integer codes, whose distances bound the true ones from below.

A row x is moved to y = gain·x − shift (x as a unit vector, for cosine), then optionally shortened by a map that
lengthens no difference, then rounded to a code. docs/exact-search.md derives the allowances made here.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from imgcls.kernels.cpu import LANES, TILE_ROWS, VECTOR_BYTES
from imgcls.kernels.jit import aligned_empty
from imgcls.kernels.search import codes
from imgcls.kernels.search.bounds import panel_layout
from imgcls.kernels.search.codes import RADIUS, ROUNDING
from imgcls.kernels.search.refine import SCAN
from imgcls.kernels.search.rows import Rows
from imgcls.parallel import map_threads, spans

WIDEST = 2**23
"""Beyond this many columns, sums of codes could overflow."""
FINEST_STEP = 2.0**-40
"""Also the least radius: it outweighs all that underflow can lose."""
_WILDEST_SQUARE = 2.0**80
_BLOCK_BYTES = 2**19
_PROJECTED_BLOCK_BYTES = 2**22  # BLAS copies the whole basis for each block
_TASK_BYTES = 2**23


class Coded(NamedTuple):
    words: NDArray[Any]
    facts: NDArray[np.float32]
    biases: NDArray[np.int32]


def round_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


@dataclass(frozen=True)
class Sketch:
    code_type: Any
    """uint8 for L1; int8 or int16 for L2 and cosine."""
    gain: float
    """A power of two that brings typical values near 1."""
    shift: NDArray[np.float64]
    step: float = FINEST_STEP
    """The step between uint8 codes; the least step between the others."""
    basis: NDArray[np.float32] | None = None
    """Columns to project on, with a spectral norm of at most 1."""
    groups: NDArray[np.uint32] | None = None
    """Members × groups: disjoint sets of columns to add up."""

    @property
    def columns(self) -> int:
        shortener = self.groups if self.basis is None else self.basis
        return len(self.shift) if shortener is None else int(shortener.shape[1])

    @property
    def code_bytes(self) -> int:
        return round_up(self.columns * np.dtype(self.code_type).itemsize, VECTOR_BYTES)

    def centred(
        self, rows: Rows, out: NDArray[np.float32] | None = None
    ) -> tuple[NDArray[Any], NDArray[Any]]:
        """y for each row, padded with zeros, and ‖y‖. A row too large for float32 is zeros, of infinite length."""
        block = np.empty((len(rows), round_up(rows.width, LANES)), np.float32) if out is None else out
        factors = np.full(len(rows), self.gain)
        if rows.squares.size:
            np.divide(factors, np.sqrt(rows.squares), out=factors, where=rows.squares > 0)
        squares = np.empty(len(rows), np.float32)
        codes.centre_rows(rows.bits, rows.rows, factors, self.shift, block, squares)
        if not squares.max() < _WILDEST_SQUARE:
            wild = np.flatnonzero(~(squares < _WILDEST_SQUARE))
            rows.select(wild).require_finite()
            block[wild], squares[wild] = 0, np.inf
        return block, np.sqrt(squares)

    def _drift(self) -> float:
        """How far float32 arithmetic can move a row before it is coded, as a multiple of ‖y‖."""
        width = len(self.shift)
        if self.code_type is np.uint8:
            members = 1 if self.groups is None else len(self.groups)
            return float(2 * (members + 4) * ROUNDING * np.sqrt(width))
        return float(ROUNDING * (8 + (0 if self.basis is None else 1.01 * width * np.sqrt(self.columns))))

    def _code(self, rows: Rows, block: NDArray[np.float32], out: Coded) -> None:
        """Fill the first rows of `out`. `block` is scratch."""
        _, lengths = self.centred(rows, block)
        if self.basis is not None:
            block = block[: len(rows), : rows.width] @ self.basis
        elif self.groups is not None:
            pooled = np.zeros((round_up(len(rows), 4), round_up(self.columns, LANES)), np.float32)
            codes.pool_columns(block[: len(pooled)], self.groups, pooled)
            block = pooled
        unit_error = self.gain * (rows.width + 8) * 2.0**-52 if rows.squares.size else 0
        out.facts[: len(rows), RADIUS] = lengths * self._drift() + (FINEST_STEP + unit_error)
        coder = codes.code_levels if self.code_type is np.uint8 else codes.scaled_coder(self.code_type)
        coder(block[: len(rows)], self.step, out.words.view(self.code_type), out.facts, out.biases)

    def _blank(self, count: int) -> Coded:
        word_type, _ = panel_layout(self.code_type)
        words = aligned_empty((count, self.code_bytes), np.uint8)
        words.fill(0)
        return Coded(words.view(word_type), np.zeros((count, 3), np.float32), np.zeros(count, np.int32))

    def _scratch(self, count: int) -> NDArray[np.float32]:
        """A block for up to `count` rows, small enough to stay in the cache from one kernel to the next."""
        width = round_up(len(self.shift), LANES)
        size = _BLOCK_BYTES if self.basis is None else _PROJECTED_BLOCK_BYTES
        block = aligned_empty((round_up(min(count, size // (4 * width) + 1), LANES), width), np.float32)
        block[-LANES:] = 0  # pooling reads a few rows past the last
        return block

    def code_queries(self, queries: Rows) -> Coded:
        """Codes row by row, padded to whole tiles."""
        out = self._blank(round_up(len(queries), TILE_ROWS))
        block = self._scratch(len(queries))
        for span in spans(len(queries), len(block)):
            self._code(queries.select(span), block, Coded(*(part[span] for part in out)))  # type: ignore[arg-type]
        if self.code_type is np.int8:
            out.words.view(np.uint8)[:] ^= 128
        return out

    def code_train(self, train: Rows, space: NDArray[np.uint8]) -> Coded:
        """Codes in panels, which are laid in `space`; facts are 3 × rows. Padding rows get infinite bounds."""
        word_type, height = panel_layout(self.code_type)
        padded = round_up(len(train), SCAN)
        panels = space[: padded * self.code_bytes].view(word_type).reshape(padded // height, -1, height)
        facts, biases = np.zeros((3, padded), np.float32), np.zeros(padded, np.int32)
        facts[RADIUS, len(train) :] = -np.inf
        panels[len(train) // height :] = 0

        def code_span(task: slice) -> None:
            block = self._scratch(task.stop - task.start)
            coded = self._blank(len(block))
            for first in range(task.start, task.stop, len(block)):
                count = min(len(block), task.stop - first)
                span = slice(first, first + count)
                self._code(train.select(span), block, coded)
                coded.words[count:] = 0
                codes.packer(word_type)(coded.words[: round_up(count, LANES)], first, panels)
                facts[:, span], biases[span] = coded.facts[:count].T, coded.biases[:count]

        task_bytes = _TASK_BYTES * (4 if len(train) * train.width > 8 * _TASK_BYTES else 1)
        map_threads(code_span, spans(len(train), round_up(task_bytes // (4 * train.width) + 1, SCAN)))
        return Coded(panels, facts, biases)

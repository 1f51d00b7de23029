"""A sketch: rows as short integer codes, whose distances bound the true ones from below.

A row x is moved to y = gain·x − shift (x as a unit vector, for cosine), then optionally shortened by a map
that lengthens no difference, then rounded to a code. docs/exact-search.md derives the allowances made here.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from imgcls.kernels.cpu import LANES, TILE_ROWS, VECTOR_BYTES
from imgcls.kernels.memory import aligned_zeros, round_up
from imgcls.kernels.search.bounds import panel_layout
from imgcls.kernels.search.codes import (
    RADIUS,
    ROUNDING,
    WIDEST_PIXELS,
    centre_rows,
    coder,
    packer,
    pixel_coder,
)
from imgcls.kernels.search.projection import Projection
from imgcls.kernels.search.refine import SCAN
from imgcls.kernels.search.rows import Rows, read_only
from imgcls.support.threads import map_threads, spans

WIDEST = 2**23
"""Beyond this many columns, sums of codes could overflow."""
TYPICAL_BITS = 10
"""Typical values of y are near 2¹⁰, which puts their distances amid the range of the keys."""
FINEST_STEP = 2.0**-20
"""Also the least radius: it outweighs all that underflow can lose."""
_TASK_VALUES = 2**21


class Coded(NamedTuple):
    words: NDArray[Any]
    facts: NDArray[np.float32]
    biases: NDArray[np.int32]


@dataclass(frozen=True)
class Sketch:
    code_type: Any
    """uint8 for L1; int8 or int16 for L2 and cosine."""
    gain: float
    """A power of two."""
    shift: NDArray[np.float64]
    step: float = FINEST_STEP
    """The step between uint8 codes; the least step between the others. A float32 value."""
    projection: Projection | None = None
    groups: NDArray[np.uint32] = field(default_factory=lambda: np.empty((0, 0), np.uint32))
    """Members × groups: disjoint sets of columns to add up."""
    verbatim: bool = False
    """Whether the rows are bytes that serve as their own codes."""

    @classmethod
    def of_pixels(cls, code_type: Any, width: int) -> "Sketch":
        """Wider rows take the general way, which coarsens the step of a code that would be too long."""
        return cls(code_type, 1.0, np.full(width, 128.0), step=1.0, verbatim=width <= WIDEST_PIXELS)

    @property
    def columns(self) -> int:
        return int(
            self.projection.basis.shape[1] if self.projection else self.groups.shape[1] or len(self.shift)
        )

    @property
    def code_bytes(self) -> int:
        return round_up(self.columns * np.dtype(self.code_type).itemsize, VECTOR_BYTES)

    def centred(self, rows: Rows) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """y and ‖y‖ for each row."""
        block, lengths = np.empty((len(rows), rows.width), np.float32), np.empty(len(rows), np.float32)
        centre_rows(rows.bits, rows.rows, self._factors(rows), self.shift, block, lengths)
        return block, lengths

    def code_queries(self, queries: Rows) -> Coded:
        """Codes row by row, padded to whole tiles."""
        out = self._code(queries, TILE_ROWS)
        if self.code_type is np.int8:
            out.words.view(np.uint8)[:] ^= 128
        return out

    def code_train(self, train: Rows, space: NDArray[np.uint8]) -> Coded:
        """Codes in panels laid in `space`, padded to a multiple of SCAN rows. Facts are 3 × rows."""
        word_type, height = panel_layout(self.code_type)
        padded = round_up(len(train), SCAN)
        panels = space[: padded * self.code_bytes].view(word_type).reshape(padded // height, -1, height)
        facts, biases = np.empty((3, padded), np.float32), np.empty(padded, np.int32)

        def code_span(span: slice) -> None:
            coded = self._code(train.select(span), SCAN)
            packer(word_type)(coded.words, panels[span.start // height :])
            facts[:, span], biases[span] = coded.facts.T, coded.biases

        map_threads(code_span, spans(padded, round_up(_TASK_VALUES // train.width + 1, SCAN)))
        facts[RADIUS, len(train) :] = -np.inf  # the padding takes the top key
        return Coded(panels, facts, biases)

    def _factors(self, rows: Rows) -> NDArray[np.float64]:
        factors = np.full(len(rows), self.gain)
        if rows.squares.size:
            np.divide(factors, np.sqrt(rows.squares), out=factors, where=rows.squares > 0)
        return factors

    @cached_property
    def _projected_shift(self) -> NDArray[np.float64]:
        assert self.projection
        return np.asarray(np.einsum("i,ij", self.shift, self.projection.basis) * self.projection.scale)

    def _projected(self, rows: Rows, projection: Projection) -> tuple[tuple[Any, ...], Any]:
        """What to code in place of the rows, and the error that each already carries."""
        numbers = read_only(np.arange(len(rows), dtype=np.intp))
        if projection.in_bytes:
            values, factors = read_only(projection.of_pixels(rows)), self._factors(rows) * projection.scale
            longest = 1 if rows.squares.size else 255 * np.sqrt(rows.width)
            return (values, numbers, factors, self._projected_shift), self.gain * longest * 2.0**-50
        block, lengths = self.centred(rows)
        factors, shift = np.full(len(rows), projection.scale), np.zeros(self.columns)
        drift = ROUNDING * (4 + 1.01 * rows.width * np.sqrt(self.columns))
        return (read_only(block @ projection.basis), numbers, factors, shift), lengths * drift

    def _code(self, rows: Rows, multiple: int) -> Coded:
        count = round_up(len(rows), multiple)
        codes = np.zeros((count, self.code_bytes), np.uint8).view(self.code_type)
        facts, biases = np.zeros((count, 3), np.float32), np.zeros(count, np.int32)
        if self.verbatim:
            pixel_coder(self.code_type)(rows.values, rows.rows, (codes, facts, biases))
        else:
            self._round(rows, codes, facts, biases)
        return Coded(codes.view(panel_layout(self.code_type)[0]), facts, biases)

    def _round(self, rows: Rows, codes: NDArray[Any], facts: NDArray[Any], biases: NDArray[Any]) -> None:
        radii = facts[: len(rows), RADIUS]
        radii[:] = FINEST_STEP + (self.gain * (rows.width + 8) * 2.0**-52 if rows.squares.size else 0)
        if self.projection:
            source, errors = self._projected(rows, self.projection)
            radii += errors
        else:
            source = rows.bits, rows.rows, self._factors(rows), self.shift
        width = source[0].shape[1]
        drift = ROUNDING * (2 * (len(self.groups) + 5) * np.sqrt(width) if self.code_type is np.uint8 else 8)
        scratch = tuple(aligned_zeros(round_up(size, LANES)) for size in (width, self.groups.shape[1]))
        coder(self.code_type)(source, self.groups, drift, self.step, scratch, (codes, facts, biases))
        if radii.max() == np.inf:
            rows.select(radii == np.inf).require_finite()

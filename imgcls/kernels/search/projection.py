"""A linear map to few columns that lengthens no vector: in float32, or for pixels in exact integers."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from imgcls.core.samples import take_rows
from imgcls.kernels.cpu import TILE_LANES, TILE_ROWS
from imgcls.kernels.memory import aligned_empty, round_up
from imgcls.kernels.search.bounds import project_bytes
from imgcls.kernels.search.rows import Rows
from imgcls.kernels.search.shorten import contracting_scale, spread_evenly
from imgcls.support.threads import spans

_BLOCK_ROWS = 16 * TILE_ROWS


@dataclass(frozen=True)
class Projection:
    """x → scale · x · basis."""

    basis: NDArray[np.float32]
    scale: float
    panels: NDArray[np.int32] | None
    """A basis of whole numbers as int8, four rows to a word."""

    @classmethod
    def on(cls, directions: NDArray[np.float32], in_bytes: bool) -> "Projection":
        basis = spread_evenly(directions)
        if not in_bytes:
            return cls(basis, contracting_scale(basis), None)
        basis = np.rint(basis * (127 / max(1e-9, np.abs(basis).max())))
        width, count = basis.shape
        columns = np.zeros((count, round_up(width, 4)), np.int8)
        columns[:, :width] = basis.T
        words = columns.view(np.int32).reshape(count // TILE_LANES, TILE_LANES, -1).transpose(0, 2, 1)
        panels = aligned_empty(words.shape, np.int32)
        panels[:] = words
        return cls(basis, contracting_scale(basis), panels)

    @property
    def in_bytes(self) -> bool:
        return self.panels is not None

    def of_pixels(self, rows: Rows) -> NDArray[Any]:
        """Each row times the basis, exactly, in int32."""
        out = np.empty((round_up(len(rows), TILE_ROWS), self.basis.shape[1]), np.int32)
        block = np.zeros((_BLOCK_ROWS, round_up(rows.width, 4)), np.uint8)
        for span in spans(len(rows), _BLOCK_ROWS):
            count = span.stop - span.start
            block[:count, : rows.width] = take_rows(rows.values, rows.rows[span])
            project_bytes(block[: round_up(count, TILE_ROWS)].view(np.int32), self.panels, out[span.start :])
        return out[: len(rows)]

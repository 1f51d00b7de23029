"""Histograms of oriented gradients (Dalal and Triggs, 2005), as scikit-image defines them."""

from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from imgcls.core.errors import SettingError
from imgcls.core.samples import Samples
from imgcls.features.base import Feature, State
from imgcls.features.in_threads import describe_in_threads


class Hog(Feature):
    """Histograms of oriented gradients: which way the edges run in each part of the image."""

    type: Literal["hog"] = "hog"
    orientations: int = Field(9, ge=1, le=180)
    """Bins between 0° and 180°."""
    cell: int | None = Field(None, ge=1)
    """A cell's side in pixels; by default 8, or the nearest that puts 4 to 8 cells along the shorter side."""
    block: int = Field(2, ge=1)
    """A block's side in cells; blocks overlap, and each is normalised alone."""
    norm: Literal["l1", "l1_sqrt", "l2", "l2_hys"] = "l2_hys"
    """How a block is normalised; `l2_hys` is L2, a cap at 0.2, and L2 again."""

    def cell_side(self, shape: tuple[int, ...]) -> int:
        side = min(shape[:2])
        return self.cell or max(1, min(8, side // 4), side // 8)

    def resolved(self, shape: tuple[int, ...]) -> Self:
        self.width({}, shape)
        return self.model_copy(update={"cell": self.cell_side(shape)})

    def width(self, state: State, shape: tuple[int, ...]) -> int:
        cell = self.cell_side(shape)
        rows, columns = (side // cell - self.block + 1 for side in shape[:2])
        if min(rows, columns) < 1:
            raise SettingError(
                "features.hog.cell" if self.cell else "features.hog.block",
                f"a block of {self.block}×{self.block} cells of {cell} pixels does not fit in images of "
                f"{shape[0]}×{shape[1]}. Lower `cell` or `block`.",
            )
        return rows * columns * self.block**2 * self.orientations

    def extract(self, state: State, samples: Samples) -> NDArray[Any]:
        from imgcls.kernels.features import hog as kernels

        out = np.empty((len(samples), self.width(state, samples.shape)), np.float32)
        tables = kernels.gradient_tables(self.orientations)
        layout = self.orientations, self.cell_side(samples.shape), self.block
        norm = getattr(kernels, self.norm.upper())
        return describe_in_threads(
            lambda images, rows: kernels.hog(images, *tables, *layout, norm, rows), samples, out
        )

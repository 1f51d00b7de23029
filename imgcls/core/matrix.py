"""The feature matrix that models see, preprocessed on demand so that pixels can stay uint8."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from imgcls.core.samples import take_rows
from imgcls.support.resources import require_memory
from imgcls.support.threads import map_threads, spans

_BLOCK_VALUES = 2**21


@dataclass(frozen=True)
class Matrix:
    """Stands for `(values[rows] - shift) * scale`, followed by a column of ones under the bias trick."""

    values: NDArray[Any]
    """M×D and C-ordered: uint8, float16, float32 or float64; often a read-only memory map."""
    rows: NDArray[np.intp]
    shift: NDArray[Any]
    """float32, but float64 beside float64 values, whose offset may dwarf their spread."""
    scale: NDArray[np.float32]
    bias_trick: bool = False

    @classmethod
    def of(cls, values: NDArray[Any], rows: NDArray[np.intp] | None = None) -> "Matrix":
        """The values as they are."""
        rows = np.arange(len(values)) if rows is None else rows
        width = values.shape[1]
        return cls(values, rows, np.zeros(width, np.float32), np.ones(width, np.float32))

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def width(self) -> int:
        return len(self.shift) + self.bias_trick

    def select(self, positions: NDArray[Any] | slice) -> "Matrix":
        return replace(self, rows=self.rows[positions])

    def columns(self, span: slice) -> "Matrix":
        """A copy of some columns. The bias trick's is number `width` - 1."""
        ones = self.bias_trick and span.stop > len(self.shift)
        return Matrix(
            self.values[self.rows, span], np.arange(len(self)), self.shift[span], self.scale[span], ones
        )

    def raw(self) -> NDArray[Any]:
        """The chosen rows before preprocessing."""
        return take_rows(self.values, self.rows)

    def dense(self, dtype: type[np.floating[Any]] = np.float32) -> NDArray[Any]:
        """The preprocessed rows, as a new array."""
        out = np.empty((len(self), self.width), dtype)
        features = out[:, : len(self.shift)]
        np.subtract(self.raw(), self.shift, out=features, dtype=np.result_type(self.values, dtype))
        features *= self.scale
        out[:, len(self.shift) :] = 1
        return out

    def blocks(self) -> list[slice]:
        """Spans of rows that are small enough to make dense one at a time."""
        return spans(len(self), max(64, _BLOCK_VALUES // self.width))

    def materialised(
        self, transform: Callable[[NDArray[Any]], NDArray[Any]] = np.asarray, width: int | None = None
    ) -> NDArray[np.float32]:
        """All the preprocessed rows, each block passed through `transform`, which gives `width` columns."""
        width = width or self.width
        require_memory(
            4 * len(self) * width,
            f"Preprocessing {len(self):,} rows of {width:,} values",
            "Lower data.train or data.image_size, or set preprocessing.pca.",
        )
        out = np.empty((len(self), width), np.float32)

        def fill(span: slice) -> None:
            out[span] = transform(self.select(span).dense())

        map_threads(fill, self.blocks())
        return out

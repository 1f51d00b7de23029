"""The two products with the feature matrix that a full pass needs."""

from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from numpy.typing import NDArray

from imgcls.core.matrix import Matrix
from imgcls.kernels.memory import aligned_zeros, round_up
from imgcls.support.resources import require_memory
from imgcls.support.threads import map_threads

if TYPE_CHECKING:
    from imgcls.kernels.training.source import Source

Floats = NDArray[np.float32]

_WORTH_COMPILED_CODE = 2**24  # multiplications a pass; below this, loading Numba takes longer than the fit


class Products(Protocol):
    def pack(self, weights: Floats) -> Floats:
        """Units × width weights, in the form that `scores` takes."""

    def scores(self, packed: Floats, units: int, span: slice) -> Floats:
        """Units × rows: weights · xᵀ, for a span of the rows."""

    def gradient(self, score_gradients: Floats, span: slice) -> Floats:
        """Units × width: score_gradients · x, for a span of the rows."""


def products_for(x: Matrix, units: int) -> Products:
    return Dense(x) if len(x) * x.width * max(units, 10) < _WORTH_COMPILED_CODE else Streamed(x)


class Dense:
    """NumPy, on a preprocessed copy."""

    def __init__(self, x: Matrix) -> None:
        self.values = x.dense()

    def pack(self, weights: Floats) -> Floats:
        return weights

    def scores(self, packed: Floats, units: int, span: slice) -> Floats:
        return np.asarray(packed @ self.values[span].T)

    def gradient(self, score_gradients: Floats, span: slice) -> Floats:
        return np.asarray(score_gradients @ self.values[span])


class Streamed:
    """Compiled kernels, straight from the stored rows."""

    def __init__(self, x: Matrix) -> None:
        from imgcls.kernels.training import products, tiles

        self.kernels, self.tiles = products, tiles
        self.source, self.rows = stored_rows(x)
        self.width, self.room = x.width, self.source.affine.shape[1]

    def pack(self, weights: Floats) -> Floats:
        packed = self._zeros(len(weights), self.room)
        packed[: len(weights), : weights.shape[1]] = weights
        return packed

    def scores(self, packed: Floats, units: int, span: slice) -> Floats:
        count = span.stop - span.start
        return self._product(True, span, packed, self._zeros(units, count))[:units, :count]

    def gradient(self, score_gradients: Floats, span: slice) -> Floats:
        packed = self._zeros(*score_gradients.shape)
        packed[: len(score_gradients), : score_gradients.shape[1]] = score_gradients
        return self._product(False, span, packed, self._zeros(len(score_gradients), self.room))[
            : len(score_gradients), : self.width
        ]

    def _zeros(self, units: int, length: int) -> Floats:
        return aligned_zeros(round_up(units, self.tiles.UNITS), self.kernels.pitch_for(length))

    def _product(self, is_forward: bool, span: slice, given: Floats, out: Floats) -> Floats:
        self.kernels.in_blocks(is_forward, self.source, self.rows[span], given, self.kernels.new_panel(), out)
        return out


def stored_rows(x: Matrix) -> tuple["Source", NDArray[np.intp]]:
    """The matrix as the kernels read it, and the rows of that which it stands for."""
    from imgcls.kernels.training.source import source_of

    if x.values.dtype in (np.uint8, np.float16, np.float32):
        return source_of(x.values, x.shift, x.scale, x.bias_trick), np.array(x.rows, np.intp)
    # Doubles may lose their differences as float32, so they are preprocessed first.
    require_memory(4 * len(x) * x.width, "Training on float64 features", "Save them as float32.")
    values: NDArray[Any] = np.empty((len(x), x.width), np.float32)
    map_threads(lambda span: np.copyto(values[span], x.select(span).dense()), x.blocks())
    return stored_rows(Matrix.of(values))

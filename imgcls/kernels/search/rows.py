"""The two sides of a search, checked and in the form that the kernels read."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from imgcls.kernels.cpu import LANES, VECTOR_BYTES
from imgcls.kernels.search.exact import BATCH, all_sums, batch_scratch
from imgcls.support.threads import map_threads, spans, thread_count

_KERNEL_TYPES = (np.uint8, np.float16, np.float32, np.float64)
_VALUES_PER_TASK = 2**22
_COSINE_SQUARES = 1e-150, 1e150  # the product of two must neither overflow nor lose digits


@dataclass(frozen=True)
class Rows:
    """Rows `rows` of `values`. Both are read-only, because Numba compiles anew for writable arrays."""

    name: str
    values: NDArray[Any]
    rows: NDArray[np.intp]
    squares: NDArray[np.float64]
    """Each row's squared length, under the cosine metric; otherwise empty."""

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def width(self) -> int:
        return int(self.values.shape[1])

    @property
    def is_uint8(self) -> bool:
        return bool(self.values.dtype == np.uint8)

    @property
    def bits(self) -> NDArray[Any]:
        """`values` for the kernels, which take float16 as its bit patterns."""
        return self.values.view(np.uint16) if self.values.dtype == np.float16 else self.values

    def select(self, positions: NDArray[Any] | slice) -> "Rows":
        squares = self.squares[positions] if self.squares.size else self.squares
        return replace(self, rows=read_only(self.rows[positions]), squares=squares)

    def sample(self, count: int, seed: int = 0) -> "Rows":
        """Rows at random. They steer the speed of a search, never its result."""
        return self.select(
            np.random.default_rng(seed).choice(len(self), min(count, len(self)), replace=False)
        )

    def as_queries(self, train: "Rows") -> NDArray[Any]:
        """A copy in the type that the exact kernels measure against `train`."""
        chosen = self.values[self.rows]
        return read_only(
            chosen if self.is_uint8 and train.is_uint8 else chosen.astype(np.float64, copy=False)
        )

    def require_finite(self) -> None:
        for span in spans(len(self), _VALUES_PER_TASK // self.width):
            finite = np.isfinite(self.values[self.rows[span]]).all(axis=1)
            if not finite.all():
                raise ValueError(
                    f"row {self.rows[span][finite.argmin()]} of {self.name} holds NaN or infinity"
                )

    def with_squares(self) -> "Rows":
        squares = sums_with(self, None, "cosine")[0]
        unusual = (squares != 0) & ~((_COSINE_SQUARES[0] < squares) & (squares < _COSINE_SQUARES[1]))
        if unusual.any():
            self.select(unusual).require_finite()
            raise ValueError(
                f"row {self.rows[unusual.argmax()]} of {self.name} is too long or too short for a cosine in "
                "float64: scale it to a length between 1e-75 and 1e75"
            )
        return replace(self, squares=squares)


def sums_with(train: Rows, queries: NDArray[Any] | None, metric: str) -> NDArray[np.float64]:
    """Queries × rows of the metric's sums (see `exact`). Without queries, each row meets itself."""
    others = train.bits if queries is None else queries
    count = 1 if queries is None else len(queries)
    sum_all = all_sums(metric, others.dtype == np.uint8, queries is None)

    def measure(span: slice) -> NDArray[np.float64]:
        out = np.empty((count, span.stop - span.start))
        sum_all(train.bits, train.rows[span], others, out, batch_scratch(BATCH))
        return out

    row_cost = count * train.width * (1 if others.dtype == np.uint8 else 4)
    share = min(
        max(-(-len(train) // thread_count()), _VALUES_PER_TASK // row_cost), 64 * _VALUES_PER_TASK // row_cost
    )
    return np.hstack(map_threads(measure, spans(len(train), max(BATCH, share))))


def checked_rows(name: str, array: ArrayLike, rows: ArrayLike | None = None) -> Rows:
    """Arrays that the kernels can read as they are, memory maps among them, are not copied."""
    try:
        values = np.asarray(array)
    except ValueError:
        raise ValueError(f"{name} must be a 2-D array, but its rows differ in length") from None
    if values.dtype.kind not in "buif":
        raise ValueError(f"{name} must hold real numbers, not {values.dtype}")
    if values.ndim != 2 or values.shape[1] == 0:
        raise ValueError(
            f"{name} must be a 2-D array of rows with at least one column, not of shape {values.shape}; "
            "flatten images with array.reshape(len(array), -1)"
        )
    values = np.require(values, _kernel_type(values), ["C", "A"])
    return Rows(name, read_only(values), read_only(_checked_positions(rows, len(values))), np.empty(0))


def widened(*sides: Rows) -> list[Rows]:
    """Rows shorter than one vector gain columns of zeros, which change no distance."""
    lacking = (VECTOR_BYTES if any(side.is_uint8 for side in sides) else LANES) - sides[0].width
    if lacking <= 0:
        return list(sides)
    return [replace(side, values=read_only(np.pad(side.values, ((0, 0), (0, lacking))))) for side in sides]


def _kernel_type(values: NDArray[Any]) -> Any:
    if values.dtype.type in _KERNEL_TYPES:
        return values.dtype.type
    if values.dtype.kind != "f" and values.min(initial=0) >= 0 and values.max(initial=0) <= 255:
        return np.uint8
    return np.float32 if values.itemsize <= 2 else np.float64


def _checked_positions(rows: ArrayLike | None, count: int) -> NDArray[np.intp]:
    if rows is None:
        return np.arange(count, dtype=np.intp)
    positions = np.asarray(rows)
    if positions.ndim != 1 or (positions.size and positions.dtype.kind not in "iu"):
        raise ValueError("rows must be a 1-D array of row numbers")
    if positions.size and not 0 <= positions.min() <= positions.max() < count:
        raise ValueError(f"rows must lie between 0 and {count - 1}")
    return positions.astype(np.intp)


def read_only(array: NDArray[Any]) -> NDArray[Any]:
    view = array.view()
    view.flags.writeable = False
    return view

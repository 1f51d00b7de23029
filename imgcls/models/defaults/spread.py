"""Where the training rows lie and how far they spread, which is what the automatic settings go by."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from imgcls.core.matrix import Matrix
from imgcls.preprocessing.scaling import column_moments

_SAMPLE_ROWS = 4096


def sample_rows(x: Matrix, count: int) -> Matrix:
    """At most `count` rows, always the same ones, and not at a stride that sorted data could share."""
    if len(x) <= count:
        return x
    return x.select(np.sort(np.random.default_rng(0).choice(len(x), count, replace=False)))


@dataclass(frozen=True)
class Spread:
    """Estimated from a sample. The bias trick's column is left out."""

    mean: NDArray[np.float64]
    variance: NDArray[np.float64]

    @classmethod
    def of(cls, x: Matrix) -> "Spread":
        mean, variance = column_moments(sample_rows(x, _SAMPLE_ROWS))
        scale = x.scale.astype(np.float64)
        return cls((mean - x.shift) * scale, variance * scale**2)

    @property
    def total(self) -> float:
        """The mean squared distance of a row from the mean; 1 if all rows are the same."""
        return float(self.variance.sum()) or 1.0

    def mean_squares(self, x: Matrix) -> NDArray[np.float64]:
        """Of each column of `centre(x)`."""
        return np.append(self.variance + self.mean**2, 1) if x.bias_trick else self.variance

    def centre(self, x: Matrix) -> tuple[Matrix, NDArray[np.float64]]:
        """`x - offset` and the offset, which a free bias absorbs. The bias trick has none, so x stays."""
        if x.bias_trick:
            return x, np.zeros(x.width)
        step = np.divide(self.mean, x.scale, out=np.zeros(x.width), where=x.scale != 0)
        shift = (x.shift + step).astype(np.float32)
        return replace(x, shift=shift), (shift.astype(np.float64) - x.shift) * x.scale

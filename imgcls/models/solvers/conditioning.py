"""A change of units for the features, under which one learning rate suits them all."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from imgcls.core.matrix import Matrix
from imgcls.models.defaults.spread import Spread
from imgcls.models.solvers.preconditioner import Spectrum

_DAMPING = 3  # mean variances that are added to each variance


@dataclass(frozen=True)
class Conditioning:
    """`x` is `(original - offset) * gains`. Weights learned on it are turned back into the original's."""

    x: Matrix
    offset: NDArray[np.float64]
    gains: NDArray[np.float64]

    @classmethod
    def none(cls, x: Matrix) -> "Conditioning":
        return cls(x, np.zeros(x.width), np.ones(x.width))

    @classmethod
    def automatic(cls, x: Matrix, spread: Spread) -> "Conditioning":
        """Centre, and even out the variances, but not so far that weak, noisy features get loud."""
        centred, offset = spread.centre(x)
        squares = spread.mean_squares(x)[: len(x.shift)]
        typical = float(squares.mean()) or 1.0
        gains = 1 / np.sqrt(squares + typical * _DAMPING)
        gains /= np.sqrt(np.mean(squares * gains**2)) or 1.0
        scaled = replace(centred, scale=(x.scale * gains).astype(np.float32))
        return cls(scaled, offset, np.append(gains, np.ones(int(x.bias_trick))))

    @cached_property
    def largest_variance(self) -> float:
        """Along any direction; at least 1, for the bias."""
        return max(1.0, float(Spectrum.of(self.x, 20).variances[-1]))

    def restore(
        self, weights: NDArray[np.float32], bias: NDArray[np.float32]
    ) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """Width × units weights and their bias, from units × width weights on `x`."""
        original = weights * self.gains
        return original.T.astype(np.float32, order="C"), (bias - original @ self.offset).astype(np.float32)

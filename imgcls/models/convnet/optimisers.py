"""Nesterov's momentum, and Muon (Jordan et al. 2024), which orthogonalises its steps."""

import math

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]

_NEWTON_SCHULZ = 3.4445, -4.7750, 2.0315
_NEWTON_SCHULZ_STEPS = 3


class Nesterov:
    """Moves `weights` in place."""

    def __init__(self, weights: Floats, rate: float, momentum: float, decay: float = 0.0) -> None:
        self.weights, self.rate, self.momentum, self.decay = weights, rate, momentum, decay
        self._velocity = np.zeros_like(weights)

    def direction(self, gradient: Floats) -> Floats:
        self._velocity *= self.momentum
        self._velocity += gradient
        return gradient + self.momentum * self._velocity

    def step(self, gradient: Floats, pace: float) -> None:
        """`pace` is the schedule's factor on the rate."""
        self.weights -= pace * self.direction(self.rate * gradient + self.decay * self.weights)


class Muon(Nesterov):
    """For filters, 3 × 3 × inputs × outputs. Batch norm cancels their length, which is held near 1."""

    def step(self, gradient: Floats, pace: float) -> None:
        outputs = self.weights.shape[-1]
        direction = orthogonalised(self.direction(gradient).reshape(-1, outputs), self.rate * pace)
        self.weights *= math.sqrt(outputs) / np.linalg.norm(self.weights)
        self.weights -= direction.reshape(self.weights.shape)


def orthogonalised(x: Floats, length: float) -> Floats:
    """`x` with its singular values brought near to `length`, by steps of X ← X·(a + b·XᵀX + c·(XᵀX)²).

    The steps work on the small matrix XᵀX, and the tall X is multiplied once.
    """
    a, b, c = _NEWTON_SCHULZ
    gram, identity = x.T @ x, np.eye(x.shape[1], dtype=np.float32)
    energy = float(np.trace(gram)) + 1e-14
    gram /= energy
    product = identity * (length / math.sqrt(energy))
    for left in reversed(range(_NEWTON_SCHULZ_STEPS)):
        factor = a * identity + b * gram + c * (gram @ gram)
        product = product @ factor
        if left:
            gram = factor @ gram @ factor
    return x @ product

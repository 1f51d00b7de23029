"""The net's optimisers. Each moves its weights in place; `pace` is the schedule's factor on the rate."""

import numpy as np

from imgcls.kernels.convnet.layers import Floats
from imgcls.kernels.convnet.muon import muon
from imgcls.kernels.memory import aligned_zeros


class Nesterov:
    def __init__(self, weights: Floats, rate: float, momentum: float, decay: float) -> None:
        self.weights, self.rate, self.momentum, self.decay = weights, rate, momentum, decay
        self._velocity = np.zeros_like(weights)

    def step(self, gradient: Floats, pace: float) -> None:
        change = self.rate * gradient + self.decay * self.weights
        self._velocity = self.momentum * self._velocity + change
        self.weights -= pace * (change + self.momentum * self._velocity)


class Muon:
    """For filters, 3 × 3 × inputs × outputs. Batch norm cancels their length, which is held near 1."""

    def __init__(self, weights: Floats, rate: float, momentum: float) -> None:
        self.weights, self.rate, self.momentum = weights, rate, momentum
        self._velocity = aligned_zeros(1, weights.size)
        self._squares = aligned_zeros(4, 1, weights.shape[-1] ** 2)

    def step(self, gradient: Floats, pace: float) -> None:
        """`gradient` is used up."""
        planes = self.weights.reshape(1, -1), gradient.reshape(1, -1), self._velocity
        muon(*planes, self.momentum, self.rate * pace, self._squares)

"""Losses over class scores."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def probabilities(scores: NDArray[Any]) -> NDArray[Any]:
    """The softmax of each row of rows × classes scores."""
    powers = np.exp(scores - scores.max(axis=1, keepdims=True))
    return np.asarray(powers / powers.sum(axis=1, keepdims=True))

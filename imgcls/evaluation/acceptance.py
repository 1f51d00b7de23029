"""How often a model's answers were right, by how sure it was."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class TrackRecord:
    """An entry for each held-out row."""

    confidence: NDArray[np.float32]
    """The calibrated probability of the answer."""
    right: NDArray[np.bool_]
    groups: NDArray[np.int64]

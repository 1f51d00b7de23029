"""The k least values of each row, without sorting the row."""

import numpy as np
from numpy.typing import NDArray


def smallest(distances: NDArray[np.float64], k: int) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """Their values and columns, both rows × k, ordered by (value, column). No value may be NaN."""
    rows, columns = np.nonzero(distances <= np.partition(distances, k - 1, axis=1)[:, k - 1, None])
    columns = columns[np.lexsort((distances[rows, columns], rows))]  # stable, so ties keep their order
    indices = columns[np.searchsorted(rows, np.arange(len(distances)))[:, None] + np.arange(k)]
    return np.take_along_axis(distances, indices, axis=1), indices

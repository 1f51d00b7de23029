"""The k least or greatest values of each row, without sorting the row."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from imgcls.support.threads import spans

_BLOCK_VALUES = 2**17  # which stay in the cache


def smallest(distances: NDArray[np.float64], k: int) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """Their values and columns, both rows × k, ordered by (value, column). No value may be NaN."""
    rows, columns = np.nonzero(distances <= np.partition(distances, k - 1, axis=1)[:, k - 1, None])
    columns = columns[np.lexsort((distances[rows, columns], rows))]  # stable, so ties keep their order
    indices = columns[np.searchsorted(rows, np.arange(len(distances)))[:, None] + np.arange(k)]
    return np.take_along_axis(distances, indices, axis=1), indices


def top_classes(scores: NDArray[np.floating[Any]], k: int) -> NDArray[np.int32]:
    """Each row's k highest columns, or all if there are fewer, ordered by (−score, column).

    It makes one pass for each, since `smallest` is far slower where most of a row ties, as votes do.
    """
    classes = np.empty((len(scores), min(k, scores.shape[1])), np.int32)
    for span in spans(len(scores), _BLOCK_VALUES // scores.shape[1]):
        left = np.fmax(scores[span], np.finfo(scores.dtype).min)  # −∞ is kept to mark what is taken
        for rank in range(classes.shape[1]):
            classes[span, rank] = best = left.argmax(axis=1)
            left[np.arange(len(left)), best] = -np.inf
    return classes

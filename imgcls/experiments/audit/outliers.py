"""Images that are unlike all the others."""

import numpy as np
from numpy.typing import NDArray

from imgcls.support.threads import map_threads, spans

_RANK = 3
"""A few strays of one kind do not vouch for each other."""
_LIKENESS = 0.5
_SAMPLE = 4000
_FEWEST_GROUPS = 20
_BLOCK_VALUES = 2**22


def outliers(vectors: NDArray[np.float32], groups: NDArray[np.int64]) -> dict[int, float]:
    """The rows whose third nearest group is under half as alike as is usual, each with that share.

    Likeness is the cosine of the embeddings. The strangest come first.
    """
    rng = np.random.default_rng(0)
    shuffled = rng.permutation(len(groups))
    delegates = rng.permutation(shuffled[np.unique(groups[shuffled], return_index=True)[1]])
    if len(delegates) < _FEWEST_GROUPS:
        return {}
    units = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)

    def likeness(rows: NDArray[np.intp], others: NDArray[np.intp]) -> NDArray[np.float32]:
        known = units[others]

        def block(span: slice) -> NDArray[np.float32]:
            cosines = units[rows[span]] @ known.T
            cosines[groups[rows[span], None] == groups[others]] = -1
            return np.partition(cosines, -_RANK, axis=1)[:, -_RANK].copy()

        return np.concatenate(map_threads(block, spans(len(rows), max(1, _BLOCK_VALUES // len(others)))))

    # A sample clears nearly every row, so that only a few are compared with all.
    rough = likeness(np.arange(len(groups)), delegates[:_SAMPLE])
    usual = float(np.median(rough))
    if usual <= 0 or not len(rows := np.flatnonzero(rough < _LIKENESS * usual)):
        return {}
    shares = likeness(rows, delegates) / usual
    return {int(rows[at]): max(0.0, float(shares[at])) for at in np.argsort(shares) if shares[at] < _LIKENESS}

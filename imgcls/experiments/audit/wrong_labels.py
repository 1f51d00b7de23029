"""Labels that a row's nearest neighbours contradict."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from imgcls.core.samples import Samples
from imgcls.kernels.search import nearest
from imgcls.support.threads import map_threads, spans

_SIDE = 16
_BLOCK_VALUES = 2**21
_VOTERS = 10
_FEWEST_VOTERS = 3
_AGREEMENT = 0.8
_REMOTENESS = 1.15
"""How many times farther a suspect's own class must be than its voters, plus `_DOUBT` / voters."""
_DOUBT = 2


class Suspect(NamedTuple):
    row: int
    likely_label: int
    votes: int
    voters: int


def thumbnails(samples: Samples) -> NDArray[np.uint8]:
    """N×h×w×C means over a grid of at most 16×16 cells."""
    height, width, _ = samples.shape
    down, across = _averaging(height), _averaging(width)

    def shrink(span: slice) -> NDArray[np.uint8]:
        images = samples.select(span).read()
        rows = down @ images.reshape(len(images), height, -1).astype(np.float32)
        return np.asarray(np.rint(across @ rows.reshape(len(images), len(down), width, -1)), np.uint8)

    return np.concatenate(map_threads(shrink, spans(len(samples), _BLOCK_VALUES // (height * width * 3))))


def _averaging(length: int) -> NDArray[np.float32]:
    cells = min(length, _SIDE)
    member = np.arange(length) * cells // length == np.arange(cells)[:, None]
    return np.asarray(member / member.sum(axis=1, keepdims=True), np.float32)


def _others(values: NDArray[Any], count: int) -> tuple[NDArray[np.float64], NDArray[Any]]:
    """Each row's nearest rows, without itself."""
    distances, neighbours = nearest(values, values, count + 1, "l2")
    kept = np.argsort(neighbours == np.arange(len(values))[:, None], axis=1, kind="stable")[:, :count]
    return np.take_along_axis(distances, kept, 1), np.take_along_axis(neighbours, kept, 1)


def likely_wrong_labels(values: NDArray[Any], labels: NDArray[np.int64]) -> tuple[list[Suspect], float]:
    """Rows that sit among another class and far from their own, and how often neighbours agree at all.

    A row that is merely hard also has foreign neighbours, but members of its own class are hardly farther.
    """
    sizes = np.bincount(labels)
    voters = min(_VOTERS, int(np.median(sizes[labels])) // 2)
    if voters < _FEWEST_VOTERS or np.count_nonzero(sizes) < 2:
        return [], 1.0
    distances, neighbours = _others(values, voters)
    ballots = labels[neighbours]
    favourite = np.sort(ballots, axis=1)[:, voters // 2]  # any majority holds the middle place
    votes = (ballots == favourite[:, None]).sum(axis=1)
    own_votes = (ballots == labels[:, None]).sum(axis=1)
    at_home = own_votes * 2 >= voters
    outvoted = (
        (favourite != labels) & (votes >= np.floor(_AGREEMENT * voters + 0.5)) & (sizes[labels] > voters)
    )

    suspects = []
    for label in np.unique(labels[outvoted]).tolist():
        rows = np.flatnonzero(outvoted & (labels == label))
        # Other mislabelled rows are left out, or they would vouch for each other.
        peers = np.flatnonzero((labels == label) & ~outvoted & (own_votes > 0))
        if at_home[peers].sum() * 2 < sizes[label]:
            continue  # this class does not hold together, so being far from it means nothing
        own = nearest(values[peers], values[rows], 1, "l2")[0][:, 0]
        for row in rows[own > (_REMOTENESS + _DOUBT / voters) * distances[rows, voters // 2]].tolist():
            suspects.append(Suspect(row, int(favourite[row]), int(votes[row]), voters))
    return sorted(suspects), float((ballots[:, 0] == labels).mean())

"""What neighbours reveal: near duplicates, and labels that are likely wrong.

Both tests compare a distance with others around it, so that they adapt to the data: two photographs that
are as alike as any two trousers in a catalogue are copies, and the trousers are not.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from imgcls.core.samples import Samples
from imgcls.kernels.search import nearest
from imgcls.support.threads import map_threads, spans

_SIDE = 16
_BLOCK_VALUES = 2**21
_LUMA = {1: np.array([1], np.float32), 3: np.array([0.299, 0.587, 0.114], np.float32)}
_LEVELS_PER_DEVIATION = 32
_BLANK_DEVIATION = 0.5

_CROWD = 16
"""A copy is far nearer than the neighbour of this rank."""
_CHANCE_PAIRS = 0.01
_RATIO_RANGE = (0.1, 0.5)
_SHARE_OF_CLASS_SPREAD = 0.1
_EDGE_CORRELATION = 0.8
_LEVELS_ACROSS_CLASSES = 16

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


def near_duplicates(small: NDArray[np.uint8], labels: NDArray[np.int64]) -> NDArray[np.intp]:
    """2×P pairs of thumbnails that show one picture, recompressed, resized or retouched."""
    patterns = np.concatenate([_patterns(small[span]) for span in spans(len(small), 4096)])
    rows = np.flatnonzero(np.ptp(patterns, axis=1))
    if len(rows) < 3:
        return np.empty((2, 0), np.intp)
    patterns, labels = patterns[rows], labels[rows]
    distances, neighbours = _others(patterns, min(_CROWD, len(rows) - 1))
    # In a small class, a high rank would reach into the other classes, from where any two members look close.
    ranks = np.clip(np.bincount(labels)[labels] // 2, 2, distances.shape[1])
    crowd, halfway = (distances[np.arange(len(rows)), rank - 1] for rank in (ranks, ranks // 2))
    limits = np.maximum(
        crowd * _unlikely_ratio(crowd, halfway, ranks),
        _class_spreads(patterns, labels)[labels] * _SHARE_OF_CLASS_SPREAD,  # for long runs of video frames
    )
    first, place = np.nonzero(distances <= limits[:, None])
    second = neighbours[first, place]
    pairs, same_label = rows[np.stack([first, second])], labels[first] == labels[second]
    confirmed = np.zeros(len(first), np.bool_)
    for span in spans(len(first), 4096):
        confirmed[span] = _confirm(small[pairs[0, span]], small[pairs[1, span]], same_label[span])
    return np.asarray(pairs[:, confirmed])


def _grey(small: NDArray[np.uint8]) -> NDArray[np.float32]:
    return small @ _LUMA[small.shape[3]]


def _patterns(small: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Grey thumbnails with brightness and contrast taken out; constant for a blank picture."""
    grey = _grey(small).reshape(len(small), -1)
    grey -= grey.mean(axis=1, keepdims=True)
    deviation = grey.std(axis=1, keepdims=True)
    deviation[deviation < _BLANK_DEVIATION] = np.inf
    return np.asarray(np.rint(grey * (_LEVELS_PER_DEVIATION / deviation) + 128).clip(0, 255), np.uint8)


def _others(values: NDArray[Any], count: int) -> tuple[NDArray[np.float64], NDArray[Any]]:
    """Each row's nearest rows, without itself."""
    distances, neighbours = nearest(values, values, count + 1, "l2")
    kept = np.argsort(neighbours == np.arange(len(values))[:, None], axis=1, kind="stable")[:, :count]
    return np.take_along_axis(distances, kept, 1), np.take_along_axis(neighbours, kept, 1)


def _unlikely_ratio(
    crowd: NDArray[np.float64], halfway: NDArray[np.float64], ranks: NDArray[np.intp]
) -> float:
    """The share t of the crowd's distance within which hardly any pair lies by chance.

    In data of intrinsic dimension m, the number of neighbours grows as distance^m. That gives m from two
    ranks, and about t^m × Σ ranks pairs by chance.
    """
    growth = np.log((crowd + 1) / (halfway + 1)) / np.log(ranks / (ranks // 2))
    return float(np.clip((_CHANCE_PAIRS / ranks.sum()) ** np.median(growth), *_RATIO_RANGE))


def _class_spreads(patterns: NDArray[np.uint8], labels: NDArray[np.int64]) -> NDArray[np.float64]:
    """For each class, the median distance between two of its members."""
    spreads = np.zeros(labels.max() + 1)
    order = np.lexsort((np.random.default_rng(0).random(len(labels)), labels))
    for members in np.split(order, np.flatnonzero(np.diff(labels[order])) + 1):
        if len(members) > 1:
            steps = np.diff(patterns[members[:256]].astype(np.float32), axis=0)
            spreads[labels[members[0]]] = np.median(np.linalg.norm(steps, axis=1))
    return spreads


def _confirm(
    first: NDArray[np.uint8], second: NDArray[np.uint8], same_label: NDArray[np.bool_]
) -> NDArray[Any]:
    """Copies share their edges, not just their lighting. Across classes, colour may be the very point."""
    a, b = (
        np.hstack([np.diff(_grey(small), axis=axis).reshape(len(small), -1) for axis in (1, 2)])
        for small in (first, second)
    )
    alike = np.vecdot(a, b) >= _EDGE_CORRELATION * np.linalg.norm(a, axis=1) * np.linalg.norm(b, axis=1)
    levels = np.abs(first - second.astype(np.int16)).mean(axis=(1, 2, 3))
    return np.asarray(alike & (same_label | (levels <= _LEVELS_ACROSS_CLASSES)))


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

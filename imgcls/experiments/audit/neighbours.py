"""Labels that a row's nearest neighbours contradict. On pixels, this is surer than any linear model."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from imgcls.data.dataset import Dataset
from imgcls.experiments.audit.findings import Verdict, agreement_of, best_of_each_class
from imgcls.kernels.search import nearest

_VOTERS, _FEWEST_VOTERS = 10, 3
_MAJORITY = 0.8
_REMOTENESS, _DOUBT = 1.15, 2
"""A suspect's own class is farther than its voters, by a factor of `_REMOTENESS` + `_DOUBT` / voters."""
_PART_ROWS, _ROWS_PER_CLASS = 5000, 100


def judge_by_neighbours(dataset: Dataset, least_agreement: float) -> Verdict:
    """Of the training rows, whose samples are vectors. Under `least_agreement` there are no suspects."""
    # One row stands for its group's others of that label, which would fill each other's neighbourhoods.
    pairs = (dataset.groups * len(dataset.classes) + dataset.labels)[dataset.train]
    _, firsts, counts = np.unique(pairs, return_index=True, return_counts=True)
    order = np.random.default_rng(0).permutation(len(firsts))
    rows = dataset.train[firsts[order]]
    # Random parts are judged apart, so that the time grows only as the rows do.
    parts = np.array_split(rows, max(1, len(rows) // max(_PART_ROWS, _ROWS_PER_CLASS * len(dataset.classes))))
    sizes = np.bincount(dataset.labels[parts[0]])
    voters = min(_VOTERS, int(np.median(sizes[dataset.labels[parts[0]]])) // 2)
    if voters < _FEWEST_VOTERS:
        return Verdict(0, unjudged=np.flatnonzero(sizes).tolist())
    suspects, typical, agreement = [], {}, 0.0
    for part in parts:
        values, labels = dataset.samples.store[part], dataset.labels[part]
        distances, neighbours = _others(values, voters)
        ballots = labels[neighbours]
        if part is parts[0]:
            each = np.arange(len(part)).repeat(counts[order[: len(part)]])
            if (agreement := agreement_of(labels[each], _favourites(ballots)[each])) < least_agreement:
                break
            own_votes = (ballots == labels[:, None]).sum(axis=1)
            typical = best_of_each_class(part, labels, dataset.groups[part], own_votes)
        found = _outvoted(values, labels, ballots, distances[:, voters // 2])
        suspects += [(nearness, int(part[at]), label) for nearness, at, label in found]
    return Verdict(agreement, {row: label for _, row, label in sorted(suspects)}, typical=typical)


def _others(values: NDArray[Any], count: int) -> tuple[NDArray[np.float64], NDArray[Any]]:
    """Each row's nearest rows, without itself."""
    distances, neighbours = nearest(values, values, count + 1, "l2")
    kept = np.argsort(neighbours == np.arange(len(values))[:, None], axis=1, kind="stable")[:, :count]
    return np.take_along_axis(distances, kept, 1), np.take_along_axis(neighbours, kept, 1)


def _favourites(ballots: NDArray[np.int64]) -> NDArray[np.int64]:
    return np.sort(ballots, axis=1)[:, ballots.shape[1] // 2]  # any majority holds the middle place


def _outvoted(
    values: NDArray[Any], labels: NDArray[np.int64], ballots: NDArray[np.int64], reach: NDArray[np.float64]
) -> list[tuple[float, int, int]]:
    """Rows that sit among another class and far from their own: the ratio of the two, the row, that class.

    A row that is merely hard also has foreign neighbours, but members of its own class are hardly farther.
    """
    sizes, voters = np.bincount(labels), ballots.shape[1]
    favourite = _favourites(ballots)
    votes = (ballots == favourite[:, None]).sum(axis=1)
    own_votes = (ballots == labels[:, None]).sum(axis=1)
    outvoted = (favourite != labels) & (votes >= int(_MAJORITY * voters + 0.5)) & (sizes[labels] > voters)

    suspects = []
    for label in np.unique(labels[outvoted]).tolist():
        rows = np.flatnonzero(outvoted & (labels == label))
        # Other mislabelled rows are left out, or they would vouch for each other.
        peers = np.flatnonzero((labels == label) & ~outvoted & (own_votes > 0))
        if 2 * np.count_nonzero(2 * own_votes[peers] >= voters) < sizes[label]:
            continue  # this class does not hold together, so being far from it means nothing
        own = nearest(values[peers], values[rows], 1, "l2")[0][:, 0]
        for row, distance in zip(rows.tolist(), own.tolist(), strict=True):
            if distance > (_REMOTENESS + _DOUBT / voters) * reach[row]:
                suspects.append((reach[row] / distance, row, int(favourite[row])))
    return suspects

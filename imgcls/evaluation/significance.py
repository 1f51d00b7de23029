"""Intervals and tests. Images of one group are not independent, so groups are the units."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

LEVEL = 0.05
_Z_95 = 1.959963984540054

Interval = tuple[float, float]


def wilson_interval(correct: float, total: float) -> Interval:
    """The 95% Wilson score interval of `correct / total`."""
    centre = correct + _Z_95**2 / 2
    reach = _Z_95 * math.sqrt(correct * max(0, total - correct) / total + _Z_95**2 / 4)
    low, high = (centre - reach) / (total + _Z_95**2), (centre + reach) / (total + _Z_95**2)
    return 0.0 if correct == 0 else low, 1.0 if correct >= total else high


def effective_rows(
    right: NDArray[np.bool_], groups: NDArray[np.int64], weights: NDArray[np.float64] | None = None
) -> float:
    """How many independent rows would fix the (weighted) share of right answers as well as these do.

    That is all of them if each is its own group, and about one a group if a group's rows stand or fall
    together. In between it follows the spread of the groups' sums: the design effect of survey sampling.
    """
    weights = np.ones(len(right)) if weights is None else weights
    member_of = np.unique(groups, return_inverse=True)[1]
    share, squares = np.average(right, weights=weights), weights @ weights
    worst = np.square(np.bincount(member_of, weights)).sum() / squares
    spread = np.square(np.bincount(member_of, weights * (right - share))).sum() / squares
    # Few mistakes say little about how they cluster, so one more is imagined, of the worst kind.
    imagined, count = 1 / len(right), weights.sum() ** 2 / squares / worst
    effect = (spread + imagined * worst) / (share * (1 - share) + imagined)
    effect *= (count + 3) / max(count - 1, 1)  # the spread of few groups is itself unsure (Student's t)
    return float(weights.sum() ** 2 / squares / min(max(effect, 1), worst))


def grouped_interval(
    right: NDArray[np.bool_], groups: NDArray[np.int64], weights: NDArray[np.float64] | None = None
) -> Interval:
    """The 95% interval of the (weighted) share of right answers: Wilson's, on the effective rows."""
    rows = effective_rows(right, groups, weights)
    return wilson_interval(float(np.average(right, weights=weights)) * rows, rows)


def paired_test(first: NDArray[np.bool_], second: NDArray[np.bool_], groups: NDArray[np.int64]) -> float:
    """The exact two-sided p that two models, right on these rows, are equally good.

    If they are, each group's lead is as likely to have the other sign. On single rows it is McNemar's test.
    """
    leads = np.bincount(np.unique(groups, return_inverse=True)[1], first.astype(int) - second).astype(int)
    sizes = np.abs(leads)
    # The chance of each sum of the positive leads: a fair binomial for those of 1, then one group at a time.
    ones = np.arange(1, np.count_nonzero(sizes == 1) + 1)
    chances = np.exp(np.r_[0, np.cumsum(np.log(ones[::-1] / ones))] - len(ones) * math.log(2))
    for size in sizes[sizes > 1].tolist():
        chances = (np.pad(chances, (0, size)) + np.pad(chances, (size, 0))) / 2
    smaller_side = (sizes.sum() - abs(leads.sum())) // 2
    return min(1.0, 2 * float(chances[: smaller_side + 1].sum()))


def lead_interval(
    first: NDArray[np.bool_],
    second: NDArray[np.bool_],
    groups: NDArray[np.int64],
    weights: NDArray[np.float64] | None = None,
) -> Interval:
    """The 95% interval of the first model's lead in the (weighted) share of right answers on these rows."""
    weights = np.full(len(first), 1 / len(first)) if weights is None else weights / weights.sum()
    leads = first.astype(float) - second
    sums = np.bincount(np.unique(groups, return_inverse=True)[1], weights * (leads - weights @ leads))
    variance = (sums @ sums + weights @ weights / len(first)) * (len(sums) + 3) / max(len(sums) - 1, 1)
    reach = _Z_95 * math.sqrt(variance)
    return float(weights @ leads) - reach, float(weights @ leads) + reach


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's adjustment: the i-th least of m values times m − i, kept in order and at most 1."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(np.array(p_values)[order] * np.arange(len(order), 0, -1))
    return [min(1.0, p) for p in adjusted.tolist()]

"""From any model's scores to probabilities that come true as often as they say."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from imgcls.models.base import ScoreKind
from imgcls.support.threads import map_threads, spans

SMALLEST_PROBABILITY = 1e-30
_KNOT_QUANTILES = (0.25, 0.6, 0.9)
_MOST_VALUES = 2**18  # a handful of slopes need no more scores than this
_FEWEST_ROWS = 1000
_BLOCK_VALUES = 2**17  # with thousands of classes, temporaries of all the rows take gigabytes
_NEWTON_STEPS = 30
_LEAST_SLOPE = 1e-3  # above zero, so that the classes keep their order
_OTHERS_WEIGHT = 0.1
"""Decisions go by the answer's own probability, so the other classes must not bend it."""
_ERROR_BINS = 15


@dataclass(frozen=True)
class Calibration:
    """probabilities = softmax(−h(gap)), where gap is how far a class's score lies below the highest.

    h rises in straight pieces: h(gap) = Σₖ slopes[k] · clip(gap − knots[k], 0, knots[k + 1] − knots[k]).
    With one piece that is temperature scaling. The order of the classes never changes.
    """

    knots: NDArray[np.float64]
    """Where each piece starts; the first at 0, and the last has no end."""
    slopes: NDArray[np.float64]

    @classmethod
    def fit(cls, scores: NDArray[Any], kind: ScoreKind, truth: NDArray[np.int64]) -> "Calibration":
        """The slopes that best foretell the held-out rows, by Newton's method."""
        step = -(-len(scores) // max(_FEWEST_ROWS, _MOST_VALUES // scores.shape[1]))
        chosen = np.random.default_rng(0).permutation(len(scores))[::step]
        gaps, truth = _gaps(scores[chosen], kind), truth[chosen]
        runners_up = np.where(gaps > 0, gaps, np.inf).min(axis=1)
        runners_up = runners_up[np.isfinite(runners_up)]
        if not len(runners_up):
            return cls(np.zeros(1), np.ones(1))
        knots = np.unique(np.r_[0, np.quantile(runners_up, _KNOT_QUANTILES, method="lower")])
        unit = float(np.median(runners_up))
        return cls(knots, _best_slopes(_pieces(gaps, knots) / unit, truth) / unit)

    def probabilities(self, scores: NDArray[Any], kind: ScoreKind) -> NDArray[np.float32]:
        """Rows × classes, from scores of that shape."""
        out = np.empty(scores.shape, np.float32)

        def fill(span: slice) -> None:
            gaps = _gaps(scores[span], kind)
            logits = np.zeros_like(gaps)
            for knot, change in zip(self.knots, np.diff(self.slopes, prepend=0), strict=True):
                logits -= change * np.maximum(gaps - knot, 0)
            out[span] = _softmax(logits)

        map_threads(fill, spans(len(scores), _BLOCK_VALUES // scores.shape[1]))
        return out


def calibration_error(confidence: NDArray[Any], right: NDArray[np.bool_]) -> float:
    """How far the answers' probability is from their accuracy, on average over 15 bins of equal size."""
    bins = np.array_split(np.argsort(confidence, kind="stable"), _ERROR_BINS)
    return float(
        sum(abs(confidence[rows].sum(dtype=float) - right[rows].sum()) for rows in bins) / len(right)
    )


def _gaps(scores: NDArray[Any], kind: ScoreKind) -> NDArray[np.float64]:
    values = scores.astype(np.float64)
    if kind == "probabilities":
        values = np.log(np.maximum(values, SMALLEST_PROBABILITY))
    return np.asarray(values.max(axis=1, keepdims=True) - values)


def _pieces(gaps: NDArray[np.float64], knots: NDArray[np.float64]) -> NDArray[np.float64]:
    """Pieces × rows × classes: the part of each gap that lies in each piece."""
    return np.clip(gaps - knots[:, None, None], 0, np.diff(knots, append=np.inf)[:, None, None])


def _softmax(logits: NDArray[np.float64]) -> NDArray[np.float64]:
    """Of logits whose largest in each row is 0."""
    weights = np.exp(logits)
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))


def _best_slopes(pieces: NDArray[np.float64], truth: NDArray[np.int64]) -> NDArray[np.float64]:
    """Minimises the log loss of "is the answer right?", plus `_OTHERS_WEIGHT` of "if not, which is?"."""
    _, count, classes = pieces.shape
    every, answers = np.arange(count), pieces.sum(axis=0).argmin(axis=1)
    # As Platt does: however few mistakes there were, the next row may be one.
    doubt = 1 / (count + 2)
    wrong = (1 - doubt) * (answers != truth) + doubt * (1 - 1 / classes)
    wanted = ((1 - doubt) * pieces[:, every, truth] + doubt * pieces.mean(axis=2)).mean(axis=1)

    def others(slopes: NDArray[np.float64]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The log odds against each answer, and the shares of the other classes in those odds."""
        logits = -np.tensordot(slopes, pieces, 1)
        logits[every, answers] = -np.inf
        shares = _softmax(logits - (highest := logits.max(axis=1, keepdims=True)))
        return highest[:, 0] - np.log(shares.max(axis=1)), shares

    def loss(slopes: NDArray[np.float64]) -> float:
        against = others(slopes)[0]
        answered = np.logaddexp(0, against) - wrong * against
        return float(answered.mean() + _OTHERS_WEIGHT * (slopes @ wanted + (wrong * against).mean()))

    slopes = np.ones(len(pieces))
    least = loss(slopes)
    for _ in range(_NEWTON_STEPS):
        against, shares = others(slopes)
        weighted, doubted = pieces * shares, np.exp(-np.logaddexp(0, -against))
        means = weighted.sum(axis=2)
        gradient = means @ ((1 - _OTHERS_WEIGHT) * wrong - doubted) / count + _OTHERS_WEIGHT * wanted
        # Fisher's information stands in for the Hessian, which need not be positive.
        spread = np.tensordot(weighted * wrong[:, None], pieces, ((1, 2), (1, 2))) - (means * wrong) @ means.T
        hessian = ((means * doubted * (1 - doubted)) @ means.T + _OTHERS_WEIGHT * spread) / count
        free = (slopes > _LEAST_SLOPE) | (gradient < 0)
        step = np.zeros_like(slopes)
        step[free] = np.linalg.solve(hessian[np.ix_(free, free)] + 1e-9 * np.eye(free.sum()), gradient[free])
        if step @ gradient < 1e-7:
            break
        for share in 0.5 ** np.arange(30):
            tried = np.maximum(slopes - share * step, _LEAST_SLOPE)
            if (reached := loss(tried)) < least:
                slopes, least = tried, reached
                break
        else:
            break
    return slopes

"""How often a model's answers were right, by how sure it was, and so which answers can be accepted."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from imgcls.evaluation.significance import effective_rows, wilson_interval

_CANDIDATES = 200


@dataclass(frozen=True)
class Acceptance:
    """Which answers reach an accuracy."""

    accuracy: float
    threshold: float | None
    """The least probability that is accepted; None if the held-out rows cannot support the accuracy."""
    expected_share: float
    """Of the held-out rows, those that reach the threshold."""
    highest_supported: float
    """The highest accuracy that has a threshold."""

    def accepts(self, confidence: NDArray[np.float32]) -> NDArray[np.bool_]:
        return confidence >= (np.inf if self.threshold is None else self.threshold)


@dataclass(frozen=True)
class TrackRecord:
    """An entry for each held-out row."""

    confidence: NDArray[np.float32]
    """The calibrated probability of the answer."""
    right: NDArray[np.bool_]
    groups: NDArray[np.int64]

    def acceptance(self, accuracy: float) -> Acceptance:
        """The lowest threshold at which the answers reach `accuracy`, with 95% confidence.

        The lower end of a two-sided interval fails half as often as that allows. The other half pays for
        trying many thresholds.
        """
        bounds = list(self._bounds())
        threshold, share = next(((t, share) for t, share, low in bounds if low >= accuracy), (None, 0.0))
        return Acceptance(accuracy, threshold, share, max(low for _, _, low in bounds))

    def _bounds(self) -> Iterator[tuple[float, float, float]]:
        """Rising thresholds, each with its share of the rows and the least that their accuracy may be."""
        ranked = np.sort(self.confidence)
        for threshold in np.unique(ranked[:: -(-len(ranked) // _CANDIDATES)]).tolist():
            chosen = self.confidence >= threshold
            right = self.right[chosen]
            rows = effective_rows(right, self.groups[chosen])
            yield threshold, float(chosen.mean()), wilson_interval(float(right.mean()) * rows, rows)[0]

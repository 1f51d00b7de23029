"""How the candidates of a sweep scored on its folds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from imgcls.evaluation.metrics import ClassCounts, Metric


@dataclass(frozen=True)
class CandidateScore:
    """The scores are None for a candidate that diverged on any fold."""

    params: Mapping[str, Any]
    """The swept values."""
    fold_accuracies: Sequence[float | None]
    fold_scores: Sequence[float | None]
    """In the sweep's metric, as `mean` and `std` are."""
    mean: float | None = None
    std: float | None = None
    accuracy: float | None = None
    balanced_accuracy: float | None = None

    @classmethod
    def of(
        cls, params: Mapping[str, Any], folds: Sequence[ClassCounts | None], metric: Metric
    ) -> "CandidateScore":
        accuracies = [None if fold is None else fold.score("accuracy") for fold in folds]
        scores = [None if fold is None else fold.score(metric) for fold in folds]
        if None in scores:
            return cls(params, accuracies, scores)
        every = ClassCounts.stacked([fold for fold in folds if fold])
        mean, std = every.score(metric), float(np.std(np.array(scores)))
        return cls(
            params, accuracies, scores, mean, std, every.score("accuracy"), every.score("balanced_accuracy")
        )

    @property
    def diverged(self) -> bool:
        return self.mean is None

    @property
    def rank(self) -> float:
        """Higher is better. Rounded, so that the order of a sum cannot break a real tie."""
        return -1.0 if self.mean is None else round(self.mean, 12)

    def as_dict(self) -> dict[str, Any]:
        return vars(self) | {"diverged": self.diverged}


@dataclass(frozen=True)
class SweepScores:
    metric: Metric
    candidates: Sequence[CandidateScore]
    """In the grid's order."""
    folds: str
    """Equal for two sweeps that fit and score on the same rows, whose scores therefore compare."""

    @property
    def winner(self) -> int:
        """The position of the best candidate; the first, on a tie."""
        return int(np.argmax([candidate.rank for candidate in self.candidates]))

    @property
    def best(self) -> CandidateScore:
        return self.candidates[self.winner]

    @property
    def edges(self) -> dict[str, str]:
        """The keys whose best value is the `lowest` or `highest` tried, where one could go further."""
        edges = {}
        for key, value in self.best.params.items():
            tried = {c.params[key] for c in self.candidates if type(c.params.get(key)) in (int, float)}
            if type(value) in (int, float) and len(tried) > 1:
                if value == max(tried):
                    edges[key] = "highest"
                elif value == min(tried) and value != (1 if isinstance(value, int) else 0):
                    edges[key] = "lowest"
        return edges

    def as_dict(self) -> dict[str, Any]:
        return {
            "metric": self.metric,
            "candidates": [candidate.as_dict() for candidate in self.candidates],
            "best": self.best.as_dict(),
            "edges": self.edges,
            "folds": self.folds,
        }

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> "SweepScores":
        candidates = [{k: v for k, v in each.items() if k != "diverged"} for each in saved["candidates"]]
        return cls(saved["metric"], [CandidateScore(**each) for each in candidates], saved["folds"])

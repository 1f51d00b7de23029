"""What a comparison of runs finds. docs/reports.md lays out the dictionaries."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from imgcls.evaluation.metrics import Metric
from imgcls.evaluation.scores import Scores
from imgcls.evaluation.significance import LEVEL, Interval
from imgcls.evaluation.sweeps import CandidateScore


@dataclass(frozen=True)
class Entrant:
    name: str
    run: str
    seconds: float


@dataclass(frozen=True)
class Gap:
    """How a run stands against the best, on the same images."""

    only_best: int
    only_this: int
    """How many images only that one of the two got right."""
    lead_interval: Interval
    """The 95% interval of the best's lead."""
    p: float
    adjusted_p: float

    @property
    def worse(self) -> bool:
        return self.adjusted_p < LEVEL


@dataclass(frozen=True)
class OnImages:
    entrant: Entrant
    scores: Scores
    gap: Gap | None = None
    """None for the best."""

    @property
    def score(self) -> float:
        return self.scores.leading.value

    @property
    def verdict(self) -> str:
        return "best" if self.gap is None else "worse" if self.gap.worse else "too close to call"

    def as_dict(self) -> dict[str, Any]:
        row = vars(self.entrant) | self.scores.brief()
        if self.gap:
            row |= vars(self.gap) | {"lead_interval": list(self.gap.lead_interval), "worse": self.gap.worse}
        return row


@dataclass(frozen=True)
class OnFolds:
    entrant: Entrant
    best: CandidateScore
    folds_behind: int
    """In how many folds it scored below the leading run."""

    @property
    def score(self) -> float:
        return self.best.mean or 0.0

    def as_dict(self) -> dict[str, Any]:
        scores = {key: value for key, value in vars(self.best).items() if key != "params"}
        return vars(self.entrant) | scores | {"folds_behind": self.folds_behind}


@dataclass(frozen=True)
class ImageRanking:
    """Runs that were scored on the same images, the best first."""

    kind: str
    scored_on: str
    metric: Metric
    rows: Sequence[OnImages]
    repeats_left_out: int
    all_repeats: bool

    @property
    def ranked(self) -> bool:
        return len(self.rows) > 1

    def as_dict(self) -> dict[str, Any]:
        return vars(self) | {"ranked": self.ranked, "rows": [row.as_dict() for row in self.rows]}


@dataclass(frozen=True)
class FoldRanking:
    """Sweeps on the same folds and in the same metric, the best first."""

    kind: ClassVar[str] = "cross_validation"
    scored_on: str
    metric: Metric
    rows: Sequence[OnFolds]

    @property
    def ranked(self) -> bool:
        return len(self.rows) > 1

    @property
    def folds(self) -> int:
        return len(self.rows[0].best.fold_scores)

    def as_dict(self) -> dict[str, Any]:
        rows = [row.as_dict() for row in self.rows]
        del rows[0]["folds_behind"]
        return {"kind": self.kind, **vars(self), "ranked": self.ranked, "rows": rows}


Comparison = ImageRanking | FoldRanking

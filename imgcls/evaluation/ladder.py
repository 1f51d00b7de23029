"""What `baseline` finds."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from imgcls.evaluation.metrics import METRIC_NAMES, Metric
from imgcls.evaluation.tables import COUNT, PERCENT
from imgcls.support.tables import Table


@dataclass(frozen=True)
class Rung:
    """One model of the ladder, by the best candidate of its sweep."""

    name: str
    mean: float
    std: float
    accuracy: float
    balanced_accuracy: float
    rows: int
    """How many training rows it was judged on."""
    folds: int
    """How many of their folds were scored."""
    seconds: float


@dataclass(frozen=True)
class CurvePoint:
    rows: int
    """How many rows each fit learned from, on average."""
    mean: float
    low: float
    high: float
    """The ends of the mean's 95% interval."""


@dataclass(frozen=True)
class Ladder:
    metric: Metric
    rungs: Sequence[Rung]
    skipped: Mapping[str, str]
    """The reason for each rung that could not run."""
    winner: str
    beats_majority: bool
    plain_folds: float | None
    """The winner's mean on folds that ignore altered copies and look-alikes; None if those are rare."""
    learning_curve: Sequence[CurvePoint]
    more_data: str
    """What the curve shows, in a sentence."""

    @property
    def best(self) -> Rung:
        return next(rung for rung in self.rungs if rung.name == self.winner)

    def table(self) -> Table:
        rows = [
            vars(rung)
            | {"std": rung.std if rung.folds > 1 else None, "note": "best" if rung is self.best else ""}
            for rung in self.rungs
        ]
        others = [name for name in ("accuracy", "balanced_accuracy") if self.metric not in (name, "accuracy")]
        shares = dict.fromkeys(["mean", "std", *others], PERCENT)
        formats = {"name": "{}", **shares, "rows": COUNT, "folds": COUNT, "seconds": "{:,.1f}", "note": "{}"}
        caption = f"The mean is {METRIC_NAMES[self.metric]} in cross-validation."
        if len({(rung.rows, rung.folds) for rung in self.rungs}) > 1:
            caption += (
                " A model that fell clearly behind, or ran out of time, was judged on fewer rows or folds."
            )
        return Table.of(rows, formats, caption)

    def as_dict(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> "Ladder":
        typed = {
            "rungs": [Rung(**rung) for rung in saved["rungs"]],
            "learning_curve": [CurvePoint(**point) for point in saved["learning_curve"]],
        }
        return cls(**{**saved, **typed})

"""What `bench` measures."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any


@dataclass(frozen=True)
class Timing:
    """One way to find neighbours under one metric."""

    name: str
    metric: str
    seconds: float
    """The median, for all the queries."""
    spread: float
    """Half the range of the repeats, as a share of the median."""
    scaled: bool
    """Whether it was timed on fewer queries."""
    queries: int
    repeats: int
    speedup: float
    agrees: bool


@dataclass(frozen=True)
class Timings:
    rows: Sequence[Timing]
    train: int
    queries: int
    dimensions: int
    k: int
    hardware: Mapping[str, Any]

    def as_dict(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> "Timings":
        sizes = (saved[name] for name in ("train", "queries", "dimensions", "k"))
        return cls([Timing(**row) for row in saved["rows"]], *sizes, hardware=saved["hardware"])  # type: ignore[misc]

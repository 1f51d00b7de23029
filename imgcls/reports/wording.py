"""Numbers and settings as short phrases."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from imgcls.evaluation.scores import Estimate
from imgcls.evaluation.sweeps import CandidateScore
from imgcls.evaluation.tables import setting_cell
from imgcls.rundir import Record


def duration(seconds: float) -> str:
    for unit, size, least in (("h", 3600, 7200), ("min", 60, 120), ("s", 1, 0.9995), ("ms", 1e-3, 0.9995e-3)):
        if seconds >= least:
            return f"{seconds / size:.3g} {unit}"
    return f"{1e6 * seconds:.0f} µs"


def counted(count: int, noun: str) -> str:
    """`noun` is a plural that ends in s."""
    return f"{count:,} {noun[:-1] if count == 1 else noun}"


def capital(text: str) -> str:
    """For the start of a heading. A one-letter symbol, as in `k-NN`, stays as it is."""
    return text[0].upper() + text[1:] if text[:2].isalpha() else text


def interval(estimate: Estimate) -> str:
    return "{:.1%} to {:.1%}".format(*estimate.interval)


def uncertainty(estimate: Estimate) -> str:
    low, high = estimate.interval
    return f"±{50 * (high - low):.1f} points: the 95% interval is {interval(estimate)}"


def over_folds(candidate: CandidateScore) -> str:
    return f"±{100 * (candidate.std or 0):.1f} over {len(candidate.fold_scores)} folds"


def placed(split: str, name: str) -> str:
    """A row's name, with the run's split where the name does not say it or says another."""
    return name if name.startswith(f"{split}/") else f"{split} ({name})"


def setting(value: Any) -> str:
    if isinstance(value, dict) and "components" in value:  # spelt out, a PCA is too long for an axis
        return f"{value['components']}{' whitened' if value['whiten'] else ''}"
    return f"{value:g}" if isinstance(value, float) else str(setting_cell(value))


def short_key(key: str) -> str:
    """`k` for `model.k`, and `hog.cell` for `features.hog.cell`."""
    return "model" if key == "model.type" else key.partition(".")[2] or key


def settings(params: Mapping[str, Any]) -> str:
    return ", ".join(f"{short_key(key)}={setting(value)}" for key, value in params.items())


def data_name(record: Record) -> str:
    return Path(record.data.source).name or record.data.source

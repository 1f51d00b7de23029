"""A line about each run in a folder."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from imgcls.core.errors import ImgclsError
from imgcls.evaluation.metrics import Metric
from imgcls.rundir import RUNS, Run, find_folder, reading, runs_in


@dataclass(frozen=True)
class RunEntry:
    run: str
    status: str
    command: str | None = None
    model: str | None = None
    data: str | None = None
    metric: Metric | None = None
    """What the three scores are in; balanced accuracy stands in for macro F1 in the last two."""
    cross_validation: float | None = None
    validation: float | None = None
    test: float | None = None
    """Without the images that repeat training images."""
    tested_in: str | None = None
    seconds: float | None = None
    started: str | None = None
    error: str | None = None


@dataclass(frozen=True)
class RunList:
    root: Path
    entries: list[RunEntry]

    def as_dict(self) -> dict[str, Any]:
        return {"runs": [vars(entry) for entry in self.entries]}


def list_runs(root: Path = RUNS) -> RunList:
    """`root` may also be one run, or a baseline. A damaged run is listed as such, with the cause."""
    if root != RUNS and not root.exists():
        root = find_folder(root)
    entries = []
    for folder in runs_in(root):
        try:
            entries.append(_entry(Run.open(folder)))
        except ImgclsError as failure:
            entries.append(RunEntry(str(folder), "damaged", error=str(failure)))
    return RunList(root, entries)


def _entry(run: Run) -> RunEntry:
    record, scores = run.record, dict[str, float | None]()
    if run.has_model:
        with reading(run.path):
            run.load_model(checked=False)
            scores["cross_validation"] = sweep.best.mean if (sweep := run.sweep()) else None
            own = [run.evaluation(name) for name in run.evaluation_names()]
            for evaluation in sorted(own, key=lambda each: each.time):
                scores[evaluation.split] = (
                    None if evaluation.only_repeats else evaluation.headline.leading.value
                )
    return RunEntry(
        run=str(run.path),
        status=run.status,
        command=record.command,
        model=record.model,
        data=record.data.source,
        metric=record.metric,
        cross_validation=scores.get("cross_validation"),
        validation=scores.get("validation"),
        test=scores.get("test"),
        tested_in=record.tested_in,
        seconds=sum(record.seconds.values()) or None,
        started=record.started.isoformat(),
        error=record.error,
    )

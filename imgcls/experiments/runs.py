"""A line about each run in a folder."""

from pathlib import Path
from typing import Any

from imgcls.core.errors import ImgclsError
from imgcls.rundir import RUNS, Run, reading, run_folders

_FIELDS = (
    "command",
    "model",
    "data",
    "cross_validation",
    "validation",
    "test",
    "seconds",
    "started",
    "error",
)


def list_runs(root: Path = RUNS) -> dict[str, Any]:
    """A damaged run is listed as such, with the cause."""
    runs = []
    for folder in run_folders(root):
        entry: dict[str, Any] = {"run": str(folder), "status": "damaged", **dict.fromkeys(_FIELDS)}
        try:
            entry |= _describe(Run.open(folder))
        except ImgclsError as failure:
            entry["error"] = str(failure)
        runs.append(entry)
    return {"runs": runs}


def _describe(run: Run) -> dict[str, Any]:
    record = run.record
    entry = {
        "status": run.status,
        "command": record.command,
        "model": record.model,
        "data": record.data.source,
        "seconds": sum(record.seconds.values()) or None,
        "started": record.started.isoformat(),
        "error": record.error,
    }
    if run.has_model:
        with reading(run.path):
            run.load_model(checked=False)
            metrics = run.metrics()
            entry["cross_validation"] = float(metrics["best"]["mean"]) if "best" in metrics else None
            for summary in sorted(metrics["evaluations"].values(), key=lambda summary: summary["time"]):
                if summary["split"] in ("validation", "test"):
                    entry[summary["split"]] = float(summary["accuracy"])
    return entry

"""The run folder. Nothing else knows its format, which docs/runs.md lays out."""

from imgcls.rundir.baselines import Baseline
from imgcls.rundir.finding import find_folder, find_run, newest_run, note_failure, noting_failure, runs_in
from imgcls.rundir.folders import RUNS, require_unused, slug
from imgcls.rundir.record import FORMAT, DataRecord, Record
from imgcls.rundir.run import NoRunError, Run, SavedConfig
from imgcls.rundir.storage import reading

__all__ = [
    "FORMAT",
    "RUNS",
    "Baseline",
    "DataRecord",
    "NoRunError",
    "Record",
    "Run",
    "SavedConfig",
    "find_folder",
    "find_run",
    "newest_run",
    "note_failure",
    "noting_failure",
    "reading",
    "require_unused",
    "runs_in",
    "slug",
]

"""The run folder. Nothing else knows its format, which docs/runs.md lays out."""

from imgcls.rundir.folders import RUNS, require_unused, run_folders, slug
from imgcls.rundir.record import FORMAT, DataRecord, Record
from imgcls.rundir.run import Evaluation, Run, newest_run
from imgcls.rundir.storage import reading

__all__ = [
    "FORMAT",
    "RUNS",
    "DataRecord",
    "Evaluation",
    "Record",
    "Run",
    "newest_run",
    "reading",
    "require_unused",
    "run_folders",
    "slug",
]

"""A saved run's own rows, found again in its data as that is now."""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from imgcls.config.load import load_config
from imgcls.config.overrides import Overrides
from imgcls.core.decoding import Decoding
from imgcls.core.errors import ImgclsError
from imgcls.data.dataset import SPLITS, TEST, Dataset
from imgcls.data.load import load_dataset
from imgcls.data.readers.source import read_source
from imgcls.data.remembered import RememberedRows
from imgcls.data.settings import NAMED_SETS
from imgcls.rundir import Run
from imgcls.rundir.format1_rows import recorded_rows, redrawn_rows


@dataclass(frozen=True)
class RunData:
    source: str
    dataset: Dataset
    """Split as the run had it, less the rows that are gone. Rows that were added since are in no split."""
    remembered: RememberedRows | None
    """None for a public set."""
    lost_test_rows: list[str]
    """The names of the test rows that are gone or changed, where they are known."""


def run_data(run: Run, decoding: Decoding | None, overrides: Overrides = ()) -> RunData:
    """`decoding` is that of the run's pipeline. `overrides` can say where the data has moved to."""
    config = load_config(run.config_path, overrides)
    # A new source drops the counts, but this one only says where the old has gone.
    saved = load_config(run.config_path).data if overrides else config.data
    settings, source = (
        config.data.model_copy(update={s: getattr(saved, s) for s in SPLITS}),
        config.data.source,
    )
    if source != saved.source and (source in NAMED_SETS or saved.source in NAMED_SETS):
        raise ImgclsError(f"{run.path} was trained on {saved.source}. To score it on {source}, use --data.")
    if source not in NAMED_SETS and not Path(source).exists():
        raise ImgclsError(
            f"{run.path} was trained on {source}, which is gone. Give `imgcls eval` its new place with "
            f"--set data.source=PATH, correct that in {run.config_path}, or score other images with --data."
        )
    with config.placing_errors():
        if source in NAMED_SETS:
            dataset = load_dataset(settings)
            return RunData(source, dataset.all_training() if run.record.all_rows else dataset, None, [])
        found = read_source(settings, None, decoding)
    if found.samples.shape != run.record.data.shape:
        raise ImgclsError(
            f"{source} now holds samples of shape {found.samples.shape}, and {run.path} was trained on "
            f"{run.record.data.shape}. Train it again, or use `imgcls eval --data`."
        )
    remembered = run.rows() if run.is_current else redrawn_rows(run, found, settings) or recorded_rows(run)
    dataset, lost = remembered.recall(found)
    names = [remembered.names[entry] for entry in lost[remembered.splits[lost] == TEST].tolist()]
    dataset = replace(dataset, skipped=found.unreadable + found.unlabelled)
    return RunData(source, dataset, remembered, list(filter(None, names)))


def remembered_rows(run: Run, decoding: Decoding) -> RememberedRows:
    """What is known of the run's rows, even if its data is gone."""
    if run.record.data.source not in NAMED_SETS:
        if run.is_current:
            return run.rows()
        with suppress(ImgclsError):
            if rows := run_data(run, decoding).remembered:
                return rows
    return recorded_rows(run)

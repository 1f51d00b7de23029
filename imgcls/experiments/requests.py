"""From what a user typed to the experiment that makes a model, for the command line and Python alike."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from imgcls.config.load import ConfigSource, load_config
from imgcls.config.overrides import Overrides
from imgcls.config.presets import presets
from imgcls.core.errors import ConfigError
from imgcls.experiments.train import Trained
from imgcls.rundir import Baseline, NoRunError, Run, find_run, noting_failure
from imgcls.support.progress import say

if TYPE_CHECKING:
    from imgcls.experiments.baseline import Climbed


@noting_failure("train")
def train(source: ConfigSource, overrides: Overrides, out: Path | None, all_rows: bool) -> Trained:
    from imgcls.experiments.train import train

    run = _run_named(source, before_presets=all_rows)
    config = load_config(run.model_config_path if run else source, overrides)
    if run:
        config = replace(config, name=(Baseline.holding(run) or run).record.name)
        say(f"Taking the settings of {run.path}.")
    if not all_rows:
        return train(config, out)
    from imgcls.experiments.all_rows import train_on_all_rows

    return train_on_all_rows(config, out, run)


@noting_failure("crossval")
def crossval(
    source: ConfigSource | None,
    overrides: Overrides,
    out: Path | None,
    resume: str | Path | None,
    scheduler: str | None,
) -> Trained:
    from imgcls.experiments.crossval import sweep

    run = None if source is None else _run_named(source, before_presets=False)
    config = None if source is None else load_config(run.config_path if run else source, overrides)
    if resume is not None:
        if out or (overrides and config is None):
            raise ConfigError(
                "--resume goes on in the run's own folder, with its own config. Drop --out and --set."
            )
        return sweep.resume(find_run(resume), config, scheduler)
    if config is None:
        raise ConfigError("Name a config or a preset, or an interrupted run with --resume.")
    return sweep.crossval(config, out, scheduler)


@noting_failure("baseline")
def baseline(
    data: Any, overrides: Overrides, budget: float | None, embeddings: bool, out: Path | None
) -> "Climbed":
    from imgcls.experiments.baseline import baseline

    return baseline(data, overrides, budget, embeddings, out)


def _run_named(source: ConfigSource, before_presets: bool) -> Run | None:
    """A run's short name is often that of its preset. Only for shipping is the run the likelier meaning."""
    if isinstance(source, Mapping) or Path(source).expanduser().is_file():
        return None
    if str(source) in presets() and not before_presets:
        return None
    with suppress(NoRunError):
        return find_run(source)
    return None

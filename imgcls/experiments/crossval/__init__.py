"""Scoring every candidate of a grid on every fold, then refitting the best."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from imgcls.config.grid import Candidate, Grid, default_grid, expand_grid
from imgcls.config.load import ConfigSource
from imgcls.config.overrides import Overrides
from imgcls.config.resolved import resolved_yaml
from imgcls.core.errors import ConfigError, DivergedError, ImgclsError, SettingError
from imgcls.data.folds import make_folds
from imgcls.experiments.crossval.executors import Executor, open_executor
from imgcls.experiments.crossval.tasks import FoldData, plan_tasks
from imgcls.experiments.job import Job
from imgcls.experiments.result_tables import sweep_table
from imgcls.experiments.train import fit_and_save
from imgcls.pipeline import Recipe
from imgcls.rundir import Run
from imgcls.support.cache import content_key
from imgcls.support.files import write_text
from imgcls.support.progress import progress, say


def crossval(
    config: ConfigSource | None = None,
    overrides: Overrides = (),
    *,
    out: str | Path | None = None,
    resume: str | Path | None = None,
    scheduler: str | None = None,
) -> dict[str, Any]:
    """Sweep a config's grid, refit the best candidate on all training rows, and save the run.

    `resume` names an unfinished sweep to go on with; `scheduler` is the address of a Dask cluster.
    Returns `run`, `candidates` in grid order, `best`, `edges` and `validation`.
    """
    run = None
    if resume is not None:
        run, sweep = _reopen(Path(resume), config, overrides, out)
    elif config is not None:
        sweep = Sweep.plan(Job.load(config, overrides, out))
    else:
        raise ConfigError("Name a config or a preset, or an interrupted run with --resume.")
    with open_executor(scheduler) as executor:
        return sweep.finish(run or sweep.create_run(), executor)


@dataclass(frozen=True)
class Sweep:
    job: Job
    grid: Grid
    candidates: Sequence[Candidate]
    recipes: Sequence[Recipe]
    fold_of_row: NDArray[np.int64] | None
    """None for `holdout`."""

    @classmethod
    def plan(cls, job: Job) -> "Sweep":
        """Cut the folds and check every candidate against them, before any work."""
        config, dataset = job.config, job.dataset
        with config.placing_errors(swept=True):
            if config.crossval.folds == "holdout":
                if not len(dataset.validation):
                    raise SettingError(
                        "crossval.folds", "holdout needs validation rows. Set data.validation."
                    )
                fold_of_row, fewest = None, len(dataset.train)
            else:
                labels, groups = dataset.labels[dataset.train], dataset.groups[dataset.train]
                fold_of_row = make_folds(
                    labels, groups, config.crossval.folds, config.crossval.split, config.general.seed
                )
                fewest = len(labels) - int(np.bincount(fold_of_row).max())
            grid = config.crossval.grid or _fitting(default_grid(config), job, fewest)
            candidates = expand_grid(config, grid)
            recipes = [candidate.config.recipe(dataset.samples.are_images) for candidate in candidates]
            for recipe in recipes:
                recipe.check(dataset.samples.shape, fewest)
        return cls(job, grid, candidates, recipes, fold_of_row)

    def create_run(self) -> Run:
        return self.job.create_run("crossval", self.grid, self.recipes)

    def finish(self, run: Run, executor: Executor) -> dict[str, Any]:
        job = self.job
        with run.writing(job.stopwatch), job.config.placing_errors(swept=True):
            shares = self._score(run, executor)
            scored = [number for number, folds in enumerate(shares) if None not in folds]
            if not scored:
                raise DivergedError(
                    "Every candidate diverged. Sweep lower learning rates, or scale the features."
                )
            # Exact, so ties are real.
            best = max(scored, key=lambda number: sum(filter(None, shares[number])))
            rows = [_row(*pair) for pair in zip(self.candidates, shares, strict=True)]
            result: dict[str, Any] = {
                "candidates": rows,
                "best": rows[best],
                "edges": _edges(rows, rows[best]),
            }
            result["folds"] = self._folds_fingerprint()
            run.save_table("crossval", sweep_table(result))
            write_text(run.best_config_path, resolved_yaml(job.config, self.recipes[best], {}))
            run.record.model = self.recipes[best].model.type
            result["validation"] = fit_and_save(job, self.recipes[best], run)
            run.save_metrics(result)
        return {"run": str(run.path), **result}

    def _folds_fingerprint(self) -> str:
        """Equal for two sweeps that fit and score on the same rows, whose scores therefore compare."""
        dataset, holdout = self.job.dataset, self.fold_of_row is None
        rows = np.concatenate([dataset.train, dataset.validation]) if holdout else dataset.train
        folds = np.array(len(dataset.train) if holdout else self.fold_of_row, np.int64)
        return content_key(
            dataset.samples.select(rows).source_ids, dataset.labels[rows], folds, *dataset.classes
        )

    def _score(self, run: Run, executor: Executor) -> list[list[Fraction | None]]:
        """Each candidate's accuracy on each fold. Each task is saved as it ends."""
        dataset, stopwatch = self.job.dataset, self.job.stopwatch
        sizes = (
            [len(dataset.validation)] if self.fold_of_row is None else np.bincount(self.fold_of_row).tolist()
        )
        tasks = plan_tasks(self.recipes, len(sizes))
        done = run.sweep_results()
        remaining = [task for task in tasks if task.key not in done]
        if len(remaining) < len(tasks):
            say(f"Going on with {len(remaining):,} of {len(tasks):,} tasks left.")
        if remaining:
            with stopwatch.stage("features"):
                data = FoldData.prepare(dataset, self.fold_of_row, [task.recipes[0] for task in remaining])
            fits = sum(len(task.recipes) for task in remaining)
            with stopwatch.stage("sweep"), progress("Cross-validating", fits, "fits") as advance:
                for task, correct in executor(data, remaining):
                    run.save_sweep_result(task.key, correct)
                    done[task.key] = correct
                    advance(len(correct))
        shares = {
            (recipe, task.fold): None if correct is None else Fraction(correct, sizes[task.fold])
            for task in tasks
            for recipe, correct in zip(task.recipes, done[task.key], strict=True)
        }
        return [[shares[recipe, fold] for fold in range(len(sizes))] for recipe in self.recipes]


def _fitting(grid: Grid, job: Job, rows: int) -> Grid:
    """A default grid, less the values that so few rows rule out."""
    kept: dict[str, list[Any]] = {key: [] for key in grid}
    for key, values in grid.items():
        for value in values:
            with suppress(SettingError):
                job.config.model.model_copy(update={key.removeprefix("model."): value}).check_rows(rows)
                kept[key].append(value)
    return {key: values for key, values in kept.items() if values}


def _row(candidate: Candidate, shares: Sequence[Fraction | None]) -> dict[str, Any]:
    diverged = None in shares
    accuracies = [None if share is None else float(share) for share in shares]
    return {
        "params": candidate.params,
        "fold_accuracies": accuracies,
        "mean": None if diverged else float(sum(filter(None, shares)) / len(shares)),
        "std": None if diverged else float(np.std(np.array(accuracies))),
        "diverged": diverged,
    }


def _edges(rows: Sequence[dict[str, Any]], best: dict[str, Any]) -> dict[str, str]:
    """The keys whose best value is the `lowest` or `highest` tried, where one could go further."""
    edges = {}
    for key, value in best["params"].items():
        tried = {row["params"][key] for row in rows if type(row["params"].get(key)) in (int, float)}
        if type(value) in (int, float) and len(tried) > 1:
            if value == max(tried):
                edges[key] = "highest"
            elif value == min(tried) and value != (1 if isinstance(value, int) else 0):
                edges[key] = "lowest"
    return edges


def _reopen(
    path: Path, config: ConfigSource | None, overrides: Overrides, out: str | Path | None
) -> tuple[Run, Sweep]:
    if out or (overrides and config is None):
        raise ConfigError(
            "--resume goes on in the run's own folder, with its own config. Drop --out and --set."
        )
    run = Run.open(path)
    if run.record.command != "crossval" or run.has_model or run.is_being_written:
        state = f"is {run.status}" if run.record.command == "crossval" else "is not a sweep"
        raise ImgclsError(f"{run.path} {state}, so there is nothing to resume.")
    sweep = Sweep.plan(Job.load(run.config_path, (), None))
    if config is not None:
        named = Sweep.plan(Job.load(config, overrides, None))
        settings = [
            (s.recipes, s.job.config.data, np.asarray(s.fold_of_row).tolist()) for s in (named, sweep)
        ]
        if settings[0] != settings[1]:
            raise ConfigError(
                f"{run.path} was started with other settings. Give --resume alone to use those."
            )
    if sweep.job.dataset.fingerprint != run.record.data.fingerprint:
        raise ImgclsError(
            f"{sweep.job.config.data.source} has changed since {run.path} was started, so old and new scores "
            f"would not compare. Start again: imgcls crossval {run.config_path}"
        )
    for stage, seconds in run.record.seconds.items():
        sweep.job.stopwatch.seconds[stage] = sweep.job.stopwatch.seconds.get(stage, 0) + seconds
    return run, sweep

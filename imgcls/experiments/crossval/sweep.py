"""Scoring every candidate of a grid on every fold, then refitting the best."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from imgcls.config.grid import Candidate, Grid, default_grid, expand_grid
from imgcls.config.load import load_config
from imgcls.config.schema import Config
from imgcls.core.errors import ConfigError, DivergedError, ImgclsError, SettingError
from imgcls.data.folds import make_folds
from imgcls.data.remembered import RememberedRows
from imgcls.data.settings import NAMED_SETS
from imgcls.evaluation.answers import HeldOut
from imgcls.evaluation.metrics import ClassCounts
from imgcls.evaluation.sweeps import CandidateScore, SweepScores
from imgcls.experiments.crossval.executors import Executor, open_executor
from imgcls.experiments.crossval.tasks import Folds, FoldTask, plan_tasks
from imgcls.experiments.job import Job
from imgcls.experiments.train import Trained, fit_and_save
from imgcls.pipeline.recipe import Recipe
from imgcls.rundir import Run
from imgcls.rundir.sweep_store import SweepStore
from imgcls.support.cache import content_key
from imgcls.support.progress import progress, say


def crossval(config: Config, out: Path | None = None, scheduler: str | None = None) -> Trained:
    """Sweep a config's grid, refit the best candidate on all the training rows, and save the run."""
    sweep = Sweep.plan(Job.load(config, out))
    with open_executor(scheduler) as executor:
        return sweep.finish(sweep.create_run(), executor)


def resume(run: Run, config: Config | None = None, scheduler: str | None = None) -> Trained:
    """Go on with an unfinished sweep. A `config` must be the one that it was started with."""
    if run.record.command != "crossval" or run.has_model or run.is_being_written:
        state = f"is {run.status}" if run.record.command == "crossval" else "is not a sweep"
        raise ImgclsError(f"{run.path} {state}, so there is nothing to resume.")
    sweep = Sweep.plan(Job.load(load_config(run.config_path), None))
    if config and Sweep.plan(Job.load(config, None)).identity() != sweep.identity():
        raise ConfigError(f"{run.path} was started with other settings. Give --resume alone to use those.")
    if not _has_the_same_rows(run, sweep.job):
        raise ImgclsError(
            f"{sweep.job.config.data.source} has changed since {run.path} was started, so old and new scores "
            f"would not compare. Start again: imgcls crossval {run.config_path}"
        )
    for stage, seconds in run.record.seconds.items():
        sweep.job.stopwatch.seconds[stage] = sweep.job.stopwatch.seconds.get(stage, 0) + seconds
    tasks = plan_tasks(sweep.recipes, len(sweep.folds))
    left = sum(run.sweep_store.labels(task.key) is None for task in tasks)
    say(f"Going on with {left:,} of {len(tasks):,} tasks left.")
    with open_executor(scheduler) as executor:
        # Folds of an earlier format may have been cut from other rows, so its sweep starts afresh.
        return sweep.finish(run if run.is_current else sweep.create_run(), executor)


def _has_the_same_rows(run: Run, job: Job) -> bool:
    """The fingerprint covers the images and labels. A manifest can also change their splits and groups."""
    if job.dataset.fingerprint != run.record.data.fingerprint:
        return False
    if job.config.data.source in NAMED_SETS or not run.is_current:
        return True
    then, now = run.rows(), RememberedRows.of(job.dataset)
    return all(
        np.array_equal(getattr(then, name), getattr(now, name)) for name in ("ids", "splits", "groups")
    )


@dataclass(frozen=True)
class Sweep:
    job: Job
    folds: Folds
    grid: Grid
    candidates: Sequence[Candidate]
    recipes: Sequence[Recipe]

    @classmethod
    def plan(cls, job: Job) -> "Sweep":
        """Cut the folds and check every candidate against them, before any work."""
        config = job.config
        with config.placing_errors(swept=True):
            folds = _cut_folds(job)
            fewest = min(map(len, folds.fit))
            grid = config.crossval.grid or _fitting(default_grid(config), config, fewest)
            candidates = expand_grid(config, grid)
            recipes = [job.recipe(candidate.config) for candidate in candidates]
            for recipe in recipes:
                recipe.check(job.dataset.samples.shape, fewest)
        return cls(job, folds, grid, candidates, recipes)

    def identity(self) -> tuple[Any, ...]:
        return [recipe.key for recipe in self.recipes], self.job.metric, self._folds_fingerprint()

    def create_run(self) -> Run:
        return self.job.create_run("crossval", self.job.saved_config(self.recipes, self.grid, swept=True))

    def finish(self, run: Run, executor: Executor) -> Trained:
        job = self.job
        with run.writing(job.stopwatch), job.config.placing_errors(swept=True):
            scores = self.score(run.sweep_store, executor)
            winner, held_out = self.recipes[scores.winner], self.held_out(run.sweep_store, scores)
            run.save_sweep(scores, held_out)
            run.record.model = winner.model.type
            validation = fit_and_save(
                self._job_of(scores.winner), winner, run, lambda pipeline: pipeline.calibrated(held_out)
            )
        return Trained(run, validation, scores)

    def _job_of(self, candidate: int) -> Job:
        """As if the user had given that candidate's values, and no grid."""
        config = self.job.config
        content = self.candidates[candidate].config.document.content
        crossval = config.document.content["crossval"] | {"grid": {}}
        document = replace(config.document, content=content | {"crossval": crossval}, as_given=None)
        gridless = config.crossval.model_copy(update={"grid": {}})
        return replace(self.job, config=replace(config, document=document, crossval=gridless))

    def score(self, store: SweepStore, executor: Executor) -> SweepScores:
        """Do the tasks that the store lacks, saving each as it ends."""
        stopwatch, tasks = self.job.stopwatch, plan_tasks(self.recipes, len(self.folds))
        counts: dict[tuple[Recipe, int], ClassCounts | None] = {}
        # A held-out class with no training rows is numbered after the others, and is always wrong.
        dataset, pool = self.job.dataset, self.folds.pool
        truth = np.where(pool.labels < 0, len(pool.classes) + dataset.labels[pool.samples.rows], pool.labels)

        def count(task: FoldTask, answers: Sequence[Any]) -> None:
            held, classes = truth[self.folds.held[task.fold]], len(pool.classes) + len(dataset.classes)
            for recipe, labels in zip(task.recipes, answers, strict=True):
                counts[recipe, task.fold] = None if labels is None else ClassCounts.of(held, labels, classes)

        remaining = []
        for task in tasks:
            if (saved := store.labels(task.key)) is None:
                remaining.append(task)
            else:
                count(task, saved)
        if remaining:
            with stopwatch.stage("features"):
                folds = self.folds.prepared([task.recipes[0] for task in remaining])
            fits = sum(len(task.recipes) for task in remaining)
            with stopwatch.stage("sweep"), progress("Cross-validating", fits, "fits") as advance:
                for task, predictions in executor(folds, remaining):
                    store.save(task.key, predictions)
                    count(task, [each and each.labels for each in predictions])
                    advance(len(predictions))
        candidates = [
            CandidateScore.of(
                candidate.params, [counts[recipe, fold] for fold in range(len(self.folds))], self.job.metric
            )
            for candidate, recipe in zip(self.candidates, self.recipes, strict=True)
        ]
        if all(candidate.diverged for candidate in candidates):
            raise DivergedError(
                "Every candidate diverged. Sweep lower learning rates, or scale the features."
            )
        return SweepScores(self.job.metric, candidates, self._folds_fingerprint())

    def held_out(self, store: SweepStore, scores: SweepScores) -> HeldOut:
        """The winner's out-of-fold predictions, once the sweep has been scored."""
        winner = self.recipes[scores.winner]
        tasks = [task for task in plan_tasks(self.recipes, len(self.folds)) if winner in task.recipes]
        return self.folds.held_out([store.prediction(t.key, t.recipes.index(winner)) for t in tasks])

    def _folds_fingerprint(self) -> str:
        dataset, samples = self.job.dataset, self.folds.pool.samples
        fold_of_row = np.full(len(samples), -1, np.int64)
        for fold, held in enumerate(self.folds.held):
            fold_of_row[held] = fold
        return content_key(samples.source_ids, dataset.labels[samples.rows], fold_of_row, *dataset.classes)


def _cut_folds(job: Job) -> Folds:
    dataset, settings = job.dataset, job.config.crossval
    if settings.folds != "holdout":
        labels, groups = dataset.labels[dataset.train], dataset.groups[dataset.train]
        fold_of_row = make_folds(labels, groups, settings.folds, settings.split, job.config.general.seed)
        return Folds.cut(dataset, fold_of_row, settings.scored_folds)
    if not len(dataset.validation):
        raise SettingError("crossval.folds", "holdout needs validation rows. Set data.validation.")
    return Folds.holdout(dataset)


def _fitting(grid: Grid, config: Config, rows: int) -> Grid:
    """A default grid, less the values that so few rows rule out."""
    kept: dict[str, list[Any]] = {key: [] for key in grid}
    for key, values in grid.items():
        for value in values:
            with suppress(SettingError):
                config.model.model_copy(update={key.removeprefix("model."): value}).check_rows(rows)
                kept[key].append(value)
    return {key: values for key, values in kept.items() if values}

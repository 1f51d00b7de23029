"""Fitting one pipeline and saving it as a run."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from imgcls.config.schema import Config
from imgcls.core.errors import DivergedError
from imgcls.evaluation.answers import HeldOut
from imgcls.evaluation.scores import Evaluation
from imgcls.evaluation.sweeps import SweepScores
from imgcls.experiments.job import Job
from imgcls.experiments.scoring import evaluation_of
from imgcls.pipeline import Pipeline
from imgcls.pipeline.fitting import Pool
from imgcls.pipeline.recipe import Recipe
from imgcls.rundir import Run


@dataclass(frozen=True)
class Trained:
    """What `train` and `crossval` give."""

    run: Run
    validation: Evaluation | None
    sweep: SweepScores | None = None

    def as_dict(self) -> dict[str, Any]:
        record = self.run.record
        return {
            "run": str(self.run.path),
            **(self.sweep.as_dict() if self.sweep else {}),
            "validation": self.validation and self.validation.as_dict(),
            **({"tested_in": record.tested_in} if record.all_rows else {}),
        }


def train(config: Config, out: Path | None = None) -> Trained:
    """Fit on the training rows, score the validation rows if there are any, and save the run."""
    return train_job(Job.load(config, out))


def train_job(job: Job, calibrate: Callable[[Pipeline], Pipeline] | None = None, **record: Any) -> Trained:
    with job.config.placing_errors():
        recipe = job.recipe()
        recipe.check(job.dataset.samples.shape, len(job.dataset.train))
        run = job.create_run("train", job.saved_config([recipe], job.config.crossval.grid), **record)
        with run.writing(job.stopwatch):
            return Trained(run, fit_and_save(job, recipe, run, calibrate))


def fit_and_save(
    job: Job, recipe: Recipe, run: Run, calibrate: Callable[[Pipeline], Pipeline] | None
) -> Evaluation | None:
    """Returns the scores on the validation rows, if any. Without `calibrate`, those rows calibrate too."""
    dataset, is_sweep = job.dataset, run.record.command == "crossval"
    # A validation split that stands in for a test split is scored by `train` all the same, and nothing more.
    held = dataset.test if dataset.tests_on_validation and not is_sweep else dataset.validation
    pool = Pool.of(dataset, held)
    try:
        pipeline, prediction = pool.fit(recipe, job.stopwatch)
    except DivergedError as failure:
        run.save_diverged_history(failure.history or {})
        raise
    if calibrate:
        pipeline = calibrate(pipeline)
    elif prediction and len(dataset.validation):
        truth, folds = pool.labels[pool.trainable :], np.zeros(len(held), np.int64)
        answers = HeldOut(held, truth, prediction.labels, prediction.scores, dataset.groups[held], folds)
        pipeline = pipeline.calibrated(answers)

    with job.stopwatch.stage("save"):
        if recipe.model.keeps_rows:
            pipeline = replace(pipeline, training_names=list(map(dataset.name_of, dataset.train.tolist())))
        pipeline.save(run)
        run.save_model_config(job.saved_config([pipeline.recipe], job.config.crossval.grid))
    if not prediction:
        return None
    repeated = np.isin(dataset.copies[held], dataset.copies[dataset.train])
    evaluation = evaluation_of(
        pipeline,
        prediction,
        dataset,
        held,
        metric=job.metric,
        source=job.config.data.source,
        split="validation",
        seconds=job.stopwatch.seconds["validation"],
        overlap=(repeated, np.isin(dataset.groups[held], dataset.groups[dataset.train]) & ~repeated),
    )
    run.save_evaluation("validation", evaluation, list(map(dataset.name_of, held.tolist())))
    return evaluation

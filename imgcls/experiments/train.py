"""Fitting one pipeline and saving it as a run."""

from pathlib import Path
from typing import Any

from imgcls.config.load import ConfigSource
from imgcls.config.overrides import Overrides
from imgcls.experiments.job import Job
from imgcls.experiments.scoring import save_evaluation, score
from imgcls.pipeline import Recipe
from imgcls.rundir import Run


def train(
    config: ConfigSource, overrides: Overrides = (), *, out: str | Path | None = None
) -> dict[str, Any]:
    """Fit on the training rows, score the validation rows if there are any, and save the run.

    `config` is a YAML file, a preset's name or a dictionary. Returns `run`, and `validation` (or None).
    """
    job = Job.load(config, overrides, out)
    recipe = job.recipe(len(job.dataset.train))
    run = job.create_run("train")
    with run.writing(job.stopwatch), job.config.placing_errors():
        result = {"validation": fit_and_save(job, recipe, run)}
        run.save_metrics(result)
    return {"run": str(run.path), **result}


def fit_and_save(job: Job, recipe: Recipe, run: Run) -> dict[str, Any] | None:
    """Returns the scores on the validation rows, if there are any."""
    pipeline = recipe.fit(job.dataset, job.stopwatch)
    with job.stopwatch.stage("save"):
        pipeline.save(run)
    if not len(job.dataset.validation):
        return None
    with job.stopwatch.stage("validation"):
        evaluation = score(
            pipeline, job.dataset, job.dataset.validation, job.config.data.source, "validation"
        )
        save_evaluation(run, "validation", evaluation, job.dataset)
    return evaluation.summary

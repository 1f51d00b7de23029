"""Fitting on every labelled image, for shipping, and calibrating a model that held no rows out."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from imgcls.config.schema import Config
from imgcls.core.errors import SettingError
from imgcls.data.dataset import Dataset
from imgcls.data.load import load_all_rows
from imgcls.experiments.crossval.out_of_fold import out_of_fold, usual_folds
from imgcls.experiments.job import Job
from imgcls.experiments.train import Trained, train_job
from imgcls.pipeline import Pipeline
from imgcls.rundir import Run, require_unused
from imgcls.support.progress import say
from imgcls.support.stopwatch import Stopwatch


def train_on_all_rows(config: Config, out: Path | None = None, tested: Run | None = None) -> Trained:
    """`tested` is the run that `config` comes from. It lends its calibration, if nothing has changed."""
    require_unused(out)
    earlier, stopwatch = Pipeline.load(tested) if tested else None, Stopwatch()
    with stopwatch.stage("load"), config.placing_errors():
        dataset = load_all_rows(config.data)
    counts = dict.fromkeys(dataset.splits)
    config = replace(
        config,
        name=f"{config.name.removesuffix('-all-rows')}-all-rows",
        data=config.data.model_copy(update=counts),
    )
    # What the run measured holds only for its own settings, and for data that is still mostly its own.
    unchanged = (
        earlier is not None
        and all(key.partition(".")[0] in ("data", "seed") for key in config.document.overridden)
        and np.isin(earlier.training_ids, dataset.samples.ids).mean() > 0.5
    )
    if tested and not unchanged:
        say(f"The settings or the images are not those of {tested.path}, so its test score does not apply.")

    def calibrate(pipeline: Pipeline) -> Pipeline:
        alike = earlier and (earlier.classes, earlier.shape) == (list(pipeline.classes), pipeline.shape)
        if earlier and earlier.calibration and alike and unchanged:
            return replace(pipeline, calibration=earlier.calibration, track_record=earlier.track_record)
        try:
            with stopwatch.stage("calibration"):
                return calibrated_on_folds(pipeline, dataset)
        except SettingError as failure:  # the model itself is sound, and must not be lost
            say(f"The model gives no probabilities, for want of folds to calibrate on ({failure.problem})")
            return pipeline

    tested_in = (
        tested and unchanged and (tested.record.tested_in if tested.record.all_rows else str(tested.path))
    )
    return train_job(
        Job(config, dataset, stopwatch, out), calibrate, all_rows=True, tested_in=tested_in or None
    )


def calibrated_on_folds(pipeline: Pipeline, dataset: Dataset) -> Pipeline:
    """By out-of-fold predictions on the training rows, which must be those that it was fitted on."""
    say("Calibrating the probabilities on folds of the training rows.")
    folds = usual_folds(dataset, pipeline.recipe.seed, every_row=False)
    pipeline.recipe.check(pipeline.shape, min(map(len, folds.fit)))
    return pipeline.calibrated(out_of_fold(folds, pipeline.recipe, "Calibrating"))

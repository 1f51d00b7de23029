"""Scoring a saved run on its test rows, or on other labelled images."""

import shlex
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from imgcls.config.load import data_settings, load_config
from imgcls.config.overrides import Overrides, as_mapping
from imgcls.core.errors import ConfigError, ImgclsError
from imgcls.data.dataset import SPLITS
from imgcls.data.load import load_labelled
from imgcls.data.notices import mention_left_out, some_of
from imgcls.data.settings import NAMED_SETS, DataSettings
from imgcls.evaluation.gates import Gates
from imgcls.evaluation.scores import Evaluation
from imgcls.experiments.run_data import RunData, remembered_rows, run_data
from imgcls.experiments.scoring import evaluation_of
from imgcls.pipeline import Pipeline
from imgcls.rundir import Run, slug
from imgcls.support.progress import say
from imgcls.support.stopwatch import Stopwatch

_FIXED_BY_THE_RUN = (*SPLITS, "split_seed", "image_size", "range", "bands", "background")


@dataclass(frozen=True)
class Evaluated:
    run: Run
    model: str
    """The run's model and features, in words."""
    name: str
    """The evaluation's name within the run."""
    evaluation: Evaluation
    failures: list[str] | None = None
    """Why it fails its gates; None if it was given none."""

    def gated(self, gates: Gates) -> "Evaluated":
        return replace(self, failures=gates.failures(self.evaluation) if gates else None)

    def as_dict(self) -> dict[str, Any]:
        gate = {} if self.failures is None else {"passed": not self.failures, "failures": self.failures}
        identity = {"run": str(self.run.path), "model": self.run.record.model, "evaluation": self.name}
        return identity | self.evaluation.as_dict() | gate


def evaluate(
    run: Run, data: str | Path | None = None, overrides: Overrides = (), skip_unreadable: bool = False
) -> Evaluated:
    """Score a run on its test rows, or on `data`, and add the result to the run."""
    for key in as_mapping(overrides):
        if key.partition(".")[0] != "data" or key.partition(".")[2] in ("", *_FIXED_BY_THE_RUN):
            raise ConfigError(
                f"--set {key}: the run has settled that. Only where the data lies, and how its labels are "
                "read, can be set here. To change more, train again."
            )
    pipeline = Pipeline.load(run)
    if data is None:
        own = _own_test_rows(run, pipeline, overrides, skip_unreadable)
        source, dataset, remembered = own.source, own.dataset, own.remembered
    else:
        settings = _settings_for(data, overrides, run).model_copy(update={"skip_unreadable": skip_unreadable})
        source, dataset = (
            settings.source,
            load_labelled(settings, pipeline.shape, pipeline.decoding, pipeline.classes),
        )
        remembered = remembered_rows(run, pipeline.decoding)
    if not len(dataset.test):
        raise ImgclsError(f"{source} has no test rows for this run. Name some labelled images with --data.")
    labelled = [dataset.classes[label] for label in np.unique(dataset.labels[dataset.test])]
    if not set(labelled) & set(pipeline.classes):
        raise ImgclsError(
            f"{source} has the classes {some_of(labelled)}, and the model knows only "
            f"{some_of(pipeline.classes)}. Labels go by name, so give them the same names."
        )

    stopwatch, nothing = Stopwatch(), np.zeros(len(dataset.test), bool)
    with stopwatch.stage("predict"):
        prediction = pipeline.predict(dataset.samples.select(dataset.test))
    evaluation = evaluation_of(
        pipeline,
        prediction,
        dataset,
        dataset.test,
        metric=run.record.metric,
        source=source,
        split="test" if data is None else "other",
        seconds=stopwatch.seconds["predict"],
        overlap=remembered.overlap(dataset, own=data is None) if remembered else (nothing, nothing),
    )
    name = _name(run, evaluation, complete=len(dataset.test) == run.record.data.rows["test"])
    run.save_evaluation(name, evaluation, list(map(dataset.name_of, dataset.test.tolist())))
    return Evaluated(run, pipeline.recipe.description, name, evaluation)


def _own_test_rows(run: Run, pipeline: Pipeline, overrides: Overrides, skip_unreadable: bool) -> RunData:
    record = run.record
    if record.all_rows:
        other = f"Its settings were tested in {record.tested_in}. " if record.tested_in else ""
        raise ImgclsError(
            f"{run.path} was trained on every labelled image, so it has no test score of its own. {other}"
            "To score it on new images, use --data."
        )
    own = run_data(run, pipeline.decoding, overrides)
    if lost := record.data.rows["test"] - len(own.dataset.test):
        if not (skip_unreadable and len(own.dataset.test)):
            which = f": {some_of(own.lost_test_rows)}" if own.lost_test_rows else ""
            rest = ", leave them out with --skip-unreadable" if len(own.dataset.test) else ""
            raise ImgclsError(
                f"{own.source} has changed since {run.path} was trained, and {lost:,} of its "
                f"{record.data.rows['test']:,} test images cannot be found there as they were{which}. "
                f"Restore them{rest}, or train again: "
                f"imgcls {record.command} {shlex.quote(str(run.config_path))}"
            )
        mention_left_out(own.lost_test_rows or [f"{lost:,} test images"], "gone, changed or unreadable")
    elif own.dataset.fingerprint != record.data.fingerprint:
        say(f"{own.source} has changed since this run was trained. These are still its own test images.")
    if own.dataset.tests_on_validation:
        say(
            "The data has no test split, so its validation split serves as one. imgcls chose nothing on it; "
            "if you compared settings on it, this score is optimistic."
        )
    return own


def _settings_for(data: str | Path, overrides: Overrides, run: Run) -> DataSettings:
    """Other data is read by its own settings; the run's own source, as the run read it."""
    settings = data_settings(data, overrides)
    if settings.source != run.record.data.source or settings.source in NAMED_SETS:
        return settings
    return load_config(run.config_path, overrides).data


def _name(run: Run, evaluation: Evaluation, complete: bool) -> str:
    """`test` for the run's own rows and labels; any other name is unique to its images and labels."""
    if evaluation.split != "test":
        return f"{slug(Path(evaluation.source).name)}-{evaluation.fingerprint[:8]}"
    relabelled = (
        "test" in run.evaluation_names() and run.evaluation("test").fingerprint != evaluation.fingerprint
    )
    return "test" if complete and not relabelled else f"test-{evaluation.fingerprint[:8]}"

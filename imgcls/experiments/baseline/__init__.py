"""A ladder of models on any data set, with no config."""

import math
import time
from dataclasses import dataclass, replace
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from imgcls.config.given import plain
from imgcls.config.load import load_config
from imgcls.config.overrides import Overrides, as_mapping
from imgcls.core.errors import ConfigError, ImgclsError
from imgcls.data.dataset import Dataset
from imgcls.data.folds import make_folds
from imgcls.data.load import plain_groups
from imgcls.data.notices import some_of
from imgcls.evaluation.ladder import Ladder
from imgcls.evaluation.scores import Estimate
from imgcls.experiments.baseline.learning_curve import Measured, more_data_verdict, on_fewer_rows
from imgcls.experiments.baseline.race import Heat, Race, Runner
from imgcls.experiments.baseline.rungs import ladder_for
from imgcls.experiments.crossval.out_of_fold import out_of_fold
from imgcls.experiments.crossval.tasks import Folds
from imgcls.experiments.evaluate import Evaluated, evaluate
from imgcls.experiments.job import Job
from imgcls.rundir import Baseline, Run
from imgcls.support.progress import say

_EMBEDDING = "features.embedding."
_MOST_CLASSES_LISTED = 12
_ENOUGH_POINTS = 3
_FEW_JOINED = 0.01  # of the rows


@dataclass(frozen=True)
class Climbed:
    """What `baseline` gives."""

    folder: Baseline
    ladder: Ladder
    test: Evaluated | None
    """The winner's; None if there are no test rows."""

    def as_dict(self) -> dict[str, Any]:
        ladder = self.ladder
        rows = {r.name: vars(r) | {"run": str(self.folder.folder_of(r.name))} for r in ladder.rungs}
        return {
            "run": str(self.folder.path),
            "metric": ladder.metric,
            "rows": list(rows.values()),
            "skipped": [{"name": name, "reason": reason} for name, reason in ladder.skipped.items()],
            "best": rows[ladder.winner],
            "beats_majority": ladder.beats_majority,
            "plain_folds": ladder.plain_folds,
            "learning_curve": [vars(point) for point in ladder.learning_curve],
            "more_data": ladder.more_data,
            "test": self.test and self.test.as_dict(),
        }


def baseline(
    data: Any,
    overrides: Overrides = (),
    budget: float | None = None,
    embeddings: bool = True,
    out: Path | None = None,
) -> Climbed:
    """Race the rungs on the same folds, and score the winner alone on the test rows."""
    if budget is not None and not (isinstance(budget, Real) and budget >= 0):
        raise ImgclsError(f"budget must be a number of seconds, such as 300, not {budget!r}.")
    deadline = time.monotonic() + (math.inf if budget is None else budget)
    settings = as_mapping(overrides)
    for key in settings:
        chosen = key.startswith(("model", "features", "crossval.grid"))
        if chosen and key != "model.class_weight" and not key.startswith(_EMBEDDING):
            raise ConfigError(
                f"--set {key}: the ladder picks its own models and features, but for model.class_weight and "
                f"{_EMBEDDING}…. Use `imgcls crossval`."
            )
    shared = {key: value for key, value in settings.items() if not key.startswith(_EMBEDDING)}
    content = plain({"data": {"source": data}, "model": "majority"})
    load_config(content | {"features": ["embedding"]}, settings)  # a mistake here must not just skip a rung
    job = Job.load(load_config(content, shared), out)
    say(_description(job.dataset))
    runners = [
        Runner(rung, dict(settings if rung.embeds else shared))
        for rung in ladder_for(job.dataset.found, may_resize=job.config.data.image_size is None)
        if embeddings or not rung.embeds
    ]

    folder = Baseline.create(out)
    with folder.writing():
        race = Race(job, folder, deadline)
        judged = race.run(runners)
        winner = max(judged, key=lambda runner: (not runner.behind, runner.rank))
        name, heat = winner.settings.name, winner.heats[-1]
        if heat.rows < len(job.dataset.train):
            say(
                f"The budget let {name} learn from only {heat.rows:,} of the {len(job.dataset.train):,} "
                "training rows, so its test score is that of such a model."
            )
        plain_folds = _on_plain_folds(heat) if time.monotonic() < deadline else None
        curve = _learning_curve(winner, deadline)
        test = evaluate(Run.open(folder.folder_of(name))) if len(job.dataset.test) else None
        answers = heat.answers
        folded = Estimate.of(job.metric, answers.truth, answers.right, answers.groups)
        beats_majority = test.evaluation.beats_majority if test else None
        ladder = Ladder(
            metric=job.metric,
            rungs=[runner.result for runner in judged if runner.result],
            skipped=race.skipped,
            winner=name,
            beats_majority=bool(folded.beats_majority if beats_majority is None else beats_majority),
            plain_folds=plain_folds,
            learning_curve=[measured.point(job.metric) for measured in curve],
            more_data=more_data_verdict(curve, job.metric),
        )
        folder.save(ladder)
    return Climbed(folder, ladder, test)


def _description(dataset: Dataset) -> str:
    """The classes and splits that were read, so that a misreading shows before any time is spent."""
    splits = {name: rows for name, rows in dataset.splits.items() if len(rows)}
    counts = np.array(
        [np.bincount(dataset.labels[r], minlength=len(dataset.classes)) for r in splits.values()]
    )
    parts = ", ".join(f"{len(rows):,} {name}" for name, rows in splits.items())
    if dataset.tests_on_validation:
        parts += " (the validation split, on which nothing is chosen)"
    heading = f"{len(dataset.classes):,} classes in {len(splits)} splits: {parts}".replace(
        "1 splits", "1 split"
    )
    if len(dataset.classes) > _MOST_CLASSES_LISTED:
        sizes = " to ".join(f"{size:,}" for size in np.unique([counts[0].min(), counts[0].max()]))
        return f"{heading}\n  {some_of(dataset.classes)}, with {sizes} training rows each"
    width = max(map(len, dataset.classes))
    lines = (
        f"  {name:<{width}}  {' '.join(f'{count:>7,}' for count in column)}"
        for name, column in zip(dataset.classes, counts.T.tolist(), strict=True)
    )
    return "\n".join([heading, *lines])


def _on_plain_folds(heat: Heat) -> float | None:
    """The winner's mean if altered copies and look-alikes were ignored, as other tools would have it."""
    job = heat.sweep.job
    dataset, settings = job.dataset, job.config.crossval
    if settings.folds == "holdout" or len(np.unique(dataset.groups[dataset.train])) == heat.rows:
        return None
    ignoring = replace(dataset, groups=plain_groups(dataset.found))
    apart, together = (len(np.unique(each.groups[dataset.train])) for each in (ignoring, dataset))
    # So few cannot move the score by a point, or by as much as its standard error.
    if apart - together < max(_FEW_JOINED * heat.rows, math.sqrt(heat.rows) / 2):
        return None
    labels, groups = ignoring.labels[dataset.train], ignoring.groups[dataset.train]
    fold_of_row = make_folds(
        labels, groups, settings.folds, settings.split, job.config.general.seed, quiet=True
    )
    folds = Folds.cut(ignoring, fold_of_row, len(heat.sweep.folds))
    return out_of_fold(folds, heat.sweep.recipes[heat.scores.winner], "Plain folds").score(job.metric)


def _learning_curve(winner: Runner, deadline: float) -> list[Measured]:
    """From few rows to many. A long race has drawn it already."""
    curve, heat = winner.curve(), winner.heats[-1]
    if len(curve) < _ENOUGH_POINTS and time.monotonic() < deadline:
        curve = curve[-1:]
        for measured in on_fewer_rows(heat.sweep.folds, heat.sweep.recipes[heat.scores.winner]):
            curve.insert(0, measured)
            if time.monotonic() > deadline:
                break
    return curve

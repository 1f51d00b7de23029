"""Telling whether work would end by a deadline, which is a reading of `time.monotonic`."""

import math
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from imgcls.core.errors import ImgclsError, SettingError
from imgcls.core.samples import Samples
from imgcls.data.dataset import Dataset
from imgcls.experiments.crossval.executors import Executor, Results, run_here
from imgcls.experiments.crossval.sweep import Sweep
from imgcls.experiments.crossval.tasks import Folds, FoldTask, plan_tasks
from imgcls.features.embedding import Embedding
from imgcls.support.stopwatch import Stopwatch

_SMALLEST_TRIAL = 32
_TRIAL_SHARE = 0.02  # of the time that is left
_SMALLER_SIZES = (168, 140, 112)
_EMBEDDING_SHARE = 0.8  # the rest is for the classifiers


class OutOfTimeError(ImgclsError):
    pass


def require_time(needed: float, deadline: float) -> None:
    if (left := deadline - time.monotonic()) < 0:
        raise OutOfTimeError("the budget ran out.")
    if needed > left:
        raise OutOfTimeError(
            f"it needs about {math.ceil(needed):,} s, and the budget has {int(left):,} s left."
        )


def running_until(deadline: float) -> Executor:
    def run(folds: Folds, tasks: Sequence[FoldTask]) -> Results:
        for result in run_here(folds, tasks):
            require_time(0, deadline)
            yield result

    return run


def size_in_time(embedding: Embedding, samples: Samples, deadline: float) -> int | None:
    """None if there is time to embed the samples; or else the largest size that fits, or the least."""
    for size in (None, *_SMALLER_SIZES):
        require_time(0, deadline)
        sized = embedding.model_copy(update={"size": size} if size else None)
        if sized.seconds_needed(samples) < _EMBEDDING_SHARE * (deadline - time.monotonic()):
            break
    return size


def estimate_seconds(sweep: Sweep, deadline: float) -> float:
    """For the sweep and its refit. Embeddings know their own pace, and beside them the rest is quick."""
    dataset, recipe = sweep.job.dataset, sweep.recipes[0]
    if embeddings := [feature for feature in recipe.features if isinstance(feature, Embedding)]:
        training = dataset.samples.select(dataset.train)
        return sum(each.seconds_needed(training) for each in embeddings) * (1 + recipe.mirrors_rows)

    # Time one fold on ever more rows, and follow the last two times in a straight line to the full size.
    sizes, times = [0], [0.0]
    start, size = 0, _SMALLEST_TRIAL
    while 4 * size <= len(dataset.train) and time.monotonic() < deadline:
        # Each trial takes new rows, whose features no earlier trial has cached.
        features, fold = _trial(sweep, replace(dataset, train=dataset.train[start : start + size]))
        if start:  # the first trial pays for imports and compiling
            sizes.append(size)
            times.append(features + (len(sweep.folds) + 1) * fold)
            if len(sizes) > 2 and features + fold > _TRIAL_SHARE * (deadline - time.monotonic()):
                break
        start, size = start + size, size * (2 if start else 1)
    if len(sizes) < 2:
        return 0.0
    slope = max(0.0, (times[-1] - times[-2]) / (sizes[-1] - sizes[-2]))
    return times[-1] + slope * (len(dataset.train) - sizes[-1])


def _trial(sweep: Sweep, dataset: Dataset) -> tuple[float, float]:
    """Seconds for the features that all folds share, and for one fold."""
    stopwatch, count = Stopwatch(), len(dataset.train)
    recipes = []
    for recipe in sweep.recipes:
        with suppress(SettingError):
            recipe.check(dataset.samples.shape, count * 3 // 4)
            recipes.append(recipe)
    if not recipes:
        return 0.0, 0.0
    with stopwatch.stage("features"):
        folds = Folds.cut(dataset, np.arange(count) % 5, scored=1).prepared(recipes)
    with stopwatch.stage("fold"):
        list(run_here(folds, plan_tasks(recipes, 1)))
    return stopwatch.seconds["features"], stopwatch.seconds["fold"]

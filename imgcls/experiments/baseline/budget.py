"""Telling whether a sweep would end by a deadline, which is a reading of `time.monotonic`."""

import time
from contextlib import suppress
from dataclasses import replace

import numpy as np

from imgcls.core.errors import ImgclsError, SettingError
from imgcls.data.dataset import Dataset
from imgcls.experiments.crossval import Sweep
from imgcls.experiments.crossval.executors import run_here
from imgcls.experiments.crossval.tasks import FoldData, plan_tasks
from imgcls.features.table import fit_features
from imgcls.pipeline import augmented
from imgcls.support.progress import progress
from imgcls.support.stopwatch import Stopwatch
from imgcls.support.threads import spans

_SMALLEST_TRIAL = 32
_TRIAL_SHARE = 0.02  # of the time that is left
_BLOCK_IMAGES = 16


class OutOfTimeError(ImgclsError):
    pass


def require_time(needed: float, deadline: float) -> None:
    if (left := deadline - time.monotonic()) < 0:
        raise OutOfTimeError("the budget ran out.")
    if needed > left:
        raise OutOfTimeError(f"it needs about {needed:,.0f} s, and the budget has {left:,.0f} s left.")


def embed_in_time(sweep: Sweep, deadline: float) -> None:
    """Fill the cache of any embedding, and stop once the pace shows that this would take too long.

    A trial on a few rows cannot tell, because just those rows may be cached already.
    """
    recipe, dataset = sweep.recipes[0], sweep.job.dataset
    training = dataset.samples.select(dataset.train)
    parts = augmented(training, recipe.augment)
    for feature in (feature for feature in recipe.features if feature.caches_itself):
        require_time(0, deadline)
        (state,) = fit_features([feature], training, recipe.seed)
        blocks = [part.select(span) for part in parts for span in spans(len(part), _BLOCK_IMAGES)]
        times = [0.0]
        with progress(feature.type, sum(map(len, parts)), "images") as advance:
            for done, block in enumerate(blocks):
                # The quicker of two blocks, since one may include loading the model.
                require_time(min(times[-2:]) * (len(blocks) - done), deadline)
                start = time.monotonic()
                feature.extract(state, block)
                times.append(time.monotonic() - start)
                advance(len(block))


def estimate_seconds(sweep: Sweep, deadline: float) -> float:
    """Time one fold on ever more rows, and follow the last two times in a straight line to the full size."""
    dataset = sweep.job.dataset
    fits = 2 if sweep.fold_of_row is None else int(sweep.fold_of_row.max()) + 2  # the folds and the refit
    sizes, times = [0], [0.0]
    start, size = 0, _SMALLEST_TRIAL
    while 4 * size <= len(dataset.train):
        if time.monotonic() > deadline:
            break
        # Each trial takes new rows, whose features no earlier trial has cached.
        features, fold = _trial(sweep, replace(dataset, train=dataset.train[start : start + size]))
        if start:  # the first trial pays for imports and compiling
            sizes.append(size)
            times.append(features + fits * fold)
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
    with stopwatch.stage("features"):
        data = FoldData.prepare(dataset, np.arange(count) % 5, recipes)
    with stopwatch.stage("fold"):
        list(run_here(data, plan_tasks(recipes, 1)))
    return stopwatch.seconds["features"], stopwatch.seconds["fold"]

"""A ladder of models on any data set, with no config."""

import math
import shutil
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from imgcls.config.load import load_config
from imgcls.config.overrides import Overrides
from imgcls.core.errors import ConfigError, ImgclsError
from imgcls.experiments.baseline.budget import OutOfTimeError, embed_in_time, estimate_seconds, require_time
from imgcls.experiments.crossval import Sweep
from imgcls.experiments.crossval.executors import Results, run_here
from imgcls.experiments.crossval.tasks import FoldData, FoldTask
from imgcls.experiments.evaluate import evaluate
from imgcls.experiments.job import Job
from imgcls.features.embedding import Embedding
from imgcls.rundir import Run
from imgcls.support.progress import say
from imgcls.support.stopwatch import Stopwatch

# Ranking rungs needs neither the last digits of a fit, nor the weakest penalties, which take longest.
_SOFTMAX = {"type": "softmax", "tolerance": 1e-3}
_PATCHES_GRID = {"model.reg_factor": [0.3, 1.0, 3.0]}

_IMAGE_LADDER: dict[str, dict[str, Any]] = {
    "majority": {"model": "majority"},
    "knn-pixels": {"model": "knn"},
    "linear-pixels": {"model": "ridge"},
    "hog-hue": {"features": ["hog", "hue_histogram"], "model": _SOFTMAX},
    "patches": {"features": ["patches"], "model": "ridge", "grid": _PATCHES_GRID},
    "knn-embedding": {"features": ["embedding"], "model": {"type": "knn", "weights": "distance"}},
    "linear-embedding": {"features": ["embedding"], "model": _SOFTMAX},
}
_VECTOR_LADDER: dict[str, dict[str, Any]] = {
    "majority": {"model": "majority"},
    "knn": {"model": "knn"},
    "linear": {"model": _SOFTMAX},
    "two-layer": {"model": "two_layer"},
}


def baseline(
    data: str | Path,
    overrides: Overrides = (),
    *,
    budget: float | None = None,
    embeddings: bool = True,
    out: str | Path | None = None,
) -> dict[str, Any]:
    """Cross-validate each rung on the same folds, and score the winner alone on the test rows.

    `budget` is in seconds. Returns `rows`, `skipped`, `best` and `test`.
    """
    deadline = time.monotonic() + (math.inf if budget is None else budget)
    first = Job.load({"data": {"source": str(data)}, "model": "majority"}, overrides, out)
    for key in sorted(first.config.document.overridden):
        if key.startswith(("model", "features", "crossval.grid")):
            raise ConfigError(
                f"--set {key}: the ladder picks its own models and features. Use `imgcls crossval`."
            )
    dataset = first.dataset
    folds = min(5, len(np.unique(dataset.groups[dataset.train])))

    rows: list[dict[str, Any]] = []
    skipped = []
    for name, rung in (_IMAGE_LADDER if dataset.samples.are_images else _VECTOR_LADDER).items():
        start = time.monotonic()
        settings = {"data": {"source": first.config.data.source}, **rung}
        settings["crossval"] = {"folds": max(folds, 2), "grid": settings.pop("grid", {})}
        config = load_config(settings, overrides, name=f"baseline-{name}")
        try:
            if any(isinstance(feature, Embedding) for feature in config.features):
                if not embeddings:
                    continue
                if not Embedding.available():
                    raise ImgclsError('it needs the embed extra: pip install ".[embed]" in a clone.')
            sweep = Sweep.plan(Job(config, dataset, Stopwatch(), first.out and first.out / name))
            result = _climb(sweep, deadline if rows else math.inf)
        except ImgclsError as failure:
            if not rows:
                raise
            skipped.append({"name": name, "reason": str(failure)})
            say(f"{name:<17} skipped: {failure}")
            continue
        best, seconds = result["best"], time.monotonic() - start
        rows.append(
            {"name": name, "run": result["run"], "mean": best["mean"], "std": best["std"], "seconds": seconds}
        )
        say(f"{name:<17} {best['mean']:6.1%} ± {best['std']:.1%}  in {seconds:,.1f} s")

    winner = max(rows, key=lambda row: row["mean"])
    Run.open(Path(winner["run"])).make_newest()
    return {"rows": rows, "skipped": skipped, "best": winner, "test": evaluate(winner["run"])}


def _climb(sweep: Sweep, deadline: float) -> dict[str, Any]:
    """Run one rung, unless it would not end by the deadline."""
    if deadline < math.inf:
        embed_in_time(sweep, deadline)
        require_time(estimate_seconds(sweep, deadline), deadline)

    def run_until_deadline(data: FoldData, tasks: Sequence[FoldTask]) -> Results:
        for result in run_here(data, tasks):
            require_time(0, deadline)
            yield result

    run = sweep.create_run()
    try:
        return sweep.finish(run, run_until_deadline)
    except OutOfTimeError:
        shutil.rmtree(run.path)
        raise

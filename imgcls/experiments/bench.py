"""Timing the classic distance variants beside the tuned search."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from imgcls.config.schema import Config
from imgcls.core.errors import ImgclsError, SettingError
from imgcls.evaluation.timings import Timing, Timings
from imgcls.experiments.job import Job
from imgcls.kernels.selection import smallest
from imgcls.models.knn import Knn
from imgcls.pipeline.fitting import Pool
from imgcls.reference.distances import VARIANTS, Floats
from imgcls.rundir import Run
from imgcls.support.progress import progress
from imgcls.support.resources import describe_hardware, require_memory

Neighbours = tuple[NDArray[np.float64], NDArray[np.int64]]

_SECONDS_PER_VARIANT = 1.0
_MOST_REPEATS = 9
_MOST_DISTANCES = 2**26  # in one matrix


@dataclass(frozen=True)
class Benched:
    run: Run
    timings: Timings

    def as_dict(self) -> dict[str, Any]:
        return {"run": str(self.run.path), **self.timings.as_dict()}


def bench(config: Config, out: Path | None = None) -> Benched:
    """Time each way of finding the k neighbours of the test rows, whose labels play no part."""
    from imgcls.kernels.search import nearest

    job = Job.load(config, out)
    knn = job.config.model if isinstance(job.config.model, Knn) else Knn()
    with job.config.placing_errors():
        knn.check_rows(len(job.dataset.train))
        train, queries = _rows(job)
    require_memory(24 * train.size, "The classic variants' float64 arithmetic", "Lower data.train.")
    floats = train.astype(np.float64)
    most = min(len(queries), max(1, _MOST_DISTANCES // len(train)))

    def classic(variant: Callable[[Floats, Floats], Floats], count: int) -> Neighbours:
        return smallest(variant(queries[:count].astype(np.float64), floats), knn.k)

    def tuned(metric: str, count: int) -> Neighbours:
        return nearest(train, queries[:count], knn.k, metric)

    run = job.create_run("bench", job.config_text([job.recipe()], config.crossval.grid))
    with run.writing(job.stopwatch):
        rows = []
        with job.stopwatch.stage("bench"), progress("Timing", 4 * len(VARIANTS), "variants") as advance:
            for metric, variants in VARIANTS.items():
                timings, answers = {}, {}
                for name, variant in variants.items():
                    timings[name], answers[name] = _time(partial(classic, variant), 1, most, len(queries))
                    advance(1)
                timings["tuned"], answers["tuned"] = _time(partial(tuned, metric), *[len(queries)] * 3)
                advance(1)
                for name, timing in timings.items():
                    other = answers["two_loops" if name == "tuned" else "tuned"]
                    speedup = timings["two_loops"]["seconds"] / timing["seconds"]
                    agrees = _agree(answers[name], other, train)
                    rows.append(Timing(name, metric, **timing, speedup=speedup, agrees=agrees))
        result = Timings(rows, len(train), len(queries), train.shape[1], knn.k, describe_hardware())
        run.save_timings(result)
        if not all(row.agrees for row in rows):
            raise ImgclsError(f"The variants found different neighbours. The table is in {run.path}.")
    return Benched(run, result)


def _rows(job: Job) -> tuple[NDArray[Any], NDArray[Any]]:
    """The training and test rows as k-NN would search them."""
    if not len(job.dataset.test):
        raise SettingError("data.test", "there are no test rows to serve as queries.")
    pool = Pool.of(job.dataset, job.dataset.test)
    fit, held = np.split(np.arange(len(pool.labels)), [pool.trainable])
    inputs = pool.inputs(replace(job.recipe(), augment="none"), fit, held, job.stopwatch)
    train, queries = (Knn().search_space(x)[0].raw() for x in (inputs.training.x, inputs.held))
    return train, queries


def _time(
    search: Callable[[int], Neighbours], count: int, most: int, total: int
) -> tuple[dict[str, Any], Neighbours]:
    """Warm up on `count` queries, grow towards `most` while that is quick, and scale to `total`."""

    def timed() -> tuple[float, Neighbours]:
        start = time.perf_counter()
        answer = search(count)
        return time.perf_counter() - start, answer

    timed()
    previous, (seconds, answer) = np.inf, timed()
    # While more queries add little time, a fixed cost dominates, and scaling would multiply that too.
    while count < most and (seconds < _SECONDS_PER_VARIANT / 4 or seconds < 3 * previous):
        previous, count = seconds, min(most, count * 4)
        seconds, answer = timed()
    times = [seconds]
    while len(times) < 2 or (len(times) < _MOST_REPEATS and sum(times) < _SECONDS_PER_VARIANT):
        times.append(timed()[0])
    median = statistics.median(times)
    return {
        "seconds": median * total / count,
        "spread": (max(times) - min(times)) / 2 / median,
        "scaled": count < total,
        "queries": count,
        "repeats": len(times),
    }, answer


def _agree(first: Neighbours, second: Neighbours, train: NDArray[Any]) -> bool:
    """On the queries that both answered. Floats may differ by the rounding of the expanded square."""
    count = min(len(first[0]), len(second[0]))
    if train.dtype == np.uint8:
        return all(np.array_equal(a[:count], b[:count]) for a, b in zip(first, second, strict=True))
    rounding = 1e-6 * max(float(train.max()), -float(train.min())) * train.shape[1] ** 0.5
    return np.allclose(first[0][:count], second[0][:count], rtol=1e-9, atol=rounding)

"""Timing the classic distance variants beside the tuned search."""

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
from imgcls.experiments.timing import time_search
from imgcls.kernels.selection import smallest
from imgcls.models.knn import Knn
from imgcls.pipeline.fitting import Pool
from imgcls.plugins import OWN_VARIANTS, Distance, distances_by
from imgcls.reference.distances import VARIANTS
from imgcls.rundir import Run
from imgcls.support.progress import progress
from imgcls.support.resources import describe_hardware, require_memory
from imgcls.support.threads import spans

Neighbours = tuple[NDArray[np.float64], NDArray[np.int64]]

_MOST_DISTANCES = 2**26  # in one matrix


@dataclass(frozen=True)
class Benched:
    run: Run
    timings: Timings

    def as_dict(self) -> dict[str, Any]:
        return {"run": str(self.run.path), **self.timings.as_dict()}


def bench(config: Config, out: Path | None = None, full: bool = False) -> Benched:
    """Time each way of finding the k neighbours of the test rows; if `full`, each on every one of them."""
    from imgcls.kernels.search import nearest

    knn = config.model if isinstance(config.model, Knn) else Knn()
    with config.placing_errors():
        if knn.metric not in VARIANTS:
            raise SettingError(
                "model.metric", f"bench times {' and '.join(VARIANTS)}, not {knn.metric}. Choose one."
            )
        job = Job.load(config, out)
        knn.check_rows(len(job.dataset.train))
        train, queries = _rows(job)
    require_memory(24 * train.size, "The classic variants' float64 arithmetic", "Lower data.train.")
    floats = train.astype(np.float64)
    floats.flags.writeable = False  # one variant must not spoil the next one's rows

    def classic(variant: Distance, count: int) -> Neighbours:
        blocks = (queries[span].astype(np.float64) for span in spans(count, _MOST_DISTANCES // len(train)))
        found = [smallest(distances_by(variant, block, floats), knn.k) for block in blocks]
        return np.concatenate([each[0] for each in found]), np.concatenate([each[1] for each in found])

    def tuned(metric: str, count: int) -> Neighbours:
        return nearest(train, queries[:count], knn.k, metric)

    variants = {metric: VARIANTS[metric] | OWN_VARIANTS[metric] for metric in VARIANTS}
    run = job.create_run("bench", job.saved_config([job.recipe()], config.crossval.grid))
    with run.writing(job.stopwatch):
        rows, count = [], sum(len(each) + 1 for each in variants.values())
        with job.stopwatch.stage("bench"), progress("Timing", count, "variants") as advance:
            for metric, functions in variants.items():
                searches = {name: partial(classic, function) for name, function in functions.items()}
                tuned(metric, len(queries))  # compiles the kernels, which differ with the number of queries
                timed = {}
                for name, search in (searches | {"tuned": partial(tuned, metric)}).items():
                    timed[name] = time_search(search, len(queries), full or name == "tuned")
                    advance(1)
                for name, each in timed.items():
                    other = timed["two_loops" if name == "tuned" else "tuned"].answer
                    sample = (each.queries < len(queries), each.queries, each.repeats)
                    speedup, agrees = (
                        timed["two_loops"].seconds / each.seconds,
                        _agree(each.answer, other, train),
                    )
                    rows.append(Timing(name, metric, each.seconds, each.spread, *sample, speedup, agrees))
        result = Timings(rows, len(train), len(queries), train.shape[1], knn.k, describe_hardware())
        run.save_timings(result)
        if any(not row.agrees and row.name not in OWN_VARIANTS[row.metric] for row in rows):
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


def _agree(first: Neighbours, second: Neighbours, train: NDArray[Any]) -> bool:
    """On the queries that both answered. Floats may differ by the rounding of the expanded square."""
    count = min(len(first[0]), len(second[0]))
    if train.dtype == np.uint8:
        same = np.array_equal(first[1][:count], second[1][:count])
        return same and np.allclose(first[0][:count], second[0][:count], rtol=1e-6)
    rounding = 1e-6 * max(float(train.max()), -float(train.min())) * train.shape[1] ** 0.5
    return np.allclose(first[0][:count], second[0][:count], rtol=1e-9, atol=rounding)

"""Where a sweep's tasks run: in this process, or on a Dask cluster."""

import logging
import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from imgcls import __version__, plugins
from imgcls.core.errors import ImgclsError
from imgcls.experiments.crossval.tasks import Folds, FoldTask
from imgcls.models.base import Prediction

Results = Iterator[tuple[FoldTask, list[Prediction | None]]]
Executor = Callable[[Folds, Sequence[FoldTask]], Results]
"""Yields each task with its result as it ends, in any order."""

_CONNECT_SECONDS = 10
_WORKER_SECONDS = 60


def run_here(data: Folds, tasks: Sequence[FoldTask]) -> Results:
    return ((task, data.run(task)) for task in tasks)


@contextmanager
def open_executor(scheduler: str | None) -> Iterator[Executor]:
    if scheduler is None:
        yield run_here
        return
    if not find_spec("distributed"):
        raise ImgclsError('--scheduler needs Dask. In a clone of imgcls, run: pip install ".[cluster]"')
    from distributed import Client

    try:
        client = Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as failure:
        raise ImgclsError(
            f"No Dask scheduler answers at {scheduler} ({failure}). "
            "Give the address that `dask scheduler` prints."
        ) from None
    with _without_dask_logs(), client:
        with _losing_the_cluster():
            _require_workers(client, scheduler)
            _send_plugins(client)
        yield partial(_run_on_cluster, client)


@contextmanager
def _without_dask_logs() -> Iterator[None]:
    """Dask logs a traceback for each connection that it loses."""
    levels = {
        logger: logger.level for logger in map(logging.getLogger, ("distributed", "distributed.client"))
    }
    for logger in levels:
        logger.setLevel(logging.CRITICAL + 1)
    try:
        yield
    finally:
        for logger, level in levels.items():
            logger.setLevel(level)


@contextmanager
def _losing_the_cluster() -> Iterator[None]:
    from distributed import KilledWorker
    from distributed.client import ClosedClientError

    try:
        yield
    except (CancelledError, ClosedClientError, KilledWorker, OSError) as failure:
        raise ImgclsError(
            f"The cluster lost the sweep ({type(failure).__name__}). Check its scheduler and workers, then "
            "go on with --resume: what was finished is saved."
        ) from None


def _require_workers(client: Any, scheduler: str) -> None:
    # Nested, so that even a worker without imgcls can run it.
    def installed_version() -> str | None:
        from importlib import import_module, util

        return import_module("imgcls").__version__ if util.find_spec("imgcls") else None

    try:
        client.wait_for_workers(1, timeout=_WORKER_SECONDS)
    except TimeoutError:
        raise ImgclsError(f"{scheduler} has no workers. Start some: dask worker {scheduler}") from None
    for worker, version in client.run(installed_version).items():
        if version != __version__:
            raise ImgclsError(
                f"The worker {worker} has imgcls {version or 'missing'}. Install {__version__} there."
            )


def _send_plugins(client: Any) -> None:
    """As a module that loads them, which Dask also gives to workers that join later."""
    if plugins.SOURCES:
        calls = "".join(f"load_source({path!r}, {source!r})\n" for path, source in plugins.SOURCES.items())
        with tempfile.TemporaryDirectory() as folder:
            loader = Path(folder, "imgcls_plugins.py")
            loader.write_text(f"from imgcls.plugins import load_source\n{calls}", encoding="utf-8")
            client.upload_file(str(loader))


def _run_on_cluster(client: Any, data: Folds, tasks: Sequence[FoldTask]) -> Results:
    from distributed import as_completed

    packed = replace(data, pool=data.pool.packed([task.recipes[0] for task in tasks]))
    with _losing_the_cluster():
        # With a copy on every worker, the loss of one costs only the task that it was running.
        [shared] = client.scatter([packed], broadcast=True, hash=False)
        futures = {
            client.submit(Folds.run, shared, task, priority=-number, pure=False): task
            for number, task in enumerate(tasks)
        }
        for future in as_completed(futures, loop=client.loop):
            yield futures[future], future.result()

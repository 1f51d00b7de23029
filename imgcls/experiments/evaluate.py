"""Scoring a saved run on the test rows, or on other labelled images."""

from pathlib import Path
from typing import Any

from imgcls.config.load import load_config
from imgcls.config.normalise import resolve_source
from imgcls.core.errors import ImgclsError
from imgcls.data.dataset import Dataset
from imgcls.data.load import load_dataset, load_labelled
from imgcls.data.settings import NAMED_SETS
from imgcls.experiments.scoring import save_evaluation, score
from imgcls.pipeline import Pipeline
from imgcls.rundir import Run, newest_run, slug
from imgcls.support.progress import say


def evaluate(
    run: str | Path | None = None, data: str | Path | None = None, *, skip_unreadable: bool = False
) -> dict[str, Any]:
    """Score a run (by default the newest) on its test rows, or on `data`, and add the result to the run.

    Returns `run`, `correct`, `total`, `accuracy`, `interval`, `balanced_accuracy`, `per_class` and more.
    """
    opened = newest_run() if run is None else Run.open(Path(run))
    pipeline = Pipeline.load(opened)
    metrics = opened.metrics()
    if data is None:
        source, dataset = _own_data(opened, skip_unreadable)
    else:
        source = resolve_source(str(data), Path.cwd())
        dataset = load_labelled(source, pipeline.shape, skip_unreadable)
    if not len(dataset.test):
        raise ImgclsError(f"{source} has no test rows for this run. Name some labelled images with --data.")
    if dataset.samples.shape != pipeline.shape:
        raise ImgclsError(
            f"{source} now holds samples of shape {dataset.samples.shape}, and {opened.path} was trained on "
            f"{pipeline.shape}. Train it again, or use --data."
        )

    evaluation = score(pipeline, dataset, dataset.test, source, "test" if data is None else "other")
    fingerprint = evaluation.summary["fingerprint"]
    unchanged = data is None and dataset.fingerprint == opened.record.data.fingerprint
    if data is None and not unchanged:
        say(f"{source} has changed since this run was trained; these are its test rows as they are now.")
    name = "test"
    earlier = metrics["evaluations"].get(name)
    if not unchanged or (earlier and earlier["fingerprint"] != fingerprint):
        name = f"{'test' if data is None else slug(Path(source).name)}-{fingerprint[:8]}"
    save_evaluation(opened, name, evaluation, dataset)
    opened.save_metrics(metrics)
    return {"run": str(opened.path), "evaluation": name, **evaluation.summary}


def _own_data(run: Run, skip_unreadable: bool) -> tuple[str, Dataset]:
    config = load_config(run.config_path, {"data.skip_unreadable": True} if skip_unreadable else ())
    source = config.data.source
    if source not in NAMED_SETS and not Path(source).exists():
        raise ImgclsError(
            f"{run.path} was trained on {source}, which is gone. Correct data.source in {run.config_path}, "
            "or name other labelled images with --data."
        )
    with config.placing_errors():
        return source, load_dataset(config.data)

"""The commands as Python functions. Each returns what its command prints under `--json`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from imgcls.support.python_edge import public

if TYPE_CHECKING:
    from imgcls.config.given import Data
    from imgcls.config.load import ConfigSource
    from imgcls.config.overrides import Overrides
    from imgcls.experiments.predict import Predictor

Place = str | Path


@public
def train(
    config: "ConfigSource", overrides: "Overrides" = (), *, out: Place | None = None, all_rows: bool = False
) -> dict[str, Any]:
    """Fit a model, score the validation rows if there are any, and save the run.

    `config` is a YAML file, a preset's name, a dictionary or a run. `all_rows` fits on every labelled image.
    """
    from imgcls.experiments import requests

    return requests.train(config, overrides, _path(out), all_rows).as_dict()


@public
def crossval(
    config: "ConfigSource | None" = None,
    overrides: "Overrides" = (),
    *,
    out: Place | None = None,
    resume: Place | None = None,
    scheduler: str | None = None,
) -> dict[str, Any]:
    """Sweep a config's grid, refit the best candidate on all the training rows, and save the run.

    `resume` names an unfinished sweep to go on with; `scheduler` is the address of a Dask cluster.
    """
    from imgcls.experiments import requests

    return requests.crossval(config, overrides, _path(out), resume, scheduler).as_dict()


@public
def check(
    data: Any,
    overrides: "Overrides" = (),
    *,
    embeddings: bool | None = None,
    manifest: Place | None = None,
    out: Place | None = None,
) -> dict[str, Any]:
    """Audit a data set, and write a page to review. By default, only a public set is not embedded."""
    from imgcls.experiments.audit import audit
    from imgcls.reports.audit_page import write_audit_page
    from imgcls.rundir import require_unused

    require_unused(_path(out))
    result = audit(data, overrides, embeddings, _path(manifest))
    return result.as_dict() | {"report": str(write_audit_page(result, _path(out)))}


@public
def baseline(
    data: Any,
    overrides: "Overrides" = (),
    *,
    budget: float | None = None,
    embeddings: bool = True,
    out: Place | None = None,
) -> dict[str, Any]:
    """Cross-validate a ladder of models, and score the winner on the test rows. `budget` is in seconds."""
    from imgcls.experiments import requests

    return requests.baseline(data, overrides, budget, embeddings, _path(out)).as_dict()


@public
def bench(
    config: "ConfigSource", overrides: "Overrides" = (), *, out: Place | None = None, full: bool = False
) -> dict[str, Any]:
    """Time each way of finding the k neighbours of the test rows."""
    from imgcls.config.load import load_config
    from imgcls.experiments.bench import bench

    return bench(load_config(config, overrides), _path(out), full).as_dict()


@public
def evaluate(
    run: Place | None = None,
    data: Any = None,
    overrides: "Overrides" = (),
    *,
    skip_unreadable: bool = False,
    min_accuracy: float | None = None,
    min_balanced_accuracy: float | None = None,
    min_recall: float | None = None,
) -> dict[str, Any]:
    """Score a run (by default the newest) on its test rows, or on `data`. A least score adds `passed`."""
    from imgcls.evaluation.gates import Gates
    from imgcls.experiments.evaluate import evaluate
    from imgcls.rundir import find_run, newest_run

    gates = Gates(min_accuracy, min_balanced_accuracy, min_recall)
    evaluated = evaluate(newest_run() if run is None else find_run(run), data, overrides, skip_unreadable)
    return evaluated.gated(gates).as_dict()


@public
def report(runs: Place | Sequence[Place] = (), *, out: Place | None = None) -> dict[str, Any]:
    """Draw the figures and the page of one run (by default the newest), or compare several."""
    from imgcls.reports.build import report

    return report([runs] if isinstance(runs, str | Path) else runs, _path(out))


@public
def embed(
    data: Place, file: Place, overrides: "Overrides" = (), *, skip_unreadable: bool = False
) -> dict[str, Any]:
    """Write a pretrained network's vector of each image to an .npz file, with paths and any labels."""
    from imgcls.experiments.embed import embed

    return embed(data, file, overrides, skip_unreadable)


@public
def export(run: Place, file: Place) -> dict[str, Any]:
    """Write a run as one ONNX file, from the raw picture to calibrated probabilities, and check it."""
    from imgcls.experiments.export import export

    return export(run, file)


@public
def load_data(source: Any, overrides: "Overrides" = ()) -> "Data":
    """Any source as arrays, split as the commands split it: `.train`, `.validation`, `.test`, `.classes`."""
    from imgcls.config.given import Data, Split
    from imgcls.config.load import data_settings
    from imgcls.data.load import load_dataset

    dataset = load_dataset(data_settings(source, overrides))
    train, validation, test = (
        Split(dataset.samples.select(rows).read(), dataset.labels[rows]) for rows in dataset.splits.values()
    )
    groups = (dataset.groups[rows] for rows in dataset.splits.values())
    return Data(train, validation, test, list(dataset.classes), *groups)


@public
def load_plugin(path: Place) -> list[str]:
    """Run a Python file, and add its models, features and distance functions. Returns their names."""
    from imgcls.plugins import load_plugin

    return load_plugin(path)


@public
def load_run(path: Place) -> "Predictor":
    """Open a finished run, to label images with."""
    from imgcls.experiments.predict import Predictor
    from imgcls.rundir import find_run

    return Predictor(find_run(path))


def _path(place: Place | None) -> Path | None:
    return Path(place) if place else None

"""Commands that make runs."""

import re
from pathlib import Path

import click

from imgcls.cli.command import Outcome, command, complete_config, config_argument, out_option, set_option

_SECONDS = {"h": 3600, "m": 60, "": 1}
_DURATION_PART = r"(\d+(?:\.\d+)?) *(?:(h)(?:ours?)?|(m)(?:in(?:ute)?s?)?|s(?:ec(?:ond)?s?)?|$) *"


@command()
@config_argument()
@set_option
@out_option
@click.option("--all-rows", is_flag=True, help="Fit on every labelled image, test images too, for shipping.")
def train(config: str, overrides: tuple[str, ...], out: Path | None, all_rows: bool) -> Outcome:
    """Fit a model and save it as a run.

    CONFIG is a YAML file, the name of a preset, or a run whose winning settings to take. The validation rows
    are scored, if there are any.

    \b
    Examples:
      imgcls train digits --set model.k=3
      imgcls train softmax --set data.source=photos/
      imgcls train runs/best --all-rows
    """
    from imgcls.experiments.requests import train

    return Outcome(train(config, overrides, out, all_rows), "training.train")


@command()
@config_argument(required=False)
@set_option
@out_option
@click.option(
    "--resume", type=click.Path(path_type=Path), metavar="RUN", help="Go on with an interrupted sweep."
)
@click.option("--scheduler", metavar="ADDRESS", help="Run the folds on this Dask cluster.")
def crossval(
    config: str | None,
    overrides: tuple[str, ...],
    out: Path | None,
    resume: Path | None,
    scheduler: str | None,
) -> Outcome:
    """Cross-validate a grid, and save the best model.

    Every candidate is scored on every fold. The best is then fitted again on all the training rows.

    \b
    Examples:
      imgcls crossval knn
      imgcls crossval digits --set 'crossval.grid.model.metric=[l1, l2]'
    """
    from imgcls.experiments.requests import crossval

    return Outcome(crossval(config, overrides, out, resume, scheduler), "training.crossval")


def _duration(_context: click.Context, _option: click.Parameter, text: str | None) -> float | None:
    if text is None:
        return None
    if not re.fullmatch(f"(?:{_DURATION_PART})+", text.lower()):
        raise click.BadParameter("write a time such as 90s, 5m or 1h30m.")
    parts = re.findall(_DURATION_PART, text.lower())
    return sum(float(number) * _SECONDS[hours or minutes] for number, hours, minutes in parts)


@command()
@click.argument("data", type=click.Path())
@click.option(
    "--budget", metavar="TIME", callback=_duration, help="Skip models that would not fit, as in 5m."
)
@click.option("--no-embeddings", is_flag=True, help="Leave out the models that use a pretrained network.")
@set_option
@out_option
def baseline(
    data: str, budget: float | None, no_embeddings: bool, overrides: tuple[str, ...], out: Path | None
) -> Outcome:
    """Try a ladder of models on any data set.

    All are cross-validated on the same folds, and those that fall clearly behind are dropped early.
    Only the winner is scored on the test rows.

    \b
    Examples:
      imgcls baseline photos/ --budget 5m
      imgcls baseline labels.csv --set data.image_size=64
    """
    from imgcls.experiments.requests import baseline
    from imgcls.reports.build import report

    result = baseline(data, overrides, budget, not no_embeddings, out)
    return Outcome(result, "training.baseline", more={"report": report([result.folder.path])["report"]})


@command()
@config_argument()
@set_option
@out_option
@click.option("--full", is_flag=True, help="Time even the slowest variants on every query.")
def bench(config: str, overrides: tuple[str, ...], out: Path | None, full: bool) -> Outcome:
    """Time the ways to find nearest neighbours.

    Two loops, one loop and no loops in NumPy, beside the tuned search, for L2 and L1. A plug-in's
    functions named l2_… or l1_… join them, and the exit status is 1 if one finds other neighbours.

    \b
    Example:
      imgcls bench knn
    """
    from imgcls.config.load import load_config
    from imgcls.experiments.bench import bench

    result = bench(load_config(config, overrides), out, full)
    return Outcome(
        result, "training.bench", status=0 if all(row.agrees for row in result.timings.rows) else 1
    )


@command()
@click.argument("name", required=False, shell_complete=complete_config)
def presets(name: str | None) -> Outcome:
    """List the presets, or print one to start from.

    \b
    Examples:
      imgcls presets
      imgcls presets softmax > mine.yaml
    """
    from imgcls.config.presets import describe_presets, preset_text

    if name is None:
        return Outcome({"presets": describe_presets()}, "presets.listing")
    return Outcome({"name": name, "text": preset_text(name)}, "presets.text")

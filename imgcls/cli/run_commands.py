"""Commands that use saved runs."""

from contextlib import suppress
from pathlib import Path

import click

from imgcls.cli.command import Outcome, command, skip_option
from imgcls.support.progress import say

_PATH = click.Path(path_type=Path)


def _fraction(_context: click.Context, _option: click.Parameter, text: str | None) -> float | None:
    if text is None:
        return None
    with suppress(ValueError):
        if 0 <= (share := float(text.replace("%", "e-2"))) <= 1:
            return share
    raise click.BadParameter("write a fraction such as 0.85, or a percentage such as 85%.")


@command("eval")
@click.argument("run", type=_PATH, required=False)
@click.option("--data", type=click.Path(), help="Score these labelled images: their test split, or else all.")
@click.option(
    "--min-accuracy", metavar="SHARE", callback=_fraction, help="Exit with status 1 below this, as in 0.85."
)
@skip_option
def evaluate(
    run: Path | None, data: str | None, min_accuracy: float | None, skip_unreadable: bool
) -> Outcome:
    """Score a run on its test rows, or on other images.

    RUN defaults to the newest finished run with a model.

    \b
    Examples:
      imgcls eval
      imgcls eval runs/best --data new-photos/ --min-accuracy 0.85
    """
    from imgcls.experiments.evaluate import evaluate

    result = evaluate(run, data, skip_unreadable=skip_unreadable)
    if min_accuracy is None:
        return Outcome(result, "evaluation")
    # Images that the model has already seen must not lift it over the bar.
    accuracy = min(result["accuracy"], (result["without_repeats"] or result)["accuracy"])
    passed = accuracy >= min_accuracy
    if not passed:
        unseen = " on images that are not in the training rows" if accuracy < result["accuracy"] else ""
        say(f"The accuracy{unseen}, {accuracy:.2%}, is below --min-accuracy {min_accuracy:.2%}.")
    return Outcome(result | {"passed": passed}, "evaluation", status=0 if passed else 1)


@command()
@click.argument("run", type=_PATH)
@click.argument("paths", type=_PATH, nargs=-1, required=True, metavar="PATH...")
@click.option(
    "--top", type=click.IntRange(min=1), default=1, metavar="N", help="Give the N likeliest classes."
)
@click.option(
    "--csv", "csv_path", type=_PATH, metavar="FILE", help="Write a CSV file too; - prints it instead."
)
@skip_option
def predict(
    run: Path, paths: tuple[Path, ...], top: int, csv_path: Path | None, skip_unreadable: bool
) -> Outcome:
    """Label image files or folders.

    For k-NN, each answer comes with the training images behind it.

    \b
    Example:
      imgcls predict runs/best new-photos/ --top 3 --csv labels.csv
    """
    from imgcls.experiments.predict import load_run, save_predictions

    result = load_run(run).explain(paths, top=top, skip_unreadable=skip_unreadable)
    if csv_path == Path("-"):
        return Outcome(result, "predictions_as_csv")
    if csv_path:
        save_predictions(result, csv_path)
        result["csv"] = str(csv_path)
    return Outcome(result, "predictions")


@command()
@click.argument("runs", type=_PATH, nargs=-1, metavar="[RUN]...")
@click.option("--out", type=_PATH, metavar="DIR", help="Write here, a new or empty folder, not into the run.")
def report(runs: tuple[Path, ...], out: Path | None) -> Outcome:
    """Draw a run's figures and one HTML page.

    RUN defaults to the newest. Several runs are ranked and compared.

    \b
    Examples:
      imgcls report
      imgcls report runs/*-svm runs/*-softmax
    """
    from imgcls.reports.build import report

    return Outcome(report(runs, out), "report")


@command()
@click.argument("folder", type=_PATH, default="runs")
def runs(folder: Path) -> Outcome:
    """List runs, with their status and scores.

    \b
    Example:
      imgcls runs
    """
    from imgcls.experiments.runs import list_runs

    return Outcome(list_runs(folder), "runs")

"""Commands that use saved runs."""

from pathlib import Path

import click

from imgcls.cli.command import Outcome, command, set_option, share, skip_option
from imgcls.support.progress import say

_PATH = click.Path(path_type=Path)


@command("eval")
@click.argument("run", type=_PATH, required=False)
@click.option("--data", type=click.Path(), help="Score these labelled images: their test split, or else all.")
@click.option(
    "--min-accuracy", metavar="SHARE", callback=share, help="Exit with status 1 below this, as in 0.85."
)
@click.option(
    "--min-balanced-accuracy", metavar="SHARE", callback=share, help="The same for the mean recall."
)
@click.option("--min-recall", metavar="SHARE", callback=share, help="The same for the recall of every class.")
@set_option
@skip_option
def evaluate(
    run: Path | None,
    data: str | None,
    min_accuracy: float | None,
    min_balanced_accuracy: float | None,
    min_recall: float | None,
    overrides: tuple[str, ...],
    skip_unreadable: bool,
) -> Outcome:
    """Score a run on its test rows, or on other images.

    RUN is a run's folder or its short name, and defaults to the newest.

    \b
    Examples:
      imgcls eval
      imgcls eval runs/best --data new-photos/ --min-accuracy 0.85
    """
    from imgcls.evaluation.gates import Gates
    from imgcls.experiments.evaluate import evaluate
    from imgcls.rundir import find_run, newest_run

    result = evaluate(find_run(run) if run else newest_run(), data, overrides, skip_unreadable)
    result = result.gated(Gates(min_accuracy, min_balanced_accuracy, min_recall))
    for failure in result.failures or ():
        say(failure)
    return Outcome(result, "scoring.evaluation", status=1 if result.failures else 0)


@command()
@click.argument("run", type=_PATH)
@click.argument("paths", type=_PATH, nargs=-1, required=True, metavar="PATH...")
@click.option(
    "--top", type=click.IntRange(min=1), default=1, metavar="N", help="Give the N likeliest classes."
)
@click.option(
    "--csv", "csv_path", type=_PATH, metavar="FILE", help="Write a CSV file too; - prints it instead."
)
@click.option(
    "--accuracy", metavar="SHARE", callback=share, help="Accept only the answers that reach this, as in 0.99."
)
@set_option
@skip_option
def predict(
    run: Path,
    paths: tuple[Path, ...],
    top: int,
    csv_path: Path | None,
    accuracy: float | None,
    overrides: tuple[str, ...],
    skip_unreadable: bool,
) -> Outcome:
    """Label image files, folders or a manifest.

    Images unlike the training set are marked as unfamiliar. With --accuracy, those and the doubtful answers
    are left for a person. For k-NN, each answer comes with the training images behind it.

    \b
    Examples:
      imgcls predict runs/best new-photos/ --top 3 --csv predictions.csv
      imgcls predict runs/best new-photos/ --accuracy 0.99
    """
    from imgcls.experiments.predict import Predictor
    from imgcls.rundir import find_run
    from imgcls.support.own_files import replacing, require_replaceable

    if csv_path and csv_path != Path("-"):
        require_replaceable(csv_path)
    result = Predictor(find_run(run)).label(paths, top, skip_unreadable, accuracy, overrides)
    if csv_path == Path("-"):
        return Outcome(result, "predicting.as_csv")
    if not csv_path:
        return Outcome(result, "predicting.predictions")
    with replacing(csv_path):
        result.table().write_csv(csv_path)
    return Outcome(result, "predicting.saved", more={"csv": str(csv_path)})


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
    from imgcls.reports.build import draw_report

    return Outcome(draw_report(runs, out), "runs.report")


@command()
@click.argument("folder", type=_PATH, default="runs")
def runs(folder: Path) -> Outcome:
    """List runs, with their status and scores.

    FOLDER may also be one run, or a baseline.

    \b
    Example:
      imgcls runs
    """
    from imgcls.experiments.runs import list_runs

    return Outcome(list_runs(folder), "runs.runs")

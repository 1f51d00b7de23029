"""Commands that write files for other tools."""

from pathlib import Path

import click

from imgcls.cli.command import Outcome, command, set_option, skip_option


@command()
@click.argument("run", type=click.Path(path_type=Path))
@click.argument("file", type=click.Path(path_type=Path), metavar="FILE.onnx")
def export(run: Path, file: Path) -> Outcome:
    """Write a run as one ONNX file that needs nothing of imgcls.

    Its input `image` is a picture of any size (uint8, H×W×3), and its output `probabilities` is calibrated.
    The file is written only if it gives the run's own answers on some of the run's images.

    \b
    Example:
      imgcls export runs/best model.onnx
    """
    from imgcls.experiments.export import export

    return Outcome(export(run, file), "shipping.export")


@command()
@click.argument("data", type=click.Path())
@click.argument("file", type=click.Path(path_type=Path), metavar="FILE.npz")
@set_option
@skip_option
def embed(data: str, file: Path, overrides: tuple[str, ...], skip_unreadable: bool) -> Outcome:
    """Write a pretrained network's vector of each image.

    The file holds `features` and `paths`, and `labels`, `groups` and `split` if there are any. With labels,
    it is a data source.

    \b
    Examples:
      imgcls embed photos/ vectors.npz
      imgcls embed photos/ vectors.npz --set features.embedding.size=112
    """
    from imgcls.experiments.embed import embed

    return Outcome(embed(data, file, overrides, skip_unreadable), "shipping.embed")

"""The `imgcls` command. Each command imports its work when it runs, so that `--help` is instant."""

import atexit
import gc
import io
import logging
import os
import sys
import warnings

import click

from imgcls import __version__
from imgcls.cli import data_commands, run_commands, shipping_commands, training_commands
from imgcls.cli.command import Commands, plugin_option, threads_option
from imgcls.cli.interrupts import end_quietly_on_ctrl_c


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="imgcls", message="%(prog)s %(version)s")
@threads_option
@plugin_option
def cli() -> None:
    """Exact, fast image-classification baselines.

    \b
    Try it on the built-in digits:
      imgcls crossval digits
      imgcls eval
      imgcls report

    \b
    Or on a folder of your own images, with a subfolder for each class:
      imgcls baseline photos/
    """


for _command in (
    data_commands.download,
    data_commands.check,
    training_commands.presets,
    training_commands.train,
    training_commands.crossval,
    training_commands.baseline,
    training_commands.bench,
    run_commands.evaluate,
    run_commands.predict,
    shipping_commands.export,
    shipping_commands.embed,
    run_commands.report,
    run_commands.runs,
):
    cli.add_command(_command)


def main() -> None:
    end_quietly_on_ctrl_c()
    # Imports make many objects and no garbage; looking for some would add a tenth to a short run.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")  # or it reads the metadata of every package
    # Decoders complain of oddities in files that they read all the same. Real failures are reported.
    warnings.filterwarnings("ignore", module=r"PIL\.")
    for library in ("PIL", "tifffile"):
        logging.getLogger(library).addHandler(logging.NullHandler())
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # A name that the terminal cannot show is no failure.
            stream.reconfigure(errors="backslashreplace")
    cli(prog_name="imgcls")

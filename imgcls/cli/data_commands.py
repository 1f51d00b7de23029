"""Commands about data sets."""

from pathlib import Path

import click

from imgcls.cli.command import Outcome, command


@command()
@click.argument("name")
@click.option("--from", "source", metavar="PATH_OR_URL", help="A mirror, an archive or an unpacked folder.")
def download(name: str, source: str | None) -> Outcome:
    """Fetch, verify and cache a public data set.

    NAME is cifar10, cifar100, mnist or fashion-mnist.

    \b
    Examples:
      imgcls download cifar10
      imgcls download cifar10 --from ~/data/cifar-10-python.tar.gz
    """
    from imgcls.config.normalise import public_name
    from imgcls.data.public.download import download, is_verified

    name = public_name(name) or name
    path = download(name, source)
    return Outcome({"name": name, "path": str(path), "verified": is_verified(name)}, "data.download")


@command()
@click.argument("data", type=click.Path())
@click.option("--image-size", type=click.IntRange(1, 2048), metavar="N", help="Compare images at N×N pixels.")
def check(data: str, image_size: int | None) -> Outcome:
    """Audit a data set.

    Finds unreadable files, duplicates, leaks across splits and likely wrong labels. The exit status is 1 if
    there are any.

    \b
    Example:
      imgcls check photos/
    """
    from dataclasses import asdict

    from imgcls.config.normalise import resolve_source
    from imgcls.experiments.audit import audit

    result = asdict(audit(resolve_source(data, Path.cwd()), image_size))
    return Outcome(result, "data.check", status=1 if result["problems"] else 0)

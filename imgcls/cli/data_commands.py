"""Commands about data sets."""

from pathlib import Path

import click

from imgcls.cli.command import Outcome, command, set_option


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
@click.option(
    "--manifest",
    type=click.Path(path_type=Path),
    metavar="FILE.csv",
    help="Also list every image with its split, group and suggested label.",
)
@click.option(
    "--embeddings/--no-embeddings",
    default=None,
    help="Whether a pretrained network examines the labels. It does by default, except on a public set.",
)
@click.option("--image-size", type=click.IntRange(1, 2048), metavar="N", help="Read images at N×N pixels.")
@set_option
@click.option(
    "--out", type=click.Path(path_type=Path), metavar="DIR", help="Put the page here, a new or empty folder."
)
def check(
    data: str,
    manifest: Path | None,
    embeddings: bool | None,
    image_size: int | None,
    overrides: tuple[str, ...],
    out: Path | None,
) -> Outcome:
    """Audit a data set, and write a page to review.

    Finds likely wrong labels, duplicates, leaks across splits, outliers, and blank or unreadable files. The
    exit status is 1 if there are any. Your files are never changed.

    \b
    Examples:
      imgcls check photos/
      imgcls check photos/ --manifest labels.csv
    """
    from imgcls.experiments.audit import audit
    from imgcls.reports.audit_page import write_audit_page
    from imgcls.rundir import require_unused

    require_unused(out)
    sized = [f"data.image_size={image_size}"] if image_size else []
    result = audit(data, [*overrides, *sized], embeddings, manifest)
    page = str(write_audit_page(result, out))
    return Outcome(result, "data.check", status=1 if result.problems else 0, more={"report": page})

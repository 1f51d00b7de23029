"""`export` and `embed`."""

from collections.abc import Mapping
from typing import Any

from imgcls.cli.terminal import show


def export(result: Mapping[str, Any]) -> None:
    check, decoding = result["check"], result["decoding"]
    show(f"Wrote {result['file']} ({result['bytes'] / 1e6:,.1f} MB) from {result['run']}", "bold")
    show(
        f"Checked on {check['images']} {'of its images' if check['own_images'] else 'made-up pictures'}: "
        f"{check['same_label']} get the same label, and the probabilities differ by at most "
        f"{check['largest_difference']:.1g}."
    )
    if decoding["range"]:
        low, high = decoding["range"]
        show(
            f"The file takes 8-bit pictures: first map the values {low:g} to {high:g} onto 0 to 255.",
            "yellow",
        )
    if decoding["bands"]:
        show(f"The file takes RGB: first make it from the bands {decoding['bands']}.", "yellow")
    show(
        "Input `image`: uint8, H×W×3. Output `probabilities`: in the order of the metadata `classes`.", "dim"
    )


def embed(result: Mapping[str, Any]) -> None:
    show(f"Wrote {result['file']}: {result['images']:,} × {result['width']:,} features", "bold")
    show(f"Its arrays: {', '.join(result['arrays'])}")
    if result["skipped"]:
        show(
            f"Files left out, as unreadable or unlabelled: {len(result['skipped']):,}. --json lists them.",
            "yellow",
        )

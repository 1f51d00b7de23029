"""Telling the user what is left out. Nothing is dropped silently."""

from collections.abc import Sequence

from imgcls.core.errors import ImgclsError
from imgcls.data.dataset import Skipped
from imgcls.support.progress import say

_EXAMPLES = 3


def some_of(names: Sequence[str]) -> str:
    more = f" and {len(names) - _EXAMPLES:,} more" if len(names) > _EXAMPLES else ""
    return ", ".join(names[:_EXAMPLES]) + more


def mention_left_out(paths: Sequence[str], why: str) -> None:
    if paths:
        say(f"Left out ({why}): {some_of(paths)}")


def refuse_unreadable(unreadable: Skipped, readable: int, source: str, allowed: bool, switch: str) -> None:
    """One error that lists them all, unless skipping is `allowed` and leaves something."""
    if allowed and readable:
        mention_left_out([path for path, _ in unreadable], "unreadable")
    elif unreadable:
        count = "1 file" if len(unreadable) == 1 else f"{len(unreadable):,} files"
        remedy = f"Repair or remove them, or leave them out with {switch}."
        if not readable:
            remedy = "No image is left. Check the paths: in a manifest, they start at its own folder."
        lines = (f"  {path}: {reason}" for path, reason in unreadable)
        raise ImgclsError("\n".join([f"{count} of {source} cannot be read:", *lines, remedy]))

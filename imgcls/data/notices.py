"""Telling the user what was read and what is left out. Nothing is dropped silently."""

import json
import re
import shlex
from collections.abc import Sequence

from imgcls.core.errors import ImgclsError
from imgcls.data.dataset import Skipped
from imgcls.support.progress import say

_EXAMPLES = 3
_LISTED = 10
_NOT_PLAIN_YAML = re.compile(r"^[^\w^(/.]|: | #|[:\s]$|^(?i:null)$")


class NoLabelsError(ImgclsError):
    """There may be images, but nothing labels them."""


def setting(key: str, value: object) -> str:
    """The option that sets `data.<key>`, ready to paste into a shell."""
    text = str(value)
    if key != "source" and _NOT_PLAIN_YAML.search(text):
        text = json.dumps(text, ensure_ascii=False)
    return f"--set {shlex.quote(f'data.{key}={text}')}"


def choice_between(
    problem: str, readings: Sequence[tuple[str, str]], kind: type[ImgclsError] = ImgclsError
) -> ImgclsError:
    """The refusal of data that can be read in several ways: what each gives, and the option that picks it."""
    return kind("\n".join([problem, *_listed([f"{what}: {option}" for what, option in readings])]))


def _listed(lines: Sequence[str]) -> list[str]:
    more = [f"and {len(lines) - _LISTED:,} more"] if len(lines) > _LISTED else []
    return [f"  {line}" for line in (*lines[:_LISTED], *more)]


def some_of(names: Sequence[str]) -> str:
    more = f" and {len(names) - _EXAMPLES:,} more" if len(names) > _EXAMPLES else ""
    return ", ".join(names[:_EXAMPLES]) + more


def mention_left_out(paths: Sequence[str], why: str) -> None:
    if paths:
        say(f"Left out ({why}): {some_of(paths)}")


def refuse_unreadable(unreadable: Skipped, readable: int, source: str, allowed: bool, switch: str) -> None:
    """One error that lists the first few, unless skipping is `allowed` and leaves something."""
    if allowed and readable:
        mention_left_out([path for path, _ in unreadable], "unreadable")
    elif unreadable:
        count = "1 file" if len(unreadable) == 1 else f"{len(unreadable):,} files"
        remedy = f"Repair or remove them, or leave them out with {switch}."
        if not readable:
            remedy = (
                "No image is left. Check what was given. Paths in a manifest start at its own folder, "
                "or at `data.images`."
            )
        lines = _listed([f"{path}: {reason}" for path, reason in unreadable])
        raise ImgclsError("\n".join([f"{count} of {source} cannot be read:", *lines, remedy]))

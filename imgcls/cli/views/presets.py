"""`presets`."""

import sys
from collections.abc import Mapping
from typing import Any

from imgcls.cli.terminal import show, show_table
from imgcls.support.tables import Table


def listing(result: Mapping[str, Any]) -> None:
    show_table(
        Table.of(result["presets"], dict.fromkeys(("name", "data", "features", "model", "expect"), "{}"))
    )
    show("Print one with: imgcls presets NAME", "dim")


def text(result: Mapping[str, Any]) -> None:
    sys.stdout.buffer.write(result["text"].encode())  # as UTF-8, whatever the terminal's encoding

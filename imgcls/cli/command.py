"""What all commands share: options, `--json`, and failures as short messages with an exit status."""

import errno
import functools
import json
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

import click

from imgcls.cli.interrupts import interruptible
from imgcls.core.errors import ImgclsError
from imgcls.support.progress import say

_REMEDIES = {
    errno.ENOSPC: "Free some space, or point --out or IMGCLS_CACHE_DIR at another disk.",
    errno.EACCES: "Check its permissions, or point --out or IMGCLS_CACHE_DIR somewhere writable.",
    errno.EROFS: "Point --out or IMGCLS_CACHE_DIR somewhere writable.",
}


@dataclass(frozen=True)
class Outcome:
    result: dict[str, Any]
    view: str
    """The function in `views` that shows the result. Named, so that `--json` need not import Rich."""
    status: int = 0


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)  # in the order of use


def _cap_threads(_context: click.Context, _option: click.Parameter, count: int | None) -> None:
    if count:
        from imgcls.support.threads import cap_threads

        cap_threads(count)


def _complete_config(_context: click.Context, _option: click.Parameter, typed: str) -> list[Any]:
    from click.shell_completion import CompletionItem

    from imgcls.config.presets import presets

    return [name for name in presets() if name.startswith(typed)] or [CompletionItem(typed, type="file")]


threads_option = click.option(
    "--threads",
    type=click.IntRange(min=1),
    metavar="N",
    expose_value=False,
    callback=_cap_threads,
    help="Use at most N threads.",
)
set_option = click.option(
    "--set",
    "overrides",
    multiple=True,
    metavar="KEY=VALUE",
    help="Change one setting, as in model.k=5. Repeatable.",
)
out_option = click.option(
    "--out",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="Write here, a new or empty folder, not to runs/.",
)
skip_option = click.option(
    "--skip-unreadable", is_flag=True, help="Leave out unreadable files, and list them."
)


def config_argument(required: bool = True) -> Callable[..., Any]:
    return click.argument("config", required=required, shell_complete=_complete_config)


def command(name: str | None = None) -> Callable[[Callable[..., Outcome]], click.Command]:
    def decorate(work: Callable[..., Outcome]) -> click.Command:
        @functools.wraps(work)
        def run(as_json: bool, **arguments: Any) -> None:
            try:
                with interruptible(lambda: _report("Interrupted.", as_json, prefix="")):
                    outcome = work(**arguments)
            except ImgclsError as failure:
                _fail(str(failure), failure.exit_status, as_json)
            except OSError as failure:
                place = f"{failure.filename}: " if failure.filename else ""
                remedy = _REMEDIES.get(failure.errno or 0, "")
                _fail(f"{place}{failure.strerror or failure}. {remedy}", 1, as_json)
            except MemoryError:
                remedy = "Lower data.train or data.image_size, or choose narrower features."
                _fail(f"Out of memory. {remedy}", 1, as_json)
            if as_json:
                click.echo(json.dumps(outcome.result))
            else:
                from imgcls.cli import views

                getattr(views, outcome.view)(outcome.result)
            sys.exit(outcome.status)

        built = click.command(name)(run)
        click.option("--json", "as_json", is_flag=True, help="Print one JSON object instead of tables.")(
            built
        )
        return threads_option(built)

    return decorate


def _report(message: str, as_json: bool, prefix: str) -> None:
    say(prefix + message)
    if as_json:
        click.echo(json.dumps({"error": message}))


def _fail(message: str, status: int, as_json: bool) -> NoReturn:
    _report(message.strip(), as_json, prefix="Error: ")
    sys.exit(status)

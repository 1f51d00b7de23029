"""What all commands share: options, `--json`, and failures as short messages with an exit status."""

import errno
import functools
import json
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import Any, NoReturn

import click

from imgcls.cli.interrupts import interruptible
from imgcls.core.errors import ImgclsError
from imgcls.support.progress import say, saying_once

_PLUGINS = "imgcls.plugins"
_REMEDIES = {
    errno.ENOSPC: "Free some space, or point --out or IMGCLS_CACHE_DIR at another disk.",
    errno.EACCES: "Close any program that has it open, check its permissions, or point --out or "
    "IMGCLS_CACHE_DIR somewhere writable.",
    errno.EROFS: "Point --out or IMGCLS_CACHE_DIR somewhere writable.",
}


@dataclass(frozen=True)
class Outcome:
    result: Any
    """A dictionary, or a typed result whose `as_dict` gives one."""
    view: str
    """What shows the result: `module.function` in `views`. Named, so that `--json` need not import Rich."""
    status: int = 0
    more: dict[str, Any] = field(default_factory=dict)
    """What the command adds to the result: further keys in JSON, and further arguments of the view."""

    def as_dict(self) -> dict[str, Any]:
        return (self.result if isinstance(self.result, dict) else self.result.as_dict()) | self.more


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)  # in the order of use

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except click.UsageError as failure:
            _note_failure(ctx.invoked_subcommand, failure.format_message())
            raise


def _note_failure(command: str | None, message: str) -> None:
    """However early a command that makes a model fails, a bare `eval` must not take an older one."""
    if command in ("train", "crossval", "baseline"):
        from imgcls.rundir import note_failure

        note_failure(command, message)


def _cap_threads(_context: click.Context, _option: click.Parameter, count: int | None) -> None:
    if count:
        from imgcls.support.threads import cap_threads

        cap_threads(count)


def complete_config(_context: click.Context, _option: click.Parameter, typed: str) -> list[Any]:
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
plugin_option = click.option(
    "--plugin",
    type=click.Path(),
    metavar="FILE.py",
    multiple=True,
    expose_value=False,
    callback=lambda context, _option, paths: context.meta.setdefault(_PLUGINS, []).extend(paths),
    help="Add your own models, features or distances. Repeatable.",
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


def share(_context: click.Context, _option: click.Parameter, text: str | None) -> float | None:
    if text is None:
        return None
    with suppress(ValueError):
        if 0 <= (value := float(text.replace("%", "e-2"))) <= 1:
            return value
    raise click.BadParameter("write a fraction such as 0.85, or a percentage such as 85%.")


def config_argument(required: bool = True) -> Callable[..., Any]:
    return click.argument("config", required=required, shell_complete=complete_config)


def command(name: str | None = None) -> Callable[[Callable[..., Outcome]], click.Command]:
    def decorate(work: Callable[..., Outcome]) -> click.Command:
        @functools.wraps(work)
        def run(as_json: bool, **arguments: Any) -> None:
            try:
                with interruptible(lambda: _report("Interrupted.", as_json, prefix="")), saying_once():
                    _load_plugins(click.get_current_context().meta[_PLUGINS])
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
                click.echo(json.dumps(outcome.as_dict()))
            else:
                module, _, view = outcome.view.rpartition(".")
                getattr(import_module(f"imgcls.cli.views.{module}"), view)(outcome.result, **outcome.more)
            sys.exit(outcome.status)

        built = click.command(name)(run)
        click.option("--json", "as_json", is_flag=True, help="Print one JSON object instead of tables.")(
            built
        )
        return threads_option(plugin_option(built))

    return decorate


def _load_plugins(paths: list[str]) -> None:
    if paths:
        from imgcls.plugins import load_plugin

        try:
            for path in paths:
                load_plugin(path)
        except ImgclsError as failure:
            _note_failure(click.get_current_context().info_name, str(failure))
            raise


def _report(message: str, as_json: bool, prefix: str) -> None:
    say(prefix + message)
    if as_json:
        click.echo(json.dumps({"error": message}))


def _fail(message: str, status: int, as_json: bool) -> NoReturn:
    _report(message.strip(), as_json, prefix="Error: ")
    sys.exit(status)

"""Writes the generated halves of config.md and cli.md. Run it with `make docs`; a test keeps them current."""

import ast
import inspect
import itertools
import json
import textwrap
from pathlib import Path
from typing import Literal, get_args, get_origin

import click

from imgcls.cli import cli
from imgcls.config.schema import Crossval, General
from imgcls.core.settings import Settings
from imgcls.data.settings import Columns, DataSettings
from imgcls.features.catalogue import FEATURES
from imgcls.models.catalogue import MODELS
from imgcls.preprocessing import Pca, Preprocessing

FOLDER = Path(__file__).parent
MARKER = "<!-- `make docs` writes the rest of this page from the code. -->"


def config_reference() -> str:
    sections: dict[str, type[Settings]] = {
        "Top level": General,
        "`data`": DataSettings,
        "`data.columns`": Columns,
        "`preprocessing`": Preprocessing,
        "`preprocessing.pca`": Pca,
        "`crossval`": Crossval,
        **{f"`model`: `{name}`": model for name, model in MODELS.items()},
        **{f"`features`: `{name}`": feature for name, feature in FEATURES.items()},
    }
    return "\n".join(_section(title, settings) for title, settings in sections.items())


def _section(title: str, settings: type[Settings]) -> str:
    lines = [f"## {title}", "", " ".join(inspect.getdoc(settings).split("\n\n")[0].split()), ""]
    notes = _field_notes(settings)
    rows = []
    for name, field in settings.model_fields.items():
        if name != "type":
            default = "required" if field.is_required() else f"`{json.dumps(field.default).strip(chr(34))}`"
            choices = get_args(field.annotation) if get_origin(field.annotation) is Literal else ()
            listed = f"{', '.join(f'`{choice}`' for choice in choices)}. " if choices else ""
            default = "by model" if settings is Preprocessing else default
            rows.append(f"| `{name}` | {default} | {listed}{notes[name]} |")
    return "\n".join([*lines, "| key | default | meaning |", "|---|---|---|", *rows, ""] if rows else lines)


def _field_notes(settings: type[Settings]) -> dict[str, str]:
    """The docstring under each field, inherited ones too."""
    notes = {}
    for owner in reversed([base for base in settings.__mro__ if issubclass(base, Settings)]):
        body = ast.parse(textwrap.dedent(inspect.getsource(owner))).body[0].body
        for statement, following in itertools.pairwise(body):
            if isinstance(statement, ast.AnnAssign) and isinstance(following, ast.Expr):
                notes[statement.target.id] = " ".join(following.value.value.split()).replace("|", "\\|")
    return notes


def cli_reference() -> str:
    sections = []
    for name, command in cli.commands.items():
        context = click.Context(command, info_name=f"imgcls {name}")
        arguments = [p.metavar or p.name.upper() for p in command.params if isinstance(p, click.Argument)]
        optional = {p.name.upper() for p in command.params if not p.required}
        usage = " ".join(f"[{word}]" if word in optional else word for word in arguments)
        text, _, examples = inspect.cleandoc(command.help).partition("\b\n")
        options = [
            f"| `{option.get_help_record(context)[0]}` | {option.help} |"
            for option in command.params
            if isinstance(option, click.Option) and option.name not in ("as_json", "threads", "plugin")
        ]
        table = ["| option | meaning |", "|---|---|", *options, ""] if options else []
        code = textwrap.dedent(examples.partition("\n")[2])
        sections += [f"## `imgcls {name} {usage}`", "", text.strip(), "", *table, f"```sh\n{code}\n```", ""]
    return "\n".join(sections)


def pages() -> dict[Path, str]:
    generated = {FOLDER / "config.md": config_reference(), FOLDER / "cli.md": cli_reference()}
    return {
        path: f"{path.read_text(encoding='utf-8').partition(MARKER)[0]}{MARKER}\n\n{text}"
        for path, text in generated.items()
    }


if __name__ == "__main__":
    for page, content in pages().items():
        page.write_text(content, encoding="utf-8")

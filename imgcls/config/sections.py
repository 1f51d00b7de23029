"""One section of a document as typed settings, or each of its mistakes in a config writer's words."""

import re
from collections.abc import Collection, Mapping
from typing import Any, get_args

from pydantic import ValidationError

from imgcls.config.document import Document
from imgcls.config.normalise import SECTIONS
from imgcls.config.suggestions import meant, suggest, sweep_hint
from imgcls.core.errors import ConfigError
from imgcls.core.settings import Settings
from imgcls.models.catalogue import MODELS

Homes = Mapping[str, type[Settings]]
"""The sections in which a stray key may belong."""
_SWEPT = ("features", "preprocessing", "model")


def read_section(kinds: Any, values: Any, key: str, document: Document, homes: Homes) -> Settings | None:
    """`kinds` is a class of settings, or one for each `type`. None means that mistakes have been noted."""
    settings: type[Settings] = (
        kinds if isinstance(kinds, type) else _kind_of(kinds, values, key, document, homes)
    )
    try:
        return settings.model_validate(values)
    except ValidationError as failure:
        errors = failure.errors()
    by_key: dict[str, list[Any]] = {}
    unknown = []
    for error in errors:
        path, owner = _locate(settings, error)
        where = ".".join([key, *path] if key else path)
        if error["type"] == "extra_forbidden" and path[-1] not in owner.model_fields:
            document.note(unknown_key(document, where, owner.model_fields, homes))
            unknown.append(where)
        else:
            by_key.setdefault(where, []).append(error)
    for where, own in by_key.items():
        if own[0]["type"] == "missing" and isinstance(name := own[0]["loc"][-1], str):
            if not any(meant(other.rpartition(".")[2], [name]) for other in unknown):  # else it is misspelt
                document.note(document.error(where, "is missing. Add it."))
        elif not own[0]["loc"]:
            document.note(document.error(where, f"{_wanted(own[0]).rstrip('.')}."))
        elif not any(
            other.startswith(f"{where}.") for other in (*by_key, *unknown)
        ):  # a union's other members
            in_grid = re.sub(r"^features\.\d+", f"features.{values.get('type')}", where)
            document.note(document.error(where, _problem(own, in_grid)))
    return None


def _kind_of(kinds: Homes, values: Any, key: str, document: Document, homes: Homes) -> type[Settings]:
    kind = values.get("type")
    if kind is None:
        for name in values:
            if meant(str(name), ["type"]):
                raise unknown_key(document, f"{key}.{name}", ["type"], homes)
        raise document.error(f"{key}.type", f"is missing. Choose from: {', '.join(kinds)}.")
    if isinstance(kind, list):
        raise document.error(f"{key}.type", f"needs one name. {sweep_hint(f'{key}.type', kind)}")
    if not isinstance(kind, str) or kind not in kinds:
        raise document.error(f"{key}.type", f"there is no `{kind}`. {suggest(str(kind), kinds)}")
    return kinds[kind]


def _locate(settings: type[Settings], error: Any) -> tuple[list[str], type[Settings]]:
    """The keys that lead to an error, and the settings that the last of them is in or opens."""
    path = []
    for part in map(str, error["loc"]):
        if part in settings.model_fields:
            path.append(part)
            nested = get_args(settings.model_fields[part].annotation)
            opened = (kind for kind in nested if isinstance(kind, type) and issubclass(kind, Settings))
            settings = next(opened, settings)
        elif error["type"] == "extra_forbidden":
            return [*path, part], settings
        else:
            break  # the rest names a member of a union, or of a list
    return path, settings


def _problem(errors: list[Any], key: str) -> str:
    """What is wrong with one value. There is an error for each thing that it might have been."""
    value = errors[0]["input"]
    written = f"[{', '.join(map(str, value))}]" if isinstance(value, list) else str(value)
    wanted = " or ".join(dict.fromkeys(map(_wanted, errors))).replace(" or needs ", " or ")
    choices = [
        word for error in errors for word in re.findall(r"'(\w+)'", error.get("ctx", {}).get("expected", ""))
    ]
    hint = ""
    if isinstance(value, list) and key.startswith(_SWEPT) and wanted.startswith("needs"):
        hint = sweep_hint(key, value)
    elif re.fullmatch(r"\d+(,\d+)+", written):
        hint = "Write numbers with no commas: 5000, 0.5."
    elif near := meant(written[:60], choices):
        hint = f"Did you mean `{key.rpartition('.')[2]}: {near}`?"
    return f"{wanted}, but has {'nothing' if value is None else f'`{written[:60]}`'}. {hint}".rstrip()


def _wanted(error: Any) -> str:
    """Pydantic's complaint, in words that suit someone who is editing YAML."""
    if error["type"] in ("tuple_type", "list_type"):
        return "needs a list in brackets"
    if error["type"] in ("missing", "too_long"):
        return f"needs {'more' if error['type'] == 'missing' else 'fewer'} values"
    message = re.sub(r", (unable to|got a) .*|^Value error, ", "", error["msg"])
    message = re.sub(r"a valid dictionary.*", "`key: value` entries", message)
    message = message.replace("a valid integer", "a whole number").replace("a valid boolean", "true or false")
    message = re.sub(r"^Input should be (?=greater|less)", "must be ", message)
    return message.replace("Input should be", "needs").replace("a valid ", "a ").replace("'", "")


def unknown_key(document: Document, key: str, known: Collection[str], homes: Homes) -> ConfigError:
    section, _, name = str(key).rpartition(".")
    choices = [choice for choice in known if choice != "type" or len(known) == 1]
    elsewhere = [f"under `{home}:`" for home, settings in homes.items() if name in settings.model_fields]
    if name in SECTIONS and section:
        advice = "It belongs at the top level: check its indentation."
    elif models := _model_options().get(name):
        advice = f"It is an option under `model:` for {', '.join(models)}."
    elif elsewhere:
        advice = f"It belongs {elsewhere[0]}, indented."
    elif not meant(name, choices) and (option := meant(name, _model_options())):
        advice = f"Did you mean {option}, under `model:` for {', '.join(_model_options()[option])}?"
    else:
        advice = suggest(name, choices)
    return document.error(key, f"unknown key. {advice}")


def _model_options() -> dict[str, list[str]]:
    """The models that have each option."""
    options: dict[str, list[str]] = {}
    for kind, model in MODELS.items():
        for name in model.model_fields:
            options.setdefault(name, []).append(kind)
    return options

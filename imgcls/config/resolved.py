"""A config written out with its defaults filled in, so that running it again gives the same result."""

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import yaml

from imgcls.config.grid import Grid
from imgcls.config.schema import Config
from imgcls.core.settings import Settings
from imgcls.data.dataset import SPLITS
from imgcls.models.base import Model
from imgcls.pipeline.recipe import Recipe


class _Dumper(yaml.SafeDumper):
    """Writes as people do: a key to a line, and lists in brackets."""


_Dumper.add_representer(
    list, lambda dumper, items: dumper.represent_sequence("tag:yaml.org,2002:seq", items, True)
)


def resolved_yaml(config: Config, recipes: Sequence[Recipe], grid: Grid, swept: bool = False) -> str:
    """The config with the values that were used: by one recipe, or if `swept`, by every candidate.

    A default that differs between the candidates is left unsaid.
    """
    first = recipes[0]
    model = _common([recipe.model.used_settings() for recipe in recipes])
    preprocessing = _common([recipe.preprocessing.model_dump(mode="json") for recipe in recipes])
    features = first.features
    if swept:
        # A swept option keeps its first value, since the others that are written may need one.
        swept_options = {k: v for k, v in first.model.used_settings().items() if f"model.{k}" in grid}
        model = _given(config.model) | ({} if "model.type" in grid else model | swept_options)
        preprocessing = _given(config.preprocessing) | preprocessing
        features = config.features if any(key.startswith("features") for key in grid) else features
    else:  # once a value is written, a grid over the option that chose it would be ignored
        grid = {k: v for k, v in grid.items() if not _is_unused(k, first.model, model)}
    content = {
        "data": config.data.model_dump(mode="json", exclude_none=True, exclude=_undecided(config.data)),
        "augment": first.augment,
        "features": [feature.model_dump(mode="json", exclude_none=True) for feature in features],
        "preprocessing": {name: "none" if value is None else value for name, value in preprocessing.items()},
        "model": {name: value for name, value in model.items() if value is not None},
        "seed": first.seed,
        "crossval": config.crossval.model_dump(mode="json", exclude={"grid"}, exclude_none=True)
        | {"grid": {key: _typed(list(values)) for key, values in grid.items()}},
    }
    return yaml.dump(content, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=100)


def as_given(config: Config) -> dict[str, Any]:
    """The settings that the user gave, and none that imgcls chose: where a later `--set` starts from."""
    content = config.document.as_given or config.document.content
    dropped = [split for split in SPLITS if getattr(config.data, split) is None]  # by `--all-rows`
    return content | {"data": {name: value for name, value in content["data"].items() if name not in dropped}}


def _common(sections: Sequence[dict[str, Any]]) -> dict[str, Any]:
    return {
        name: value
        for name, value in sections[0].items()
        if all(name in other and other[name] == value for other in sections)
    }


def _given(settings: Settings) -> dict[str, Any]:
    return settings.model_dump(mode="json", include=settings.model_fields_set)


def _is_unused(key: str, model: Model, used: dict[str, Any]) -> bool:
    section, _, option = key.partition(".")
    return section == "model" and option in type(model).model_fields and option not in used


def _undecided(settings: Settings) -> set[str]:
    """Readers find these out anew each time."""
    return {name for name, value in settings if value == "auto" == type(settings).model_fields[name].default}


def _typed(value: Any) -> Any:
    """Numbers that were read as text, without the quotes that would otherwise be written round them."""
    if isinstance(value, list | tuple):
        return [_typed(item) for item in value]
    if isinstance(value, dict):
        return {key: _typed(item) for key, item in value.items()}
    if isinstance(value, str):
        with suppress(ValueError):
            return json.loads(value)
    return value

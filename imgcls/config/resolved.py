"""A config written out with its defaults filled in, so that running it again gives the same result."""

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import yaml

from imgcls.config.grid import Grid
from imgcls.config.schema import Config
from imgcls.pipeline import Recipe


class _Dumper(yaml.SafeDumper):
    """Writes as people do: a key to a line, and lists in brackets."""


_Dumper.add_representer(
    list, lambda dumper, items: dumper.represent_sequence("tag:yaml.org,2002:seq", items, True)
)


def resolved_yaml(config: Config, recipe: Recipe, grid: Grid, swept: Sequence[Recipe] = ()) -> str:
    """`recipe` on the config's data. A default that differs between the `swept` recipes is left unsaid."""
    content: dict[str, Any] = {"data": config.data.model_dump(mode="json"), **recipe.as_dict()}
    content["preprocessing"] = {
        name: value
        for name, value in content["preprocessing"].items()
        if name in config.preprocessing.model_fields_set or not _varies(name, recipe, swept)
    }
    if swept and "model.type" in grid:
        content["model"] = recipe.model.model_dump(mode="json", exclude_unset=True)
    content["crossval"] = config.crossval.model_dump(mode="json", exclude={"grid"})
    content["crossval"]["grid"] = {key: _typed(list(values)) for key, values in grid.items()}
    return yaml.dump(content, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=100)


def _varies(name: str, recipe: Recipe, swept: Sequence[Recipe]) -> bool:
    return any(getattr(other.preprocessing, name) != getattr(recipe.preprocessing, name) for other in swept)


def _typed(value: Any) -> Any:
    """Numbers that were read as text, without the quotes that would otherwise be written round them."""
    if isinstance(value, list | tuple):
        return [_typed(item) for item in value]
    if isinstance(value, dict):
        return {key: _typed(item) for key, item in value.items()}
    if isinstance(value, str):
        with suppress(ValueError):
            return json.loads(value)
    return value.item() if isinstance(value, np.generic) else value

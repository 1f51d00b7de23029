"""A grid as a list of candidate configs."""

import copy
import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from imgcls.config.document import Document
from imgcls.config.normalise import GRID
from imgcls.config.overrides import applies, assign, kinds_first
from imgcls.config.schema import Config
from imgcls.config.suggestions import suggest
from imgcls.core.settings import Settings
from imgcls.features.base import Feature
from imgcls.models.catalogue import MODELS

MAX_CANDIDATES = 10_000
_ENOUGH_MISTAKES = 100

Grid = Mapping[str, Sequence[Any]]


@dataclass(frozen=True)
class Candidate:
    params: dict[str, Any]
    """The swept values as typed settings hold them, less the keys that its model or features lack."""
    config: Config


def default_grid(config: Config) -> dict[str, list[Any]]:
    grid = {f"model.{option}": values for option, values in config.model.default_grid().items()}
    return {key: values for key, values in grid.items() if key not in config.document.overridden}


def checked_config(document: Document, name: str) -> Config:
    """`Config.of`, with the grid checked too. One error lists the mistakes of both."""
    checked = replace(document)
    with checked.going_on():
        config = Config.of(document, name)
    with checked.going_on():
        _candidates(document, name, document.content["crossval"]["grid"])
    checked.raise_mistakes()
    return config


def expand_grid(config: Config, grid: Grid) -> list[Candidate]:
    """Every combination, the last key varying fastest."""
    return _candidates(config.document, config.name, grid)


def _candidates(document: Document, name: str, grid: Grid) -> list[Candidate]:
    document = replace(document, mistakes=())
    if (count := math.prod(map(len, grid.values()))) > MAX_CANDIDATES:
        raise document.error(
            GRID,
            f"has {count:,} candidates, and the limit is {MAX_CANDIDATES:,}. Sweep fewer values at a time.",
        )
    # A candidate needs no grid of its own, and copying one for each would take quadratic time.
    bare = replace(
        document,
        content=document.content | {"crossval": {}},
        places={key: place for key, place in document.places.items() if not key.startswith(GRID)},
    )
    grid = {key: values for key, values in grid.items() if _can_be_swept(key, document)}
    candidates = []
    for point in itertools.product(*map(enumerate, grid.values())):
        chosen, variant = dict(zip(grid, point, strict=True)), bare.copy()
        for key in kinds_first(list(grid)):
            number, value = chosen[key]
            if applies(variant, key) or not _depends_on_swept_kind(key, grid):
                with document.going_on():
                    assign(variant, key, copy.deepcopy(value), document.place(f"{GRID}.{key}.{number}"))
        with document.going_on():
            typed = Config.of(variant, name)
            if not document.mistakes:
                params = {key: _value(typed, key) for key in grid if applies(variant, key)}
                candidates.append(Candidate(params, typed))
        if len(document.mistakes) > _ENOUGH_MISTAKES:
            break
    document.raise_mistakes()
    for key in grid:
        if not any(key in candidate.params for candidate in candidates):
            problem = "none of the swept models or features has this. Remove it."
            document.note(document.error(f"{GRID}.{key}", problem))
    document.raise_mistakes()
    return candidates


def _can_be_swept(key: str, document: Document) -> bool:
    """If not, the mistake is noted."""
    section, _, option = key.partition(".")
    if key == "features" or (option and section in ("features", "preprocessing", "model")):
        return True
    model = MODELS.get(str(document.content["model"].get("type")))
    known = [f"model.{name}" for name in model.model_fields] if model else []
    advice = f"Did you mean model.{key}?" if f"model.{key}" in known else suggest(key, known)
    problem = f"a grid takes `features`, or keys under features, preprocessing or model. {advice}"
    document.note(document.error(f"{GRID}.{key}", problem))
    return False


def _depends_on_swept_kind(key: str, grid: Grid) -> bool:
    return ("model.type" if key.startswith("model.") else "features") in grid


def _value(config: Config, key: str) -> Any:
    section, *path = key.split(".")
    value = getattr(config, section)
    if section == "features":
        if not path:
            return [_brief(feature) for feature in value]
        kind = path.pop(0)
        value = next(feature for feature in value if feature.type == kind)
    for name in path:
        value = getattr(value, name, None)
    return value.model_dump(mode="json") if isinstance(value, Settings) else value


def _brief(feature: Feature) -> Any:
    options = feature.model_dump(mode="json", exclude_defaults=True)
    return {"type": feature.type, **options} if options else feature.type

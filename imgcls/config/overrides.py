"""Setting one dotted key of a document: what `--set` and each point of a grid do."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from imgcls.config.document import Document, parse_yaml
from imgcls.config.given import plain
from imgcls.config.normalise import GRID, normalise
from imgcls.config.suggestions import suggest
from imgcls.core.errors import ConfigError
from imgcls.core.settings import canonical
from imgcls.data.dataset import SPLITS
from imgcls.data.settings import NAMED_SETS
from imgcls.features.catalogue import FEATURES
from imgcls.models.catalogue import MODELS

Overrides = Sequence[str] | Mapping[str, Any]
"""`["model.k=5"]`, each value read as YAML, or `{"model.k": 5}`."""

_CHOICES_OF_KIND = ("features", "model", "model.type")
_CHOICES_OF_DATA = ("data", "data.source")


def as_mapping(overrides: Overrides) -> dict[str, Any]:
    if isinstance(overrides, Mapping):
        return {key: plain(value, key) for key, value in overrides.items()}
    return dict(map(_split, [overrides] if isinstance(overrides, str) else overrides))


def apply_overrides(document: Document, overrides: Overrides) -> None:
    """A key that is set leaves the file's grid, which would otherwise overrule it."""
    settings = as_mapping(overrides)
    for key in kinds_first(list(settings)):
        before = dict(document.content["data"])
        assign(document, key, settings[key], f"--set {key}")
        normalise(document, Path.cwd())
        if key in _CHOICES_OF_DATA and before.get("source") not in (
            None,
            document.content["data"].get("source"),
        ):
            _forget_source(document, before, counts=key == "data.source")
        grid = document.content["crossval"]["grid"]
        for swept in list(grid):
            overruled = swept == key or (key in _CHOICES_OF_KIND and _is_orphaned(document, swept, key))
            if overruled and f"{GRID}.{swept}" not in settings and GRID not in settings:
                del grid[swept]
    document.overridden = frozenset(settings)


def _forget_source(document: Document, before: dict[str, Any], counts: bool) -> None:
    """Drop what suited the config's own data alone: its row counts, and the folds that rest on them."""
    data = document.content["data"]
    for name in SPLITS if counts else ():
        data.pop(name, None)
        document.places.pop(f"data.{name}", None)
    crossval = document.content["crossval"]
    if crossval.get("folds") == "holdout" and before.get("validation"):
        del crossval["folds"]
    if before["source"] in NAMED_SETS and data.get("source") not in NAMED_SETS:
        crossval.pop("split", None)


def kinds_first(keys: Sequence[str]) -> list[str]:
    """Which data, model and features there are must be settled before their options are."""
    return sorted(keys, key=lambda key: key not in (*_CHOICES_OF_KIND, *_CHOICES_OF_DATA))


def applies(document: Document, key: str) -> bool:
    """Whether the document's model or features have the option that `key` names."""
    section, _, option = key.partition(".")
    name = option.partition(".")[0]
    if section == "model" and name:
        model = MODELS.get(str(document.content["model"].get("type")))
        return model is None or name in model.model_fields
    if section == "features" and name:
        return any(feature["type"] == name for feature in document.content["features"])
    return True


def assign(document: Document, key: str, value: Any, place: str) -> None:
    *sections, name = (
        ["crossval", "grid", key[len(GRID) + 1 :]] if key.startswith(f"{GRID}.") else key.split(".")
    )
    if sections[:1] == ["features"]:
        _assign_feature_option(document, key, value, place)
        return
    target = document.content
    for depth, section in enumerate(sections, 1):
        if not isinstance(target.get(section), dict):
            target[section] = {}
            document.mark(".".join(sections[:depth]), place)
        target = target[section]
    if key == "model.type" and isinstance(value, str) and (value := canonical(value)) != target.get("type"):
        target["type"] = value
        for option in [option for option in target if not applies(document, f"model.{option}")]:
            del target[option]
    target[name] = value
    document.mark(key, place)


def _assign_feature_option(document: Document, key: str, value: Any, place: str) -> None:
    kind, _, option = key.removeprefix("features.").partition(".")
    if kind not in FEATURES:
        raise ConfigError(f"{place}: there is no feature called {kind}. {suggest(kind, FEATURES)}")
    if not option:
        raise ConfigError(f"{place}: name one of its options, as in features.hog.cell.")
    if not applies(document, key):
        raise ConfigError(f"{place}: {kind} is not among the features. Add it, as in `features: [{kind}]`.")
    for number, feature in enumerate(document.content["features"]):
        if feature["type"] == kind:
            feature[option] = value
            document.mark(f"features.{number}.{option}", place)
            document.mark(key, place)


def _is_orphaned(document: Document, swept: str, changed: str) -> bool:
    section = changed.partition(".")[0]
    return swept.startswith(f"{section}.") and not applies(document, swept)


def _split(override: str) -> tuple[str, Any]:
    key, equals, text = override.partition("=")
    key = key.strip()
    if not equals or not all(key.split(".")):
        raise ConfigError(f"--set {override}: write it as dotted.key=value, such as model.k=5.")
    if key == "data.source" and Path(text).expanduser().exists():
        return key, text  # a folder's name may hold `#`, `[` or `: `
    return key, parse_yaml(text, f"--set {key}", numbered=False)[0]

"""Bringing the ways in which people write a config to one shape, with paths made absolute."""

import re
from pathlib import Path
from typing import Any

from imgcls.config.document import Document
from imgcls.config.suggestions import sweep_hint
from imgcls.core.settings import canonical
from imgcls.data.settings import NAMED_SETS

SECTIONS = ("data", "augment", "features", "preprocessing", "model", "crossval", "seed")
GRID = "crossval.grid"
_SHORTHANDS = {"data": "source", "model": "type"}


def resolve_source(source: str, base: Path) -> str:
    """A public set's name, or an absolute path. `./digits` is a folder; `CIFAR-10` is one if it exists."""
    path = base / Path(source).expanduser()
    if source in NAMED_SETS:
        return source
    if not path.exists():
        if name := public_name(source):
            return name
        if (with_slashes := base / source.replace("\\", "/")).exists():
            path = with_slashes
    return str(path.resolve())


def public_name(text: str) -> str | None:
    """The set that people mean by `CIFAR-10` or `fashion_mnist`."""
    return {name.replace("-", ""): name for name in NAMED_SETS}.get(re.sub(r"[-_ ]", "", text.lower()))


def normalise(document: Document, base: Path) -> None:
    """Expand shorthands in place. Relative paths start at `base`; doing it again changes nothing."""
    content = document.content
    for name in [name for name, value in content.items() if value is None and name in SECTIONS]:
        del content[name]
    for name in ("data", "model", "preprocessing", "crossval"):
        section = content.setdefault(name, {})
        if name in _SHORTHANDS and isinstance(section, str) and ":" not in section[2:]:
            content[name] = {_SHORTHANDS[name]: section}
        elif name == "model" and isinstance(section, list):
            raise document.error(name, f"needs one model. {sweep_hint('model.type', section)}")
        elif not isinstance(section, dict):
            raise document.error(name, "needs indented `key: value` lines, with a space after each colon.")
    if isinstance(source := content["data"].get("source"), str | Path) and str(source).strip():
        content["data"]["source"] = resolve_source(str(source), base)
        if isinstance(images := content["data"].get("images"), str | Path):
            content["data"]["images"] = _images_folder(str(images), Path(content["data"]["source"]), base)
    if isinstance(model := content["model"].get("type"), str):
        content["model"]["type"] = canonical(model)
    features, content["features"] = content.get("features", ["pixels"]), [{"type": "pixels"}]
    with document.going_on():
        content["features"] = feature_list(features, "features", document, base)
    content["crossval"]["grid"] = _flat_grid(content["crossval"].get("grid") or {}, "", document, base)


def feature_list(value: Any, key: str, document: Document, base: Path) -> list[dict[str, Any]]:
    """Each feature as `{type: NAME, ...}`."""
    features = []
    for number, item in enumerate(value if isinstance(value, list | tuple) else [value]):
        feature = {"type": item} if isinstance(item, str) else item
        if not isinstance(feature, dict) or not isinstance(feature.get("type"), str):
            raise document.error(f"{key}.{number}", "write a feature as `hog`, or as `{type: hog, cell: 8}`.")
        feature = feature | {"type": canonical(feature["type"])}
        if "model" in feature:
            feature["model"] = _local_backbone(feature["model"], base)
        features.append(feature)
    if not features:
        raise document.error(key, "needs at least one feature, such as [pixels].")
    return features


def _images_folder(images: str, source: Path, base: Path) -> str:
    """As written if it lies with the source. One that lies at `base` must be found from anywhere."""
    beside = source if source.is_dir() else source.parent
    here = base / Path(images).expanduser()
    return str(here.resolve()) if here.is_dir() and not (beside / images).is_dir() else images


def _local_backbone(model: Any, base: Path) -> Any:
    folder = base / Path(model).expanduser() if isinstance(model, str | Path) else None
    return (
        str(folder.resolve()) if folder and (folder.is_dir() or folder.suffix.lower() == ".onnx") else model
    )


def _flat_grid(grid: Any, prefix: str, document: Document, base: Path) -> dict[str, list[Any]]:
    if not isinstance(grid, dict):
        raise document.error(GRID, "needs lines such as `model.k: [1, 3, 5]`.")
    flat: dict[str, list[Any]] = {}
    for name, values in grid.items():
        key = f"{prefix}{name}"
        where = f"{GRID}.{key}"
        if isinstance(values, dict):
            entries = _flat_grid(values, f"{key}.", document, base)
        elif not isinstance(values, list | tuple | range) or not values:
            document.note(document.error(where, "needs a list of values to try, in brackets: [1, 3, 5]."))
            continue
        elif key == "features":
            entries = {key: [feature_list(v, f"{where}.{n}", document, base) for n, v in enumerate(values)]}
        elif key == "features.embedding.model":
            entries = {key: [_local_backbone(value, base) for value in values]}
        else:
            entries = {key: list(values)}
        if twice := flat.keys() & entries.keys():
            raise document.error(f"{GRID}.{min(twice)}", "is set twice. Remove one.")
        flat |= entries
    return flat

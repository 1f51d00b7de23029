"""Short names that tell runs apart."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from imgcls.core.errors import ImgclsError
from imgcls.reports.saved import SavedRun
from imgcls.reports.wording import settings
from imgcls.rundir import slug

_MOST_SETTINGS = 2


def name_runs(runs: Sequence[SavedRun]) -> dict[str, SavedRun]:
    """The config's name, or the folder's if the user chose it. Namesakes get what differs, or a number."""
    plain = [_plain_name(saved) for saved in runs]
    names = []
    for name, saved in zip(plain, runs, strict=True):
        own = _flat_settings(saved)
        namesakes = [_flat_settings(other) for alike, other in zip(plain, runs, strict=True) if alike == name]
        differing = {key: own[key] for key in own if any(other.get(key) != own[key] for other in namesakes)}
        kinds = {key: value for key, value in differing.items() if key in ("model.type", "features")}
        deciding: dict[str, Any] = kinds or differing
        names.append(f"{name} {settings(deciding)}" if 0 < len(deciding) <= _MOST_SETTINGS else name)
    counts, named = Counter(names), {}
    for number, (name, saved) in enumerate(zip(names, runs, strict=True), 1):
        unique = name if counts[name] == 1 else f"{name} #{number}"
        while unique in named:
            unique += "′"
        named[unique] = saved
    return named


def _plain_name(saved: SavedRun) -> str:
    folder = saved.run.path.resolve().name
    return saved.record.name if f"-{slug(saved.record.name)}" in folder and folder[0].isdigit() else folder


def _flat_settings(saved: SavedRun) -> dict[str, Any]:
    """Each setting under its dotted key."""
    flat: dict[str, Any] = {}
    with suppress(ImgclsError):
        recipe = saved.recipe().as_dict()
        features = recipe.pop("features")
        flat["features"] = [feature["type"] for feature in features]
        sections = {"data": saved.config().data.model_dump(), **recipe}
        for section, values in (sections | {f"features.{f['type']}": f for f in features}).items():
            if isinstance(values, Mapping):
                flat |= {f"{section}.{key}": value for key, value in values.items()}
            else:
                flat[section] = values
    return flat

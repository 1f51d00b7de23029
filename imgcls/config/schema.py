"""A document checked and typed, with errors that give file, line and remedy."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Literal, TypeVar, get_args

from pydantic import Field, ValidationError, field_validator

from imgcls.config.document import Document
from imgcls.config.normalise import GRID, SECTIONS, suggest
from imgcls.core.errors import ConfigError, SettingError
from imgcls.core.settings import Settings
from imgcls.data.settings import DataSettings
from imgcls.features.base import Feature
from imgcls.features.catalogue import FEATURES
from imgcls.features.pixels import Pixels
from imgcls.models.base import Model
from imgcls.models.catalogue import MODELS
from imgcls.pipeline.recipe import Augment, Recipe
from imgcls.preprocessing import Preprocessing

Section = TypeVar("Section", bound=Settings)


class General(Settings):
    """The settings that stand at the top level."""

    augment: Augment = "none"
    """`flip` adds a mirror image of each training row, after the data is split."""
    seed: int = Field(0, ge=0, lt=2**63)
    """Seeds the folds and all that is learned; it never moves an image into or out of the test rows."""


class Crossval(Settings):
    """What `imgcls crossval` tries, and on which folds."""

    folds: int | Literal["holdout"] = 5
    """How many folds, or `holdout` to score on the validation rows alone."""
    split: Literal["stratified", "contiguous"] = "stratified"
    """Seeded folds with the classes in proportion, or consecutive rows as `numpy.array_split` cuts them."""
    scored_folds: int | None = Field(None, ge=1)
    """Score only the first so many folds, which is enough where each is large; by default, all."""
    metric: Literal["auto", "accuracy", "balanced_accuracy", "macro_f1"] = "auto"
    """What picks the winner. `auto` is balanced accuracy if one class has over twice the rows of another."""
    grid: dict[str, list[Any]] = Field({})
    """Values to try for `features`, or any dotted key under features, preprocessing or model."""

    @field_validator("folds")
    @classmethod
    def _at_least_two(cls, folds: int | str) -> int | str:
        if isinstance(folds, int) and folds < 2:
            raise ValueError("needs 2 or more, or `holdout`")
        return folds


@dataclass(frozen=True)
class Config:
    name: str
    document: Document
    data: DataSettings
    general: General
    features: tuple[Feature, ...]
    preprocessing: Preprocessing
    """Only the fields that were set count; `recipe` fills in the rest."""
    model: Model
    crossval: Crossval

    @classmethod
    def of(cls, document: Document, name: str) -> "Config":
        content = document.content
        for key in (key for key in content if key not in SECTIONS):
            raise _unknown_key(document, key, SECTIONS)
        general = {key: content[key] for key in General.model_fields if key in content}
        return cls(
            name=name,
            document=document,
            data=_section(DataSettings, content["data"], "data", document),
            general=_section(General, general, "", document),
            features=tuple(
                _typed_section(FEATURES, feature, f"features.{number}", document)
                for number, feature in enumerate(content["features"])
            ),
            preprocessing=_section(Preprocessing, content["preprocessing"], "preprocessing", document),
            model=_typed_section(MODELS, content["model"], "model", document),
            crossval=_section(Crossval, content["crossval"], "crossval", document),
        )

    def recipe(self, are_images: bool) -> Recipe:
        """The settings to fit with, on images or on ready-made vectors."""
        kinds = [feature.type for feature in self.features]
        if not are_images:
            if self.features != (Pixels(),):
                raise SettingError("features", "the data holds ready-made vectors, not images. Use [pixels].")
            if self.general.augment != "none":
                raise SettingError("augment", "ready-made vectors cannot be mirrored. Use none.")
            kinds = ["vectors"]
        chosen = {name: getattr(self.preprocessing, name) for name in self.preprocessing.model_fields_set}
        preprocessing = Preprocessing.model_validate(self.model.default_preprocessing(kinds) | chosen)
        return Recipe(self.general.augment, self.features, preprocessing, self.model, self.general.seed)

    @contextmanager
    def placing_errors(self, swept: bool = False) -> Iterator[None]:
        """Add file and line to a stage's complaint about a setting, looking in the grid first if `swept`."""
        try:
            yield
        except SettingError as failure:
            key = failure.key
            for number, feature in enumerate(self.features):
                key = re.sub(rf"^features\.{feature.type}\b", f"features.{number}", key)
            if swept and failure.key in self.crossval.grid:
                key = f"{GRID}.{failure.key}"
            raise ConfigError(f"{self.document.place(key)}: {failure}") from None


def _typed_section(kinds: Mapping[str, type[Section]], values: Any, key: str, document: Document) -> Section:
    kind = values.get("type")
    if kind is None:
        for name in values:
            if suggest(name, ["type"]).startswith("Did"):
                raise _unknown_key(document, f"{key}.{name}", ["type"])
        raise document.error(f"{key}.type", f"is missing. Choose from: {', '.join(kinds)}.")
    if not isinstance(kind, str) or kind not in kinds:
        raise document.error(f"{key}.type", f"there is no `{kind}`. {suggest(str(kind), kinds)}")
    return _section(kinds[kind], values, key, document)


def _section(settings: type[Section], values: Any, key: str, document: Document) -> Section:
    try:
        return settings.model_validate(values)
    except ValidationError as failure:
        errors = failure.errors()
    # A misspelt key is the likely cause of a missing one.
    first = min(errors, key=lambda error: error["type"] != "extra_forbidden")
    path = [key] if key else []
    owner: type[Settings] = settings
    for part in map(str, first["loc"]):
        if first["type"] == "extra_forbidden" and part not in owner.model_fields:
            raise _unknown_key(document, ".".join([*path, part]), owner.model_fields)
        if part not in owner.model_fields:
            break  # the rest names a member of a union
        path.append(part)
        nested = get_args(owner.model_fields[part].annotation)
        owner = next(
            (kind for kind in nested if isinstance(kind, type) and issubclass(kind, Settings)), owner
        )
    where = ".".join(path)
    if first["type"] == "missing":
        raise document.error(where, "is missing. Add it.")
    wanted = [_wanted(error["msg"]) for error in errors if error["loc"][:1] == first["loc"][:1]]
    written = "nothing" if first["input"] is None else f"`{str(first['input'])[:60]}`"
    problem = " or ".join(dict.fromkeys(wanted)).replace(" or needs ", " or ")
    if not first["loc"]:
        raise document.error(where, f"{problem.rstrip('.')}.")
    hint = " Write numbers with no commas: 5000, 0.5." if re.fullmatch(r"`\d+(,\d+)+`", written) else ""
    raise document.error(where, f"{problem}, but has {written}.{hint}")


def _wanted(message: str) -> str:
    """Pydantic's complaint, in words that suit someone who is editing YAML."""
    message = re.sub(r", (unable to|got a) .*|^Value error, ", "", message)
    message = re.sub(r"a valid dictionary.*", "`key: value` entries", message)
    message = message.replace("a valid integer", "a whole number").replace("a valid boolean", "true or false")
    message = re.sub(r"^Input should be (?=greater|less)", "must be ", message)
    return message.replace("Input should be", "needs").replace("a valid ", "a ").replace("'", "")


def _unknown_key(document: Document, key: str, known: Any) -> ConfigError:
    section, _, name = key.rpartition(".")
    homes: dict[str, type[Settings]] = {
        "data": DataSettings,
        "preprocessing": Preprocessing,
        "crossval": Crossval,
    }
    elsewhere = [f"under `{home}:`" for home, settings in homes.items() if name in settings.model_fields]
    if name in SECTIONS and section:
        advice = "It belongs at the top level: check its indentation."
    elif models := [kind for kind, model in MODELS.items() if name in model.model_fields]:
        advice = f"It is an option under `model:` for {', '.join(models)}."
    elif elsewhere:
        advice = f"It belongs {elsewhere[0]}, indented."
    else:
        advice = suggest(name, [choice for choice in known if choice != "type" or len(known) == 1])
    return document.error(key, f"unknown key. {advice}")

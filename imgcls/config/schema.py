"""A document checked and typed, with errors that give file, line and remedy."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, Literal

from pydantic import Field, field_validator

from imgcls.config.document import Document
from imgcls.config.normalise import GRID, SECTIONS
from imgcls.config.sections import Homes, read_section, unknown_key
from imgcls.config.suggestions import meant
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


_HOMES: Homes = {"data": DataSettings, "preprocessing": Preprocessing, "crossval": Crossval}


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
        """The error lists every mistake, with those that the document has noted."""
        content, document = document.content, replace(document)
        unknown = [key for key in content if key not in SECTIONS]
        document.note(*(unknown_key(document, key, SECTIONS, _HOMES) for key in unknown))
        misspelt = {meant(str(key), SECTIONS) for key in unknown}  # which explains why such a one is empty
        general = {key: content[key] for key in General.model_fields if key in content}
        sections: dict[str, Any] = {}
        for key, kinds, values in [
            ("", General, general),
            ("data", DataSettings, content["data"]),
            *((f"features.{number}", FEATURES, item) for number, item in enumerate(content["features"])),
            ("preprocessing", Preprocessing, content["preprocessing"]),
            ("model", MODELS, content["model"]),
            ("crossval", Crossval, content["crossval"]),
        ]:
            if values or key not in misspelt:
                with document.going_on():
                    sections[key] = read_section(kinds, values, key, document, _HOMES)
        document.raise_mistakes()
        features = tuple(section for key, section in sections.items() if key.startswith("features"))
        named = {key: sections[key] for key in ("data", "preprocessing", "model", "crossval")}
        return cls(name=name, document=document, general=sections[""], features=features, **named)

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

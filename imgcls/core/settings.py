"""The base of every component's typed, frozen settings."""

import re
from types import UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import BaseModel, ConfigDict, ValidationInfo, field_validator

_WORDS_FOR_NOTHING = ("none", "null", "false", "no", "off")
_SCIENTIFIC = re.compile(r"\d+\.?\d*[eE][+-]?\d+")


class Settings(BaseModel):
    """A docstring under each field is its entry in the config reference."""

    # Schemas are built on first use: a command pays only for the components that it runs.
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @field_validator("*", mode="before")
    @classmethod
    def _read_as_typed(cls, value: Any, info: ValidationInfo) -> Any:
        """Configs hand over text; read it in the light of what the field can hold."""
        options = _options(cls.model_fields[str(info.field_name)].annotation)
        choices = [
            choice for option in options if get_origin(option) is Literal for choice in get_args(option)
        ]
        word = canonical(str(value)) if value is None or isinstance(value, str | bool) else None
        if word in choices:
            return word
        if word in _WORDS_FOR_NOTHING and bool not in options and str not in options:
            if "none" in choices:
                return "none"
            if type(None) in options:
                return None
        if isinstance(value, bool) and bool not in options and (int in options or float in options):
            raise ValueError("needs a number, not true or false")
        if isinstance(value, str) and int in options and _SCIENTIFIC.fullmatch(value):
            return float(value)
        return value


def _options(annotation: Any) -> list[Any]:
    """The members of a union, without their constraints."""
    if get_origin(annotation) is Annotated:
        return _options(get_args(annotation)[0])
    if get_origin(annotation) in (Union, UnionType):
        return [option for member in get_args(annotation) for option in _options(member)]
    return [annotation]


def canonical(choice: str) -> str:
    """The spelling of a choice that the code uses: `L2` is `l2`, and `two-layer` is `two_layer`."""
    return choice.strip().lower().replace("-", "_")

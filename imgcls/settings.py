"""The base of every component's typed, frozen settings."""

from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel, ConfigDict, ValidationInfo, field_validator


class Settings(BaseModel):
    """A docstring under each field is its entry in the config reference."""

    # Schemas are built on first use: a command pays only for the components that it runs.
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @field_validator("*", mode="before")
    @classmethod
    def _read_as_typed(cls, value: Any, info: ValidationInfo) -> Any:
        annotation = cls.model_fields[str(info.field_name)].annotation
        options = (annotation, *get_args(annotation))
        if isinstance(value, bool) and bool not in options and {int, float} & set(options):
            raise ValueError("needs a number, not true or false")
        if isinstance(value, str):
            choices = [c for option in options if get_origin(option) is Literal for c in get_args(option)]
            if (name := canonical(value)) in choices:
                return name
        return value


def canonical(choice: str) -> str:
    """The spelling of a choice that the code uses: `L2` is `l2`, and `two-layer` is `two_layer`."""
    return choice.strip().lower().replace("-", "_")

"""The `data` section of a config."""

import re
from typing import Any, Literal

from pydantic import Field, field_validator

from imgcls.core.settings import Settings

NAMED_SETS = ("digits", "cifar10", "cifar100", "mnist", "fashion-mnist")
DEFAULT_IMAGE_SIZE = 32
MAX_IMAGE_SIZE = 2048


class Columns(Settings):
    """A manifest's headings, where they do not say what they hold."""

    path: str | None = None
    """The column of files."""
    label: str | None = None
    """The column of classes, or several one-hot columns with commas between them."""
    group: str | None = None
    """The column of names that keep rows together, such as a patient's."""
    split: str | None = None
    """The column that puts each row in a split."""

    @field_validator("*", mode="before")
    @classmethod
    def _numbered(cls, value: Any) -> Any:
        """Columns without headings go by number."""
        return str(value) if type(value) is int else value


class DataSettings(Settings):
    """Which rows to use."""

    source: str = Field(min_length=1)
    """`digits`, `cifar10`, `cifar100`, `mnist`, `fashion-mnist`, or a path: folder, manifest or `.npz`."""
    train: int | None = Field(None, ge=1)
    """Rows to train on; by default, all that validation leaves."""
    validation: int | None = Field(None, ge=0)
    """Rows held out to score `train`; by default, the data's own validation split if it has one."""
    test: int | None = Field(None, ge=0)
    """Rows to test on; by default, all."""
    image_size: int | None = Field(None, ge=1, le=MAX_IMAGE_SIZE)
    """Your own images are resized to this square; by default files to 32, while arrays keep their size."""
    split_seed: int = Field(0, ge=0)
    """Picks the test rows of data that has no test split, and the order of your own data."""
    skip_unreadable: bool = False
    """Leave out files that cannot be read, and record which, instead of stopping."""
    layout: Literal["auto", "folders", "manifests", "literal"] = "auto"
    """Where a folder's labels come from. `literal` takes top folders and usual headings as they stand."""
    columns: Columns | None = None
    """Which columns of a manifest to use: `{path: id, label: breed, group: patient_id, split: fold}`."""
    images: str | None = None
    """The folder of a manifest's files, where they are not found by themselves."""
    label_pattern: str | None = None
    """A regular expression whose first group finds the label in a file's name; with a `/`, in its path."""
    group_pattern: str | None = None
    """A regular expression whose first group finds the group in a file's name; with a `/`, in its path."""
    label_type: Literal["auto", "text", "number"] = "auto"
    """A manifest's labels as `text` are classes just as written; as a `number`, `1.0` is the class `1`."""
    encoding: str = "utf-8"
    """The encoding of a manifest, such as `cp1252`."""
    range: tuple[float, float] | None = None
    """Black and white in images of over 8 bits, as in `[0, 4095]`; by default, from the training images."""
    bands: tuple[int, ...] | None = None
    """Which bands are the picture, as in `[0, 1, 2]`, for images with more than three."""
    background: int | None = Field(None, ge=0, le=255)
    """The grey level behind transparent pictures; by default, whichever keeps their contrast."""
    grouping: Literal["lookalikes", "copies"] = "lookalikes"
    """What stays together in splits and folds. Use `copies` if the images are known to be independent."""

    @field_validator("label_pattern", "group_pattern")
    @classmethod
    def _has_a_group(cls, pattern: str | None) -> str | None:
        try:
            if pattern is not None and not re.compile(pattern).groups:
                raise ValueError(r"needs round brackets around the part to take, as in '^(\w+)\.'")
        except (re.error, OverflowError) as failure:
            raise ValueError(f"is not a regular expression: {failure}") from None
        return pattern

    @field_validator("encoding")
    @classmethod
    def _is_an_encoding(cls, encoding: str) -> str:
        try:
            "a".encode(encoding)
        except (LookupError, ValueError):
            raise ValueError("needs a text encoding, such as utf-8, cp1252, utf-16 or shift_jis") from None
        return encoding

    @field_validator("range")
    @classmethod
    def _rises(cls, ends: tuple[float, float] | None) -> tuple[float, float] | None:
        if ends and ends[0] >= ends[1]:
            raise ValueError("needs black below white, as in [0, 4095]")
        return ends

    @field_validator("bands")
    @classmethod
    def _makes_a_picture(cls, bands: tuple[int, ...] | None) -> tuple[int, ...] | None:
        if bands is not None and (not 1 <= len(bands) <= 4 or min(bands) < 0):
            raise ValueError("needs one to four bands, counted from 0, as in [0, 1, 2]")
        return bands

"""The `data` section of a config."""

from typing import Literal

from pydantic import Field

from imgcls.core.settings import Settings

NAMED_SETS = ("digits", "cifar10", "cifar100", "mnist", "fashion-mnist")
DEFAULT_IMAGE_SIZE = 32
MAX_IMAGE_SIZE = 2048


class Columns(Settings):
    """A manifest's headings, where they do not say what they hold."""

    path: str | None = None
    """The column of files."""
    label: str | None = None
    """The column of classes."""
    group: str | None = None
    """The column of names that keep rows together, such as a patient's."""
    split: str | None = None
    """The column that puts each row in a split."""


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
    columns: Columns | None = None
    """Which columns of a manifest to use: `{path: id, label: breed, group: patient_id, split: fold}`."""
    images: str | None = None
    """The folder of a manifest's files, where they are not found by themselves."""
    label_pattern: str | None = None
    """A regular expression whose first group finds the label in a file's name."""
    group_pattern: str | None = None
    """A regular expression whose first group finds the group in a file's name."""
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

"""The `data` section of a config."""

from pydantic import Field

from imgcls.settings import Settings

NAMED_SETS = ("digits", "cifar10", "cifar100", "mnist", "fashion-mnist")
DEFAULT_IMAGE_SIZE = 32
MAX_IMAGE_SIZE = 2048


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

"""Python values in a config: NumPy's numbers and arrays, and data that the caller holds in memory."""

import json
import os
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from imgcls.core.errors import ConfigError
from imgcls.data.dataset import SPLITS
from imgcls.support.cache import content_key, derived_file

_SOURCE_KEYS = ("data", "data.source")


class Split(NamedTuple):
    images: NDArray[Any]
    """N×H×W×C uint8 images, or N×D vectors. It may be a read-only view of the cache."""
    labels: NDArray[np.int64]
    """Positions in `Data.classes`."""


class Data(NamedTuple):
    """A data set as arrays."""

    train: Split
    validation: Split
    test: Split
    classes: list[str]
    groups: NDArray[np.int64]
    """For each training image, a number that it shares with its copies and look-alikes, as folds need it."""
    validation_groups: NDArray[np.int64]
    test_groups: NDArray[np.int64]

    def __repr__(self) -> str:
        counts = ", ".join(
            f"{len(split.labels):,} {name}" for name, split in zip(SPLITS, self[:3], strict=True)
        )
        return f"<imgcls data: {counts}; {len(self.classes):,} classes>"


def plain(value: Any, key: str = "") -> Any:
    """A deep copy that holds only what YAML could. Arrays given as data become the path of a file."""
    if key in _SOURCE_KEYS and _holds_arrays(value):
        return _source_for(value)
    if isinstance(value, Mapping):
        return {name: plain(item, f"{key}.{name}" if key else name) for name, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [plain(item, key) for item in value]
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _holds_arrays(value: Any) -> bool:
    if isinstance(value, Mapping):
        return "source" not in value and any(hasattr(item, "__array__") for item in value.values())
    return isinstance(value, tuple | list) or hasattr(value, "__array__")


def _named_arrays(value: Any) -> dict[str, Any]:
    """Under the names that an .npz file would give them."""
    if isinstance(value, Data):
        arrays = {"classes": np.array(value.classes)}
        for name, split, groups in zip(SPLITS, value[:3], value[-3:], strict=True):
            if len(groups):
                arrays |= {f"x_{name}": split.images, f"y_{name}": split.labels, f"groups_{name}": groups}
        return arrays
    if isinstance(value, Mapping):
        return dict(value)
    return dict(zip(("x", "y", "groups"), value, strict=False))


def _source_for(value: Any) -> str:
    """A file in the cache, so that `evaluate` and `report` can find a run's rows again."""
    if not isinstance(value, Data | Mapping):
        if not isinstance(value, tuple | list) or len(value) not in (2, 3):
            raise ConfigError("data: give arrays as (images, labels), or as (images, labels, groups).")
        if len(lengths := {len(column) for column in value}) > 1 or 0 in lengths:
            raise ConfigError(
                f"data: needs one label for each image, but has the lengths {list(map(len, value))}."
            )
        if isinstance(next(iter(value[0])), str | os.PathLike):
            return _manifest(*value)
    return _saved(_named_arrays(value))


def _manifest(paths: Any, *columns: Any) -> str:
    cells = zip(
        (str(Path(path).absolute()) for path in paths),
        *(np.asarray(c).tolist() for c in columns),
        strict=True,
    )
    text = "".join(
        json.dumps(dict(zip(("path", "label", "group"), row, strict=False))) + "\n" for row in cells
    )
    return str(
        derived_file(
            f"given-{content_key(text)[:16]}.jsonl", len(text), lambda file: file.write(text.encode())
        )
    )


def _saved(named: Mapping[str, Any]) -> str:
    try:
        arrays = {name: np.asarray(array) for name, array in named.items()}
        arrays = {name: np.array(a.tolist()) if a.dtype.hasobject else a for name, a in arrays.items()}
    except ValueError:
        raise ConfigError(
            "data: images in memory must all have one size. Resize them, or give their files."
        ) from None
    if unusable := [name for name, array in arrays.items() if array.dtype.hasobject]:
        raise ConfigError(f"data: {unusable[0]} must hold only numbers or only text, with no gaps.")
    parts = (
        part
        for name, a in arrays.items()
        for part in (f"{name} {a.dtype} {a.shape}", a.ravel().view(np.uint8))
    )
    size = sum(array.nbytes for array in arrays.values())
    return str(
        derived_file(
            f"given-{content_key(*parts)[:16]}.npz", size, partial(np.savez, **dict[str, Any](arrays))
        )
    )

"""The arrays that say something of each row: its label, group, split or name.

Where an array does not fit, the ValueError says why, and the caller adds the name of the source.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from imgcls.data.dataset import SPLITS, TRAIN
from imgcls.data.readers.npz_members import Array
from imgcls.data.readers.vocabulary import split_named


def texts(array: Array, rows: int) -> list[str]:
    return _as_texts(_column(array, array.read(), rows))


def labels(array: Array, rows: int, classes: Array | None = None) -> list[str]:
    """Each row's class, from numbers, text or one-hot rows. `classes` names numbered labels."""
    values = array.read()
    if values.ndim == 2 and values.shape[1] != 1 and values.dtype.kind in "buif":
        if not (((values == 1).sum(axis=1) == 1).all() and np.count_nonzero(values) == len(values)):
            raise ValueError(f"`{array.name}` does not give each row exactly one class")
        values = values.argmax(axis=1)
    values = _column(array, values, rows)
    if classes is not None and values.dtype.kind in "ui":
        values = _class_names(values, classes.read().ravel())
    names = _as_texts(values)
    if "" in names:
        raise ValueError(f"row {names.index('')} of `{array.name}` is empty. Fill it in, or delete the row")
    return names


def splits(array: Array, rows: int) -> list[int]:
    names = texts(array, rows)
    split_of = {name: split_named(name) if name else TRAIN for name in set(names)}
    if unknown := [name for name, split in split_of.items() if split is None]:
        raise ValueError(f"one split in `{array.name}` is {min(unknown)!r}. Use {', '.join(SPLITS)}")
    return [split_of[name] or TRAIN for name in names]


def _column(array: Array, values: NDArray[Any], rows: int) -> NDArray[Any]:
    if values.ndim == 2 and values.shape[1] == 1:
        values = values[:, 0]
    if values.shape != (rows,):
        raise ValueError(
            f"`{array.name}` has shape {array.shape}, but needs one value for each of {rows:,} rows"
        )
    if values.dtype.kind == "f":
        if not ((values == np.rint(values)) & (np.abs(values) < np.float64(2**53))).all():
            raise ValueError(f"`{array.name}` holds fractions or NaN. Use whole numbers or text")
        return values.astype(np.int64)
    return values


def _as_texts(values: NDArray[Any]) -> list[str]:
    if values.dtype.kind not in "buiUS":
        raise ValueError(
            f"labels, groups, splits, paths and class names must be whole numbers or text, not {values.dtype}"
        )
    return [value.decode() if isinstance(value, bytes) else str(value) for value in values.ravel().tolist()]


def _class_names(numbers: NDArray[Any], classes: NDArray[Any]) -> NDArray[Any]:
    if classes.dtype.kind in "ui" and np.isin(numbers, classes).all():
        return numbers  # `classes` only lists the labels that occur
    if ((numbers < 0) | (numbers >= len(classes))).any():
        raise ValueError(f"with {len(classes)} class names, labels must run from 0 to {len(classes) - 1}")
    return np.asarray(classes[numbers])

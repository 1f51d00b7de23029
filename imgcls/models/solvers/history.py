"""The curves that a fit leaves behind."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from imgcls.models.base import History


class Record(NamedTuple):
    """One row of a history. An accuracy that was not measured is NaN."""

    step: float
    epoch: float
    loss: float
    data_loss: float
    penalty: float
    train_accuracy: float
    validation_accuracy: float = math.nan
    stopping_accuracy: float = math.nan


def history_of(records: Sequence[Record]) -> History:
    """The columns, without the optional ones that were never measured."""
    return {
        name: [float(value) for value in column]
        for name, column in zip(Record._fields, zip(*records, strict=True), strict=True)
        if name not in Record._field_defaults or not all(map(math.isnan, column))
    }

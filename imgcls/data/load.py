"""From a source to the rows that a command works on."""

import numpy as np

from imgcls.data.dataset import Dataset
from imgcls.data.public import read_public
from imgcls.data.settings import DataSettings
from imgcls.data.splits import official_splits


def load_dataset(settings: DataSettings) -> Dataset:
    found = read_public(settings.source)
    groups = np.arange(len(found.labels), dtype=np.int64)
    rows = official_splits(found, settings)
    return Dataset(found.samples, found.labels, found.classes, groups, *rows, found.name_of)

"""Ready-made feature vectors that are equal but for rounding.

Nothing is known of what their distances mean, so there are no look-alikes among them.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from imgcls.data.grouping.descriptors import normalise
from imgcls.data.grouping.filters import Floats
from imgcls.data.grouping.search import Index
from imgcls.data.identity import components
from imgcls.support.threads import map_threads, spans

_TOLERANCE = 0.01
"""The most by which any column may differ, in its standard deviations."""
_FEWEST_COLUMNS = 8
"""In fewer columns that vary, independent rows come that close by chance."""
_WIDTH = 31
_CANDIDATES = 3
_SAMPLE = 1024
_BLOCK_VALUES = 2**19


def nearly_equal(store: NDArray[Any], rows: NDArray[np.intp]) -> NDArray[np.int64]:
    """For each of `rows`, which must be in random order, the first place in `rows` of its set."""
    every, sample = np.arange(len(rows)), store[rows[:_SAMPLE]].astype(np.float64)
    mean, deviation = sample.mean(axis=0), sample.std(axis=0)
    if np.count_nonzero(deviation) < _FEWEST_COLUMNS:
        return every
    directions = np.random.default_rng(0).standard_normal((len(mean), _WIDTH))
    directions /= np.where(deviation > 0, deviation, np.inf)[:, None]
    blocks = spans(len(rows), min(_SAMPLE, _BLOCK_VALUES // len(mean)))

    def shorten(span: slice) -> Floats:
        return normalise((store[rows[span]] - mean) @ directions).astype(np.float32)

    def links(span: slice) -> NDArray[np.intp]:
        found = index.search(short[span, None], every[span]).rows[:, :_CANDIDATES]
        pairs = np.stack([every[span].repeat(_CANDIDATES), found.ravel()])[:, found.ravel() >= 0]
        pairs = pairs[:, np.vecdot(*short[pairs]) > 0.99]
        gaps = np.abs(np.subtract(*store[rows[pairs]], dtype=np.float64))
        return pairs[:, (gaps <= _TOLERANCE * deviation).all(axis=1)]

    short = np.concatenate(map_threads(shorten, blocks))
    index = Index(short, every)
    return components(len(rows), np.hstack(map_threads(links, blocks)))

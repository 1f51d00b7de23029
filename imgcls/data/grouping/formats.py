"""One photograph saved in two formats, such as a phone's HEIC and the JPEG made from it.

The splits of format-1 runs were drawn from these hashes, so the results must stay as they are.
"""

import numpy as np
from numpy.typing import NDArray

from imgcls.data.identity import components
from imgcls.data.images.decoding import PHOTOGRAPH_PIXELS
from imgcls.support.cache import Arrays

_LEVELS = 1.5
_SHARE_OF_CONTRAST = 0.1


def merge_twins(pictures: Arrays) -> NDArray[np.uint64]:
    """The hashes of the originals, made equal for twins.

    Twins are photographs of one size in different formats. Lossy compression changes their pixels, but
    shrinking averages that away: they differ by about one level, and by far less than their own contrast.
    """
    originals, pixels, sizes, formats = (
        pictures[name] for name in ("originals", "pixels", "sizes", "formats")
    )
    rows = np.flatnonzero(sizes.prod(axis=1, dtype=np.int64) > PHOTOGRAPH_PIXELS)
    if not len(rows) or (formats[rows] == formats[rows[0]]).all():
        return originals
    colours = np.array([pixels[row].mean(axis=(0, 1)) for row in rows])
    order = np.argsort(colours[:, 0])
    rows, colours = rows[order], colours[order]
    ends = np.searchsorted(colours[:, 0], colours[:, 0] + _LEVELS, side="right")
    links = []
    for place, row in enumerate(rows):
        near = slice(place + 1, ends[place])
        possible = (formats[rows[near]] != formats[row]) & (sizes[rows[near]] == sizes[row]).all(axis=1)
        others = rows[near][possible & (np.abs(colours[near] - colours[place]) <= _LEVELS).all(axis=1)]
        if len(others):
            contrast = np.abs(pixels[row] - colours[place]).mean()
            gaps = np.array([np.abs(pixels[other] - pixels[row].astype(np.int16)).mean() for other in others])
            links += [(row, twin) for twin in others[gaps <= min(_LEVELS, _SHARE_OF_CONTRAST * contrast)]]
    first = components(len(originals), np.array(links, np.intp).reshape(-1, 2).T)
    lowest = originals.copy()
    np.minimum.at(lowest, first, originals)
    return lowest[first]

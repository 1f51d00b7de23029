"""A picture in 256 bytes, and back. Saved runs hold these, so `sign` must not change."""

import numpy as np
from numpy.typing import NDArray

from imgcls.data.grouping.filters import Floats, Greys, blur, in_blocks

_SIDE = 16
SIGNATURE_BYTES = _SIDE**2
_MOST_GAIN = 4


def sign(greys: Greys) -> NDArray[np.uint8]:
    """Each picture at 16×16 with its contrast raised; all zeros for a blank one."""

    def shrink(grey: Floats) -> NDArray[np.uint8]:
        small = blur(grey, 1.1, _SIDE).reshape(len(grey), -1)
        small -= small.min(axis=1, keepdims=True)
        small *= 255 / np.maximum(small.max(axis=1, keepdims=True), 255 / _MOST_GAIN)
        return np.rint(small).astype(np.uint8)

    return in_blocks(shrink, greys)


def restore(signatures: NDArray[np.uint8]) -> Greys:
    """Blurred enough that the grid of 16×16 leaves no trace, which a shifted copy would not share."""
    small = signatures.reshape(-1, _SIDE, _SIDE)
    return in_blocks(lambda grey: np.rint(blur(grey, 0.7)).astype(np.uint8), small)

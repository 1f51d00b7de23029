"""The image itself, as one row."""

import math
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray

from imgcls.core.samples import Samples
from imgcls.features.base import Feature, State


class Pixels(Feature):
    """The pixels in reading order, or ready-made feature vectors as they are."""

    type: Literal["pixels"] = "pixels"

    dtype: ClassVar[Any] = np.uint8

    def width(self, state: State, shape: tuple[int, ...]) -> int:
        return math.prod(shape)

    def extract(self, state: State, samples: Samples) -> NDArray[Any]:
        return samples.read().reshape(len(samples), -1)

"""The histogram of an image's hues."""

from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from imgcls.core.samples import Samples
from imgcls.features.base import Feature, State
from imgcls.features.in_threads import describe_in_threads


class HueHistogram(Feature):
    """The share of the pixels in each range of HSV hue. Grey has hue 0, like red."""

    type: Literal["hue_histogram"] = "hue_histogram"
    bins: int = Field(25, ge=1, le=360)
    """Equal ranges of hue, starting at red."""

    def width(self, state: State, shape: tuple[int, ...]) -> int:
        return self.bins

    def extract(self, state: State, samples: Samples) -> NDArray[Any]:
        out = np.zeros((len(samples), self.bins), np.float32)
        if samples.shape[2] == 1:
            out[:, 0] = 1
            return out
        from imgcls.kernels.features.hue import hue_histogram

        return describe_in_threads(
            lambda images, rows: hue_histogram(images.reshape(len(images), -1), rows), samples, out
        )

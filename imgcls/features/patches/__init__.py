"""Pooled responses to a dictionary of patches that is learned without labels."""

import math
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from pydantic import Field

from imgcls.core.errors import ImgclsError, SettingError
from imgcls.core.samples import Samples
from imgcls.features.base import Feature, State
from imgcls.features.in_threads import describe_in_threads
from imgcls.features.patches.dictionary import CONTRAST_FLOOR, learn_filters
from imgcls.support.resources import require_memory
from imgcls.support.threads import spans

_LONGEST_UNSHRUNK = 64
_PATCHES_PER_FILTER = 100
_PATCHES = (20_000, 400_000)  # the least and the most to learn from
_PATCHES_PER_IMAGE = 10
_BYTES_PER_READ = 2**24


class Patches(Feature):
    """How much each part of the image looks like each of many patches learned from the training rows."""

    type: Literal["patches"] = "patches"
    filters: int = Field(512, ge=1, le=65_536)
    """Patches in the dictionary; an image gets 2 × `filters` × `regions`² values."""
    size: int | None = Field(None, ge=2, le=16)
    """A patch's side in pixels; by default 5, or 3 in images under 16 pixels a side."""
    dictionary: Literal["kmeans", "random"] = "kmeans"
    """Whether the filters are k-means centroids of whitened patches, or such patches picked at random."""
    regions: int = Field(3, ge=1, le=16)
    """Responses are averaged in `regions` × `regions` overlapping Gaussian windows."""
    threshold: float = Field(0.5, ge=0, le=10)
    """The part of a response that is ignored, in units of the typical response."""
    mirror: bool = False
    """Average with the mirror image's values: in place of `augment: flip`, without doubling the rows."""
    shrink: int | None = Field(None, ge=1)
    """First average squares of this many pixels a side; by default, until the shorter side is at most 64."""

    learned: ClassVar[bool] = True
    dtype: ClassVar[Any] = np.float16

    def resolved(self, shape: tuple[int, ...]) -> Self:
        shrink, size, _, _ = self.geometry(shape)
        return self.model_copy(update={"shrink": shrink, "size": size})

    def fit(self, training: Samples, rng: np.random.Generator) -> State:
        """`filters` is filters × size × size × C int8, and `gains` holds the scale of each."""
        shrink, size, _, _ = self.geometry(training.shape)
        shape = (size, size, training.shape[2])
        count = int(np.clip(_PATCHES_PER_FILTER * self.filters, *_PATCHES))
        require_memory(
            12 * count * math.prod(shape), "Learning the patch dictionary", "Lower features.patches.size."
        )
        require_memory(  # before minutes of k-means, not after
            2 * len(training) * self.width({}, training.shape),
            f"The patch features of {len(training):,} images",
            "Lower features.patches.filters, features.patches.regions or data.train.",
        )
        patches = _draw_patches(training, shrink, size, count, rng)
        filters, gains = learn_filters(patches, self.filters, 8 if self.dictionary == "kmeans" else 0, rng)
        return {"filters": filters.reshape(-1, *shape), "gains": gains}

    def width(self, state: State, shape: tuple[int, ...]) -> int:
        self.geometry(shape)
        return 2 * self.filters * self.regions**2

    def extract(self, state: State, samples: Samples) -> NDArray[Any]:
        from imgcls.kernels.features.patches import pack, pooled_responses

        shrink, size, rows, columns = self.geometry(samples.shape)
        expected = (self.filters, size, size, samples.shape[2])
        if state["filters"].shape != expected or state["gains"].shape != expected[:1]:
            raise ImgclsError("The saved patch dictionary does not fit its settings or images. Train again.")
        dictionary = pack(state["filters"], state["gains"], self.threshold)
        windows = window_weights(rows, self.regions), window_weights(columns, self.regions)
        views = 1 + self.mirror

        def describe(images: NDArray[np.uint8], out: NDArray[Any]) -> None:
            pooled_responses(
                _shrunk(images, shrink),
                *dictionary,
                size,
                CONTRAST_FLOOR,
                *windows,
                views,
                out.view(np.uint16),
            )

        out = np.empty((len(samples), self.width(state, samples.shape)), self.dtype)
        return describe_in_threads(describe, samples, out, passes=1 + views * self.filters // 32)

    def geometry(self, shape: tuple[int, ...]) -> tuple[int, int, int, int]:
        """The shrink factor, the patch size, and the rows and columns of cells."""
        from imgcls.kernels.features.patches import CELL

        shrink = self.shrink or math.ceil(min(shape[:2]) / _LONGEST_UNSHRUNK)
        height, width = shape[0] // shrink, shape[1] // shrink
        side = min(height, width)
        size = self.size or (5 if side >= 16 else 3)
        if side < size + CELL - 1:
            shrunk = f", or {height}×{width} once shrunk" if shrink > 1 else ""
            raise SettingError(
                "features.patches.shrink" if self.shrink and shrunk else "features.patches.size",
                f"patches of {size}×{size} need images of at least {size + CELL - 1} pixels a side, and "
                f"these are {shape[0]}×{shape[1]}{shrunk}. Lower `size` or `shrink`, or use larger images.",
            )
        return shrink, size, (height - size + 1) // CELL, (width - size + 1) // CELL


def window_weights(cells: int, regions: int) -> NDArray[np.float32]:
    """Cells × regions Gaussian weights along one side; each column sums to 1."""
    places = (np.arange(cells) + 0.5) / cells * (regions + 0.5)
    distances = (places[:, None] - (np.arange(regions) + 0.75)) / 0.55
    weights = np.exp(-0.5 * distances**2)
    return np.asarray(weights / weights.sum(axis=0), np.float32)


def _shrunk(images: NDArray[np.uint8], factor: int) -> NDArray[np.uint8]:
    """The mean of each whole square of `factor` pixels a side."""
    if factor == 1:
        return images
    from PIL import Image

    count, height, width, channels = images.shape
    rows, columns = height // factor, width // factor
    strip = images[:, : rows * factor, : columns * factor].reshape(-1, columns * factor, channels)
    small = Image.fromarray(strip[:, :, 0] if channels == 1 else strip).reduce(factor)
    return np.asarray(small).reshape(count, rows, columns, channels)


def _draw_patches(
    training: Samples, shrink: int, size: int, count: int, rng: np.random.Generator
) -> NDArray[np.uint8]:
    """`count` patches, one a row, from random places in random images."""
    chosen = training.select(np.sort(rng.permutation(len(training))[: count // _PATCHES_PER_IMAGE]))
    each = math.ceil(count / len(chosen))
    drawn = []
    for span in spans(len(chosen), _BYTES_PER_READ // math.prod(training.shape)):
        images = _shrunk(chosen.select(span).read(), shrink)
        places = sliding_window_view(images, (1, size, size, images.shape[3]))
        which = np.arange(len(images)).repeat(each)
        tops, lefts = (rng.integers(limit, size=len(which)) for limit in places.shape[1:3])
        drawn.append(places[which, tops, lefts].reshape(len(which), -1))
    return rng.permutation(np.concatenate(drawn))[:count]

"""What every way of running a pretrained network provides, and how a picture is fitted to its input."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Literal

import numpy as np
from numpy.typing import NDArray

from imgcls.core.errors import ImgclsError, SettingError

if TYPE_CHECKING:
    from PIL.Image import Image

KEY = "features.embedding.model"
CENTRE_MARGIN = 256 / 224
"""A centre crop is cut from a picture whose shorter side is this much longer, as is usual on ImageNet."""
WIDEST_ASPECT = 32
IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)

Crop = Literal["none", "centre"]
Opener = Callable[[int | None], "Image"]
"""Opens a picture in RGB. Given a length, it may shrink a large JPEG, but no side to less than that."""

_DECODING_MARGIN = 3  # the JPEG decoder's shrinking is rough, so the filter does the last part


class Backbone(ABC):
    @abstractmethod
    def embed(self, pictures: Sequence[Opener]) -> list[NDArray[np.float32]]:
        """The vector of each picture, whatever the others are. Safe from several threads."""


def framed(open_picture: Opener, height: int, width: int, crop: Crop) -> "Image":
    """The whole picture squeezed to the size, or else its centre."""
    from PIL.Image import Resampling

    if crop == "none":
        picture = open_picture(_DECODING_MARGIN * max(height, width))
        # Across, then down: each version of Pillow picks its own order, and the order changes the rounding.
        narrowed = picture.resize((width, picture.height), Resampling.BICUBIC)
        return narrowed.resize((width, height), Resampling.BICUBIC)
    picture = middle_of_strip(open_picture(None))
    shorter = round(max(height, width) * CENTRE_MARGIN)
    across, down = (shorter * side // min(picture.size) for side in picture.size)
    left, top = (across - width) // 2, (down - height) // 2
    return picture.resize((across, down), Resampling.BICUBIC).crop((left, top, left + width, top + height))


def middle_of_strip(picture: "Image") -> "Image":
    """A centre crop enlarges the shorter side first, which would turn a thin strip into gigabytes."""
    left, top = (max(0, side - WIDEST_ASPECT * min(picture.size)) // 2 for side in picture.size)
    return picture.crop((left, top, picture.width - left, picture.height - top)) if left or top else picture


@contextmanager
def blaming(model: str, remedy: str) -> Iterator[None]:
    """Libraries raise many kinds of exception for a model that they cannot build or run."""
    try:
        yield
    except (ImgclsError, MemoryError):
        raise
    except Exception as failure:
        raise SettingError(KEY, f"{model} cannot be used: {summary_of(failure)}. {remedy}") from None


def summary_of(failure: Exception) -> str:
    """A library's message as far as its first paragraph goes, on one line."""
    from textwrap import shorten

    return shorten(str(failure).strip().partition("\n\n")[0], 400, placeholder=" …").rstrip(".")

"""One picture of a gallery, and a card of several."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from imgcls.core.errors import ImgclsError
from imgcls.core.samples import Samples
from imgcls.data.images.pictures import picture_of

_LONGEST_SMALL_SIDE = 64


@dataclass(frozen=True)
class Tile:
    pixels: NDArray[np.uint8] | None
    """H×W×C, or None for an image that is gone."""
    caption: str = ""
    source: str = ""
    """Where the image comes from; the page shows it on hover, and when the picture is enlarged."""
    original: Samples | None = None
    """One sample, whose file is shown instead of `pixels` if it can still be read."""

    @classmethod
    def of(
        cls, samples: Samples, position: int, caption: str = "", source: str = "", mirrored: bool = False
    ) -> "Tile":
        """A sample as the best picture that there is of it."""
        one = samples.select(np.array([position]))
        one = one.mirror() if mirrored else one
        return cls(one.read()[0], caption, source, None if one.files is None else one)

    def picture(self, longest_side: int) -> Image.Image:
        if self.pixels is None:
            return Image.new("L", (1, 1), 235)
        image = Image.fromarray(self.pixels[:, :, 0] if self.pixels.shape[2] == 1 else self.pixels)
        if self.original is not None:
            with suppress(ImgclsError):
                image = picture_of(self.original, 0, longest_side)
        return within(image, longest_side)


@dataclass(frozen=True)
class Card:
    tiles: Sequence[Tile]
    heading: str = ""
    answer: str = ""
    """A wrong answer, under the heading."""
    details: Sequence[str] = ()
    """Lines under the pictures, such as a path. The page shows them whole."""


def is_small(picture: Image.Image) -> bool:
    """Whether it is kept without loss, and shown as square pixels."""
    return max(picture.size) <= _LONGEST_SMALL_SIDE


def resized(picture: Image.Image, longest_side: int, how: Image.Resampling) -> Image.Image:
    width, height = (max(1, round(length * longest_side / max(picture.size))) for length in picture.size)
    return picture.resize((width, height), how, reducing_gap=2)


def within(picture: Image.Image, side: int) -> Image.Image:
    return picture if max(picture.size) <= side else resized(picture, side, Image.Resampling.LANCZOS)

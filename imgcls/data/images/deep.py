"""A file's values at their full depth, with all their bands."""

import sys
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageFile

from imgcls.core.decoding import Decoding
from imgcls.data.images.formats import open_with_pillow

_OTHER_BYTE = {"B": "L", "L": "B", "N": "B" if sys.byteorder == "little" else "L"}


class Bands(NamedTuple):
    values: NDArray[Any]
    """H×W×C."""
    colours: int | None = None
    """How many of the first bands the file calls the picture."""
    alpha: NDArray[Any] | None = None
    """H×W, where the file says that a band is transparency."""
    premultiplied: bool = False
    orientation: int = 1
    profile: bytes | None = None


class Page(NamedTuple):
    content: Image.Image | Bands
    """A PIL image, not yet loaded, wherever Pillow gives every bit and band."""
    of: int = 1
    """How many pages the file has."""


def bands_of(picture: Image.Image) -> Bands:
    """The values that Pillow holds."""
    profile, hidden = picture.info.get("icc_profile"), picture.info.get("transparency")
    if picture.mode.startswith(("I", "F")):
        values = np.asarray(picture)
        return Bands(values[..., None], 1, None if hidden is None else values != hidden)
    mode = Image.getmodebase(picture.mode).replace("P", "RGB")
    values = np.atleast_3d(np.asarray(picture.convert(mode + "A" * picture.has_transparency_data)))
    alpha = values[..., -1] if picture.has_transparency_data else None
    return Bands(values, len(mode), alpha, profile=None if picture.mode == "CMYK" else profile)


def sixteen_bit_colour(file: ImageFile.ImageFile, data: bytes, kind: str) -> NDArray[np.uint16] | None:
    """Pillow keeps the high byte of each value. Told the other byte order, it keeps the low one."""
    arguments = [tile[3] if isinstance(tile[3], tuple) else (tile[3],) for tile in file.tile]
    if not arguments or str(arguments[0][0])[:-1] not in ("RGB;16", "RGBA;16", "RGBX;16"):
        return None
    again = open_with_pillow(data, kind)
    for place, (raw_mode, *others) in enumerate(arguments):
        swapped = raw_mode[:-1] + _OTHER_BYTE[raw_mode[-1]]
        again.tile[place] = again.tile[place]._replace(args=(swapped, *others) if others else swapped)
    return np.asarray(np.asarray(file, np.uint16) << 8 | np.asarray(again), np.uint16)


def png_content(file: ImageFile.ImageFile, data: bytes, decoding: Decoding) -> Image.Image | Bands:
    if decoding.range is None or (values := sixteen_bit_colour(file, data, "PNG")) is None:
        return file
    hidden, profile = file.info.get("transparency"), file.info.get("icc_profile")
    alpha = values[..., 3] if file.mode == "RGBA" else hidden and (values != hidden).any(axis=2)
    return Bands(values, 3, alpha, orientation=orientation_of(file), profile=profile)


def orientation_of(picture: Image.Image) -> int:
    with suppress(Exception):  # viewers show a picture whose EXIF block is broken
        return int(picture.getexif().get(ExifTags.Base.Orientation, 1))
    return 1

"""Images, decoded to the picture that a viewer shows."""

import hashlib
import math
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from imgcls.core.decoding import Decoding
from imgcls.data.identity import short_hash
from imgcls.data.images.colour import in_srgb, on_background
from imgcls.data.images.deep import Bands, Page, bands_of, orientation_of, png_content
from imgcls.data.images.formats import (
    UnreadableImageError,
    explained,
    known_format,
    open_with_pillow,
    room_for,
)
from imgcls.data.images.levels import eight_bit, pick_bands, which_bands, with_blue
from imgcls.data.images.traits import ORDINARY, Traits, depth_traits, hidden_by

Encoded = bytes | Image.Image | NDArray[Any]
"""A file's content, a picture that the caller opened or made, or one H×W×C array."""
Result = TypeVar("Result")

PHOTOGRAPH_PIXELS = 1_000_000
"""A JPEG with more pixels than this is decoded at a reduced scale, where that is enough."""

_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_SIDEWAYS = frozenset(_TURNS[orientation] for orientation in (5, 6, 7, 8))
_FILTER = Image.Resampling.BICUBIC
REDUCING_GAP = 3
"""Quick shrinking stops at this multiple of the final size, and the bicubic filter does the rest."""
_PNG_DEPTH_BYTE = 24
_DEFAULT = Decoding()


class Decoded(NamedTuple):
    pixels: bytes
    """H×W×C, in the shape that was asked for."""
    id: bytes
    """A hash of those."""
    original: bytes
    """A hash of the picture that depends on neither that shape nor the file's metadata."""
    size: tuple[int, int]
    """The upright width and height before resizing."""
    format: str
    traits: Traits


class _Shown(NamedTuple):
    picture: Image.Image
    """8-bit and opaque, in mode L or RGB."""
    turn: Image.Transpose | None
    profile: bytes | None
    """The colour profile that is left to apply. It costs less after shrinking."""
    traits: Traits

    def upright(self) -> Image.Image:
        return self.picture if self.turn is None else self.picture.transpose(self.turn)


def decode(image: Encoded, shape: tuple[int, ...], decoding: Decoding = _DEFAULT) -> Decoded:
    """The whole picture, resized to H×W×C. Raises UnreadableImageError."""

    def resized(page: Page, kind: str) -> Decoded:
        file = page.content
        if kind == "JPEG" and isinstance(file, Image.Image) and math.prod(file.size) > PHOTOGRAPH_PIXELS:
            return _decode_photograph(file, cast(bytes, image), shape, decoding)
        shown = _shown(page, decoding)
        picture = shown.upright()
        fitted = fit(picture, shape, shown.profile)
        pixels = fitted.tobytes()
        pixel_id = short_hash(pixels)
        original = pixel_id if fitted is picture and shape[2] == 3 else _digest(picture)
        return Decoded(pixels, pixel_id, original, picture.size, kind, shown.traits)

    return _read(image, decoding, resized)


def open_picture(image: Encoded, decoding: Decoding = _DEFAULT, least_side: int | None = None) -> Image.Image:
    """The picture in RGB: upright, 8-bit, in sRGB, and opaque. Raises UnreadableImageError."""

    def whole(page: Page, kind: str) -> Image.Image:
        if least_side and kind == "JPEG" and isinstance(page.content, Image.Image):
            page.content.draft(None, (least_side, least_side))
        shown = _shown(page, decoding)
        return in_srgb(shown.upright(), shown.profile).convert("RGB")

    return _read(image, decoding, whole)


def traits_of(image: NDArray[Any], decoding: Decoding) -> Traits:
    """Of one H×W×C array. The ValueError says why it cannot be a picture."""
    try:
        return _shown(Page(_array_bands(image, decoding)), decoding).traits
    except UnreadableImageError as failure:
        raise ValueError(str(failure)) from None


def fit(picture: Image.Image, shape: tuple[int, ...], profile: bytes | None = None) -> Image.Image:
    """The whole of an L or RGB picture at H×W×C, antialiased."""
    height, width, channels = shape
    if picture.size != (width, height):
        picture = picture.resize((width, height), _FILTER, reducing_gap=REDUCING_GAP)
    picture, mode = in_srgb(picture, profile), "RGB" if channels == 3 else "L"
    return picture if picture.mode == mode else picture.convert(mode)


def _read(image: Encoded, decoding: Decoding, use: Callable[[Page, str], Result]) -> Result:
    """Open the image, and `use` it while its failures are explained and its memory is accounted for."""
    kind = known_format(image) if isinstance(image, bytes) else "image"
    try:
        if isinstance(image, np.ndarray):
            return use(Page(_array_bands(image, decoding)), kind)
        if not isinstance(image, bytes):
            return use(Page(image), kind)
        if kind == "TIFF":
            from imgcls.data.images.tiff import first_page

            with first_page(image, decoding) as page:
                return use(page, kind)
        file = open_with_pillow(image, kind)
        with room_for(math.prod(file.size)):
            deep = kind == "PNG" and image[_PNG_DEPTH_BYTE] == 16
            return use(Page(png_content(file, image, decoding) if deep else file), kind)
    except Exception as failure:  # damaged files raise all kinds
        raise explained(failure, kind) from None


def _array_bands(values: NDArray[Any], decoding: Decoding) -> Bands:
    """An array has no type of file to say what white is, so with no range its own values do."""
    values = eight_bit(values[None], None)[0] if decoding.range is None else values
    if values.shape[2] == 4 and decoding.bands is None:
        return Bands(values, 3, eight_bit(values[None], decoding.range)[0, ..., 3])
    return Bands(values)


def _decode_photograph(file: Image.Image, data: bytes, shape: tuple[int, ...], decoding: Decoding) -> Decoded:
    """Have the JPEG decoder shrink the picture by up to 8, which spares most of its work."""
    size, (height, width, _) = file.size, shape
    if _TURNS.get(orientation_of(file)) in _SIDEWAYS:
        size, height, width = size[::-1], width, height
    drafted = file.draft(None, (width * REDUCING_GAP, height * REDUCING_GAP))
    box = drafted[1] if drafted else None  # the last row and column are partly padding
    shown = _shown(Page(file), decoding)
    small = shown._replace(picture=shown.picture.resize((width, height), _FILTER, box, REDUCING_GAP))
    pixels = fit(small.upright(), shape, shown.profile).tobytes()
    return Decoded(pixels, short_hash(pixels), _scan_digest(data), size, "JPEG", ORDINARY)


def _shown(page: Page, decoding: Decoding) -> _Shown:
    picture, traits = page.content, ORDINARY
    if isinstance(picture, Bands):
        orientation = picture.orientation
    else:
        picture.load()  # first, because Pillow turns a TIFF by itself as it loads
        if not (picture.info or decoding.bands) and picture.mode in ("RGB", "L") and picture.format != "TIFF":
            return _Shown(picture, None, None, ORDINARY)  # no metadata, and so nothing to apply
        orientation = orientation_of(picture)
        if decoding.bands or picture.mode[0] in "IF":
            picture = bands_of(picture)
    if isinstance(picture, Bands):
        profile = None if decoding.bands else picture.profile
        picture, traits = _from_bands(picture, decoding)
    else:
        profile = picture.info.get("icc_profile")
    if picture.mode == "CMYK":
        picture, profile = in_srgb(picture, profile), None
    if picture.has_transparency_data:
        layer = picture.convert("RGBA")
        if (alpha := np.asarray(layer.getchannel("A"))).min() < 255:
            traits = traits._replace(hidden_by=hidden_by(np.asarray(layer.convert("L")), alpha))
        picture = on_background(layer, decoding.background)
    elif picture.mode not in ("L", "RGB"):
        picture = picture.convert("RGB")
    if page.of > 1:
        traits = traits._replace(pages=page.of)
    return _Shown(picture, _TURNS.get(orientation), profile, traits)


def _from_bands(bands: Bands, decoding: Decoding) -> tuple[Image.Image, Traits]:
    """An 8-bit picture in mode L, RGB or RGBA."""
    values, alpha, count, unused = bands.values, bands.alpha, bands.values.shape[2], 0
    if decoding.bands and (bands.colours != 1 or alpha is None):
        try:
            values = pick_bands(values, decoding.bands)
        except ValueError as failure:
            raise UnreadableImageError(str(failure)) from None
        values, alpha = values[..., :3], values[..., 3] if values.shape[2] == 4 else None
    elif bands.colours:
        values, unused = values[..., : bands.colours], count - bands.colours - (alpha is not None)
    elif count == 4 and (_opacity(values[..., 3]) == 255).all():
        values = values[..., :3]
    elif count not in (1, 3):
        raise UnreadableImageError(which_bands(count))
    used = decoding.range or _range_of_type(values)
    levels = eight_bit(values[None], used)[0]
    traits = depth_traits(values, used)._replace(unused_bands=max(unused, 0))
    picture = Image.fromarray(levels[..., 0] if levels.shape[2] == 1 else with_blue(levels))
    if alpha is not None:
        planes = [*picture.convert("RGB").split(), Image.fromarray(_opacity(alpha))]
        picture = Image.merge("RGBa" if bands.premultiplied else "RGBA", planes).convert("RGBA")
    return picture, traits


def _opacity(alpha: NDArray[Any]) -> NDArray[np.uint8]:
    return np.asarray(eight_bit(alpha[None], (0, 1) if alpha.dtype.kind == "f" else (0, 65535))[0])


def _range_of_type(values: NDArray[Any]) -> tuple[int, int]:
    """Where a run has no range, whole numbers run from 0 to 65,535, and fractions from 0 to 1."""
    white = 1 if values.dtype.kind == "f" else 65535
    if values.dtype != np.uint8 and ((values < 0).any() or (values > white).any()):
        raise UnreadableImageError(
            f"its values leave the range 0 to {white:,}, and the run has no other; save it with 8 bits"
        )
    return 0, white


def _digest(picture: Image.Image) -> bytes:
    """A hash of the RGB pixels, a strip at a time."""
    digest, step = hashlib.sha256(), max(1, PHOTOGRAPH_PIXELS // picture.width)
    for top in range(0, picture.height, step):
        whole = picture.height <= step
        strip = picture if whole else picture.crop((0, top, picture.width, min(top + step, picture.height)))
        digest.update((strip if strip.mode == "RGB" else strip.convert("RGB")).tobytes())
    return digest.digest()[:8]


def _scan_digest(jpeg: bytes) -> bytes:
    """A hash of a JPEG's compressed pixels, without the segments before them and any trailer after."""
    start = 2
    while jpeg[start : start + 1] == b"\xff" and jpeg[start + 1 : start + 2] != b"\xda":
        padding = jpeg[start + 1 : start + 2] == b"\xff"
        start += 1 if padding else 2 + int.from_bytes(jpeg[start + 2 : start + 4])
    if not jpeg.startswith(b"\xff\xda", start):
        return short_hash(jpeg)
    return short_hash(memoryview(jpeg)[start : jpeg.find(b"\xff\xd9", start)])

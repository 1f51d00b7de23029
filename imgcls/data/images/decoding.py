"""Image files, decoded to the picture that a viewer shows."""

import hashlib
import io
import re
import struct
import threading
import warnings
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, UnidentifiedImageError

from imgcls.core.errors import ImgclsError

MAX_PIXELS = 300_000_000
PHOTOGRAPH_PIXELS = 1_000_000
"""A JPEG with more pixels than this is decoded at a reduced scale, where that is enough."""
BACKGROUND = "white"
SIGNATURE_BYTES = 32

_SIGNATURES = re.compile(
    rb"(?P<PNG>\x89PNG\r\n\x1a\n)|(?P<JPEG>\xff\xd8\xff)|(?P<GIF>GIF8[79]a)|(?P<WEBP>RIFF....WEBP)"
    rb"|(?P<BMP>BM.{12}.\0\0\0)|(?P<TIFF>II[*+]\0|MM\0[*+])|(?P<AVIF>....ftyp(?:.{4})*?avi[fs])"
    rb"|(?P<HEIF>....ftyp(?:hei[cxms]|hev[cxms]|m[is]f1))|(?P<PPM>P[1-6]\s+[#\d])"
    rb"|(?P<JPEG2000>\0\0\0\x0cjP  |\xff\x4f\xff\x51)",
    re.DOTALL,
)
_PLAIN_PNG_MODES = {b"\x08\x02\0\0\0": "RGB", b"\x08\0\0\0\0": "L"}
_ORIENTATION_TAG = 0x0112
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
_REDUCING_GAP = 3
"""Quick shrinking stops at this multiple of the final size, and the bicubic filter does the rest."""
_HUGE_PIXELS = 50_000_000
_one_huge_picture = threading.Lock()

# Pillow's own limit stops a 200-megapixel phone photograph, and it warns of flaws that viewers pass over.
if Image.MAX_IMAGE_PIXELS is not None:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)
warnings.filterwarnings("ignore", module=r"PIL\.")


class UnreadableImageError(ImgclsError):
    """Says why, and leaves it to the caller to name the file."""


class Decoded(NamedTuple):
    pixels: bytes
    """H×W×C, in the shape that was asked for."""
    original: bytes
    """A SHA-256 of the picture that depends on neither that shape nor the file's metadata."""
    size: tuple[int, int]
    """The upright width and height before resizing."""
    format: str


def format_of(start: bytes) -> str | None:
    """The format that a file's first `SIGNATURE_BYTES` announce, if it is one that we read."""
    match = _SIGNATURES.match(start, 0, SIGNATURE_BYTES)
    return match and match.lastgroup


def open_picture(path: str | Path, least_side: int | None = None) -> Image.Image:
    """The file's picture in RGB at full size: upright, 8-bit, in sRGB, and opaque."""
    try:
        data = Path(path).read_bytes()
        with _opened(data) as file:
            if least_side and file.format in ("JPEG", "MPO"):
                file.draft(None, (least_side, least_side))
            return _in_srgb(as_shown(file), _profile_of(file)).convert("RGB")
    except (UnreadableImageError, OSError) as failure:
        reason = failure.strerror if isinstance(failure, OSError) else failure
        raise ImgclsError(f"Cannot read {path}: {reason}.") from None


def decode(data: bytes, shape: tuple[int, ...]) -> Decoded:
    """A file's whole picture, resized to H×W×C. Raises UnreadableImageError."""
    if (plain := _plain_png(data)) is not None:
        pixels = fit(plain, shape).tobytes()
        unchanged = shape == (plain.height, plain.width, 3)
        return Decoded(
            pixels, hashlib.sha256(pixels).digest() if unchanged else _digest(plain), plain.size, "PNG"
        )
    with _opened(data) as file:
        kind = str(format_of(data))
        if kind == "JPEG" and file.width * file.height > PHOTOGRAPH_PIXELS:
            return _decode_photograph(file, data, shape)
        shown = as_shown(file)
        return Decoded(fit(shown, shape, _profile_of(file)).tobytes(), _digest(shown), shown.size, kind)


def _decode_photograph(file: Image.Image, data: bytes, shape: tuple[int, ...]) -> Decoded:
    """Have the JPEG decoder shrink the picture by up to 8, which spares most of its work."""
    size, turn = file.size, _turn_of(file)
    height, width, _ = shape
    if turn in _SIDEWAYS:
        size, height, width = size[::-1], width, height
    drafted = file.draft(None, (width * _REDUCING_GAP, height * _REDUCING_GAP))
    box = drafted[1] if drafted else None  # the last row and column are partly padding
    small = _opaque(file).resize((width, height), _FILTER, box, _REDUCING_GAP)
    upright = small if turn is None else small.transpose(turn)
    return Decoded(fit(upright, shape, _profile_of(file)).tobytes(), _scan_digest(data), size, "JPEG")


def pixels_of(picture: Image.Image, shape: tuple[int, ...]) -> bytes:
    """What `decode` gives, for a picture that the caller has opened or made."""
    return fit(as_shown(picture), shape, _profile_of(picture)).tobytes()


def as_shown(picture: Image.Image) -> Image.Image:
    """Upright, 8-bit and opaque, in mode L or RGB."""
    picture.load()  # first, because Pillow turns a TIFF by itself as it loads
    shown, turn = _opaque(picture), _turn_of(picture)
    return shown if turn is None else shown.transpose(turn)


def _turn_of(picture: Image.Image) -> Image.Transpose | None:
    with suppress(Exception):  # viewers show a picture whose EXIF block is broken
        return _TURNS.get(picture.getexif().get(_ORIENTATION_TAG, 1))
    return None


def _opaque(picture: Image.Image) -> Image.Image:
    shown = _eight_bit(picture) if picture.mode.startswith(("I", "F")) else picture
    if shown.mode == "CMYK":
        shown = _in_srgb(shown, picture.info.get("icc_profile"))
    if shown.has_transparency_data:
        layer = shown.convert("RGBA")
        shown = Image.new("RGB", layer.size, BACKGROUND)
        shown.paste(layer, mask=layer)
    elif shown.mode not in ("L", "RGB"):
        shown = shown.convert("RGB")
    return shown


def fit(picture: Image.Image, shape: tuple[int, ...], profile: bytes | None = None) -> Image.Image:
    """The whole of an L or RGB picture at H×W×C, antialiased."""
    height, width, channels = shape
    if picture.size != (width, height):
        picture = picture.resize((width, height), _FILTER, reducing_gap=_REDUCING_GAP)
    picture, mode = _in_srgb(picture, profile), "RGB" if channels == 3 else "L"
    return picture if picture.mode == mode else picture.convert(mode)


@contextmanager
def _opened(data: bytes) -> Iterator[Image.Image]:
    if (kind := format_of(data)) is None:
        raise UnreadableImageError(
            "not an image in a format that imgcls reads" if data else "the file is empty"
        )
    if kind == "HEIF":
        _register_heif()
    try:
        with Image.open(io.BytesIO(data), formats=[kind]) as file:
            if (pixels := file.width * file.height) > MAX_PIXELS:
                raise Image.DecompressionBombError
            with _one_huge_picture if pixels > _HUGE_PIXELS else nullcontext():
                yield file
    except UnreadableImageError:
        raise
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        raise UnreadableImageError(f"over the limit of {MAX_PIXELS // 10**6} megapixels; shrink it") from None
    except MemoryError:
        raise UnreadableImageError("too large for this machine's memory; shrink it") from None
    except Exception as failure:  # damaged files raise all kinds
        detail = "bad header" if isinstance(failure, UnidentifiedImageError) else str(failure).strip()
        raise UnreadableImageError(f"damaged {kind} file ({detail})") from None


@cache
def _register_heif() -> None:
    from pillow_heif import register_heif_opener

    register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)


def _plain_png(data: bytes) -> Image.Image | None:
    """A small 8-bit PNG with nothing but pixels, handed straight to Pillow's decoder.

    For a thumbnail, `Image.open` takes as long as the decoding. Any other file gives None.
    """
    mode = _PLAIN_PNG_MODES.get(data[24:29])
    if mode is None or not data.startswith(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR") or data[37:41] != b"IDAT":
        return None
    width, height, checksum, length = struct.unpack_from(">II5xII", data, 16)
    end = 41 + length
    if data[end + 8 : end + 12] != b"IEND" or checksum != zlib.crc32(data[12:29]):
        return None
    try:
        if 0 < width * height <= PHOTOGRAPH_PIXELS:
            return Image.frombytes(mode, (width, height), data[41:end], "zip", mode)
    except (ValueError, OSError):
        pass
    return None


def _eight_bit(picture: Image.Image) -> Image.Image:
    """Deep grey, scaled: whole numbers run from 0 to 65,535, and fractions from 0 to 1."""
    values, white = np.asarray(picture), 1 if picture.mode == "F" else 65535
    if not 0 <= values.min() <= values.max() <= white:
        raise UnreadableImageError(f"its values leave the range 0 to {white:,}; save it with 8 or 16 bits")
    shown = Image.fromarray(np.rint(values * np.float32(255 / white)).astype(np.uint8))
    if (hidden := picture.info.get("transparency")) is not None:
        shown.putalpha(Image.fromarray(values != hidden))
    return shown


def _profile_of(file: Image.Image) -> bytes | None:
    """The colour profile that is left to apply once `as_shown` has made the picture RGB."""
    return None if file.mode == "CMYK" else file.info.get("icc_profile")


def _in_srgb(picture: Image.Image, profile: bytes | None) -> Image.Image:
    transform = (
        _to_srgb(profile, picture.mode) if isinstance(profile, bytes) and picture.mode != "L" else None
    )
    return transform.apply(picture) if transform else picture


@lru_cache(maxsize=32)
def _to_srgb(profile: bytes, mode: str) -> Any:
    """None where the colours are sRGB already, or the profile is unusable."""
    from PIL import ImageCms

    with suppress(ImageCms.PyCMSError, OSError):
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        if "sRGB" not in ImageCms.getProfileDescription(source):
            shared = ImageCms.Flags.NOCACHE  # threads share the transform
            return ImageCms.buildTransform(source, ImageCms.createProfile("sRGB"), mode, "RGB", flags=shared)
    return None


def _digest(picture: Image.Image) -> bytes:
    """SHA-256 of the RGB pixels, a strip at a time."""
    digest, step = hashlib.sha256(), max(1, PHOTOGRAPH_PIXELS // picture.width)
    for top in range(0, picture.height, step):
        whole = picture.height <= step
        strip = picture if whole else picture.crop((0, top, picture.width, min(top + step, picture.height)))
        digest.update((strip if strip.mode == "RGB" else strip.convert("RGB")).tobytes())
    return digest.digest()


def _scan_digest(jpeg: bytes) -> bytes:
    """SHA-256 of a JPEG's compressed pixels, without the segments before them and any trailer after."""
    start = 2
    while jpeg[start : start + 1] == b"\xff" and jpeg[start + 1 : start + 2] != b"\xda":
        padding = jpeg[start + 1 : start + 2] == b"\xff"
        start += 1 if padding else 2 + int.from_bytes(jpeg[start + 2 : start + 4])
    if not jpeg.startswith(b"\xff\xda", start):
        return hashlib.sha256(jpeg).digest()
    return hashlib.sha256(memoryview(jpeg)[start : jpeg.find(b"\xff\xd9", start)]).digest()

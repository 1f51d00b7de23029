"""Knowing a file's format by its content, opening it, and saying why it cannot be read."""

import io
import re
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from importlib import import_module
from typing import Any

from PIL import Image, ImageFile

from imgcls.core.errors import ImgclsError

MAX_PIXELS = 300_000_000
SIGNATURE_BYTES = 32
LFS_POINTER = "a Git LFS pointer, not the file itself; run `git lfs pull` in its repository"

_SIGNATURES = re.compile(
    rb"(?P<PNG>\x89PNG\r\n\x1a\n)|(?P<JPEG>\xff\xd8\xff)|(?P<GIF>GIF8[79]a)|(?P<WEBP>RIFF....WEBP)"
    rb"|(?P<BMP>BM.{12}.\0\0\0)|(?P<TIFF>II[*+]\0|MM\0[*+])|(?P<AVIF>....ftyp(?:.{4})*?avi[fs])"
    rb"|(?P<HEIF>....ftyp(?:hei[cxms]|hev[cxms]|m[is]f1))|(?P<PPM>P[1-6]\s+[#\d])"
    rb"|(?P<JPEG2000>\0\0\0\x0cjP  |\xff\x4f\xff\x51)",
    re.DOTALL,
)
_OTHER_SIGNATURES = re.compile(
    rb"(?P<DICOM>.{128}DICM)|(?P<FITS>SIMPLE  =)|(?P<NIfTI>.{344}n\+1\0)|(?P<OpenEXR>v/1\x01)"
    rb"|(?P<Photoshop>8BPS)|(?P<JPEG_XL>\xff\x0a|\0\0\0\x0cJXL )|(?P<PDF>%PDF)|(?P<NumPy>\x93NUMPY)"
    rb"|(?P<camera_raw>....ftypcrx |FUJIFILMCCD|IIR[OS]|IIU\0)|(?P<SVG>(?:<[?!][^<]{,200})*<svg)",
    re.DOTALL,
)
_PLUGINS = {"WEBP": "WebP", "JPEG2000": "Jpeg2K"}
_NOT_SUPPORTED = re.compile(r"(?i)unsupported|not supported|cannot handle|not available|not installed")
_HUGE_PIXELS = 50_000_000
_one_huge_picture = threading.RLock()


class UnreadableImageError(ImgclsError):
    """Says why, and leaves it to the caller to name the file."""


def not_supported(what: str, remedy: str = "convert it to PNG or TIFF") -> UnreadableImageError:
    """For a sound file that imgcls cannot use."""
    return UnreadableImageError(f"not supported ({what}); {remedy}")


def format_of(start: bytes) -> str | None:
    """The format that a file's first `SIGNATURE_BYTES` announce, if it is one that we read."""
    match = _SIGNATURES.match(start, 0, SIGNATURE_BYTES)
    return match and match.lastgroup


def is_lfs_pointer(start: bytes) -> bool:
    return start.startswith(b"version https://git-lfs")


def known_format(data: bytes) -> str:
    if kind := format_of(data):
        return kind
    if other := _OTHER_SIGNATURES.match(data):
        raise not_supported(f"the {str(other.lastgroup).replace('_', ' ')} format")
    if is_lfs_pointer(data):
        raise UnreadableImageError(LFS_POINTER)
    raise UnreadableImageError("not an image in a format that imgcls reads" if data else "the file is empty")


def open_with_pillow(data: bytes, kind: str) -> ImageFile.ImageFile:
    """The header alone. `Image.open` would cost a small file a fifth more, and apply Pillow's size limit."""
    file: ImageFile.ImageFile = _plugin(kind)(io.BytesIO(data))
    return file


@cache
def _plugin(kind: str) -> Any:
    name = _PLUGINS.get(kind, kind.title())
    try:
        module = import_module("pillow_heif" if kind == "HEIF" else f"PIL.{name}ImagePlugin")
    except ImportError:
        module = None
    if not getattr(module, "SUPPORTED", module):
        raise not_supported(f"this Pillow has no {kind} decoder", "upgrade Pillow")
    return getattr(module, f"{name}ImageFile")


def room_for(pixels: int) -> AbstractContextManager[None]:
    """Spans the decoding of a picture of this size. Huge ones take turns, to bound the memory."""
    if pixels > MAX_PIXELS:
        raise Image.DecompressionBombError
    return _alone(pixels) if pixels > _HUGE_PIXELS else nullcontext()


@contextmanager
def _alone(pixels: int) -> Iterator[None]:
    with _one_huge_picture:
        limit = Image.MAX_IMAGE_PIXELS  # Pillow's TIFF and GIF decoders ask it, and take no argument
        Image.MAX_IMAGE_PIXELS = limit and max(limit, pixels)
        try:
            yield
        finally:
            Image.MAX_IMAGE_PIXELS = limit


def explained(failure: Exception, kind: str) -> UnreadableImageError:
    """Our reason for whatever a library raised."""
    if isinstance(failure, UnreadableImageError):
        return failure
    if isinstance(failure, Image.DecompressionBombError | Image.DecompressionBombWarning):
        return UnreadableImageError(f"over the limit of {MAX_PIXELS // 10**6} megapixels; shrink it")
    if isinstance(failure, MemoryError):
        return UnreadableImageError("too large for this machine's memory; shrink it")
    detail = str(failure).strip()
    if _NOT_SUPPORTED.search(detail):
        return not_supported(f"{kind}: {detail}")
    return UnreadableImageError(
        f"damaged {kind} file ({'bad header' if isinstance(failure, SyntaxError) else detail})"
    )

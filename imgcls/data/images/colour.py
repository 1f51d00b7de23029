"""Colour profiles and transparency."""

import io
from contextlib import suppress
from functools import lru_cache
from typing import Any

from PIL import Image


def on_background(picture: Image.Image, grey: int) -> Image.Image:
    """An RGBA picture in RGB."""
    shown = Image.new("RGB", picture.size, (grey, grey, grey))
    shown.paste(picture, mask=picture)
    return shown


def in_srgb(picture: Image.Image, profile: bytes | None) -> Image.Image:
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

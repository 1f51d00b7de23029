"""Generated pictures with detail at every scale, as photographs have, and ways to alter them."""

import io

import numpy as np
from PIL import Image, ImageEnhance

from imgcls.data.readers.source import read_source
from imgcls.data.settings import DataSettings
from tests.data.samples import encoded


def photograph(seed, side=96):
    rng = np.random.default_rng(seed)
    layers = (Image.fromarray(rng.integers(0, 256, (n, n, 3), np.uint8)) for n in (4, 8, 16, 32))
    mean = np.mean([layer.resize((side, side), Image.Resampling.BICUBIC) for layer in layers], axis=0)
    return Image.fromarray((2 * mean - 128).clip(0, 255).astype(np.uint8))


def _combined(picture):
    for name in ("turned", "cropped", "mirrored", "relit", "resized", "recompressed"):
        picture = ALTERATIONS[name](picture)
    return picture


ALTERATIONS = {
    "recompressed": lambda picture: Image.open(io.BytesIO(encoded(picture, "JPEG", quality=40))),
    "resized": lambda picture: picture.resize((60, 50)),
    "cropped": lambda picture: picture.crop((13, 3, 93, 85)),
    "mirrored": lambda picture: picture.transpose(Image.Transpose.FLIP_LEFT_RIGHT),
    "turned": lambda picture: picture.rotate(8, Image.Resampling.BILINEAR),
    "on its side": lambda picture: picture.transpose(Image.Transpose.ROTATE_90),
    "relit": lambda picture: ImageEnhance.Brightness(picture).enhance(0.6),
    "grey": lambda picture: picture.convert("L"),
    "combined": _combined,
}


def small(pictures):
    return np.array([picture.convert("RGB").resize((32, 32)) for picture in pictures])


def grainy(images, seed, grain):
    noise = np.random.default_rng(seed).normal(0, grain, np.shape(images))
    return (images + noise).clip(0, 255).astype(np.uint8)


def read(source, **settings):
    return read_source(DataSettings(source=str(source), **settings))


def collection(folder, values, **settings):
    path = folder / f"{len(list(folder.iterdir()))}.npz"
    np.savez(path, x=values, y=np.arange(len(values)) % 2)
    return read(path, **settings)


def lowest_rows(keys):
    _, first, places = np.unique(keys, return_index=True, return_inverse=True)
    return first[places].tolist()

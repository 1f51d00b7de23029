"""Users' arrays of images or vectors, brought to the one form that imgcls works on.

Where an array does not fit, the ValueError says why, and the caller adds the name of the file.
"""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from imgcls.core.decoding import Decoding
from imgcls.core.errors import ImgclsError
from imgcls.data.images.levels import (
    DIMMEST_WHITE,
    NO_DATA,
    ROUNDING,
    Range,
    eight_bit,
    pick_bands,
    which_bands,
    with_blue,
)

_CHANNELS = (3, 1, 4)
"""The lengths that a channel axis usually has, likeliest first. Failing those, it is the shorter one."""


def check_numbers(dtype: np.dtype[Any]) -> None:
    if dtype.kind not in "buif":
        raise ValueError(f"it holds {dtype}, not plain numbers. Stack the images into one numeric array")


def sample_shape(shape: tuple[int, ...], bands: tuple[int, ...] | None = None) -> tuple[int, ...]:
    """H×W×C with one or three channels, or D, for an array of rows in any layout."""
    if not 2 <= len(shape) <= 4 or 0 in shape[1:]:
        raise ValueError(f"its shape is {shape}. Give N×H×W×C, N×C×H×W, N×H×W, or N×D for feature vectors")
    if len(shape) == 2:
        return shape[1:]
    _, height, width, channels = channels_last(np.broadcast_to(0, shape)).shape
    return height, width, 1 if channels == 1 or (bands and len(bands) == 1) else 3


def band_count(shape: tuple[int, ...]) -> int:
    return int(channels_last(np.broadcast_to(0, shape)).shape[3])


def channels_last(images: NDArray[Any]) -> NDArray[Any]:
    if images.ndim == 3:
        return images[..., None]
    for channels in _CHANNELS:
        if images.shape[3] == channels:
            return images
        if images.shape[1] == channels:
            return images.transpose(0, 2, 3, 1)
    return images.transpose(0, 2, 3, 1) if images.shape[1] < images.shape[3] else images


def check_fits(found: tuple[int, ...], wanted: tuple[int, ...]) -> None:
    """Images fit any run on images. Vectors fit a run on vectors of their length."""
    if len(found) != len(wanted) or (len(found) == 1 and found != wanted):
        raise ValueError(f"it holds {describe(found)}, but the run takes {describe(wanted)}")


def refuse_files_for_vectors(path: Path, shape: tuple[int, ...]) -> None:
    if len(shape) == 1:
        raise ImgclsError(f"The run takes {describe(shape)}, not the images of {path}. Give it an .npz file.")


def describe(shape: tuple[int, ...]) -> str:
    return f"feature vectors of length {shape[0]:,}" if len(shape) == 1 else "images"


def usual_range(blocks: Iterable[NDArray[Any]]) -> Range:
    """For a run that has no range: the usual one that these images are on, taken together."""
    low, high, whole, kinds = 0.0, 0.0, True, set()
    for block in blocks:
        if block.size and block.dtype not in (np.uint8, bool):
            check_finite(block)
            low, high = min(low, float(block.min())), max(high, float(block.max()))
            whole = whole and (block.dtype.kind != "f" or bool((block == np.rint(block)).all()))
            kinds.add(block.dtype.str[1:] if block.dtype.kind == "u" else block.dtype.kind)
    if low >= -ROUNDING:
        if high <= 1 + ROUNDING and kinds <= {"f"}:
            return 0, 1
        if high <= 255 * (1 + ROUNDING) and (whole or high >= DIMMEST_WHITE):
            return 0, 255
        if kinds == {"u2"}:
            return 0, 65535
    raise ValueError(
        f"its values run from {low:.6g} to {high:.6g}, so it is not clear which is black and which is white. "
        "Scale the images to 0 to 1, or to 0 to 255"
    )


def as_pixels(images: NDArray[Any], decoding: Decoding) -> NDArray[np.uint8]:
    """N×H×W×C images as uint8 with one or three channels, at their own size. A fourth is transparency."""
    images = pick_bands(images, decoding.bands)
    if decoding.bands is None and images.shape[3] not in _CHANNELS:
        raise ValueError(which_bands(images.shape[3]))
    check_finite(images)
    images = with_blue(eight_bit(images, decoding.range))
    if images.shape[3] == 4:
        from PIL import Image

        from imgcls.data.images.colour import on_background

        strip = on_background(Image.fromarray(images.reshape(-1, *images.shape[2:])), decoding.background)
        images = np.asarray(strip).reshape(*images.shape[:3], 3)
    return np.ascontiguousarray(images)


def resized(images: NDArray[np.uint8], shape: tuple[int, ...]) -> NDArray[np.uint8]:
    """The images at H×W×C, exactly as if each had been read from a PNG file."""
    if images.shape[1:] == shape:
        return images
    from PIL import Image

    from imgcls.data.images.decoding import fit

    pictures = (Image.fromarray(image if image.shape[2] == 3 else image[..., 0]) for image in images)
    return np.frombuffer(b"".join(fit(p, shape).tobytes() for p in pictures), np.uint8).reshape(-1, *shape)


def vector_type(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """Bytes stay bytes; anything else becomes the smallest of float32 and float64 that holds it."""
    if dtype.kind in "bu" and dtype.itemsize == 1:
        return np.dtype(np.uint8)
    return np.dtype(np.float32 if np.can_cast(dtype, np.float32) else np.float64)


def as_vectors(vectors: NDArray[Any], dtype: np.dtype[Any], first_row: int = 0) -> NDArray[Any]:
    vectors = np.ascontiguousarray(vectors, dtype)
    if vectors.size and not -NO_DATA < float(vectors.min()) <= float(vectors.max()) < NO_DATA:
        check_finite(vectors)
        row, column = np.argwhere(np.abs(vectors, dtype=np.float64) >= NO_DATA)[0].tolist()
        raise ValueError(
            f"row {first_row + row} holds {vectors[row, column]:.3g} in column {column}, which looks like a "
            "mark for no data and is too large to compute with. Replace such values, or drop their rows"
        )
    return vectors


def check_finite(values: NDArray[Any]) -> None:
    if values.dtype.kind == "f" and not np.isfinite(values).all():
        raise ValueError("it holds NaN or infinite values. Replace them")

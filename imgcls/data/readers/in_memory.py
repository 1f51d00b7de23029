"""Images or vectors that a caller holds in memory, with their labels or without."""

import math
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

import numpy as np
from numpy.typing import NDArray

from imgcls.core.decoding import Decoding
from imgcls.core.errors import ImgclsError
from imgcls.core.samples import Samples
from imgcls.data.dataset import SPLITS, TRAIN, Collection
from imgcls.data.images.survey import mention_losses
from imgcls.data.readers import arrays
from imgcls.data.readers.array_rows import store
from imgcls.data.readers.array_sets import Part, check_parts, collect_parts, row_names, with_originals
from imgcls.data.readers.file_list import Listing, collect
from imgcls.data.readers.npz_members import Array, InMemory
from imgcls.data.settings import DEFAULT_IMAGE_SIZE, DataSettings


def collection_from_arrays(
    values: Any,
    labels: Any,
    settings: DataSettings,
    shape: tuple[int, ...] | None = None,
    decoding: Decoding | None = None,
    *,
    groups: Any = None,
    splits: Any = None,
    names: Any = None,
) -> Collection:
    """What an .npz file of these arrays would give. `settings.source` names them in messages.

    `values` may also list images of several sizes, PIL images or files, which are read as a folder's are.
    `splits` holds names, or TRAIN, VALIDATION and TEST. Nothing is written to the cache.
    """
    with _blamed_on(settings.source):
        if labels is None:
            raise ValueError("there are no labels. Give one for each row")
        given = {"label": labels, "group": groups, "split": _split_names(splits), "path": names}
        columns: dict[str, Array] = {
            role: _column(f"{role}s", column) for role, column in given.items() if column is not None
        }
        if _is_one_array(values):
            parts = [
                Part(TRAIN, InMemory("images" if np.ndim(values) > 2 else "rows", _numbers(values)), columns)
            ]
            check_parts(parts)
            return collect_parts(
                parts, settings, shape, decoding, None, lambda: nullcontext([parts[0].values])
            )
        images, size = [as_image(value) for value in values], settings.image_size or DEFAULT_IMAGE_SIZE
        arrays.check_fits((1, 1, 1), shape := shape or (size, size, 3))
        part = Part(TRAIN, InMemory("images", np.empty(len(images))), columns)
        place = row_names([part])
        called = [
            image if isinstance(image, str) and names is None else place(n) for n, image in enumerate(images)
        ]
        grouped = None if groups is None else part.texts("group")
        listing = Listing(settings.source, "", called, part.labels(), part.splits(), grouped)
    return collect(listing, images, shape, settings, decoding, None)


def samples_of_array(values: Any, shape: tuple[int, ...], decoding: Decoding) -> Samples:
    """An array of images or vectors, or a single one."""
    with _blamed_on("Cannot use this input"):
        array = _numbers(values)
        array = np.atleast_2d(array) if len(shape) == 1 else _as_batch(array, shape, decoding)
        parts = [Part(TRAIN, InMemory("images", array), {})]
        stored = store([parts[0].values], shape, decoding, None)
    mention_losses(stored.survey, decoding, lambda place: f"image {place * stored.surveyed_step}")
    return with_originals(stored, parts, lambda: nullcontext([parts[0].values]))


def is_encoded(value: object) -> bool:
    """Whether this is one image that is no array: a path, bytes, a file object or a PIL image."""
    kinds = str, os.PathLike, bytes, bytearray, memoryview
    return isinstance(value, kinds) or hasattr(value, "read") or hasattr(value, "getexif")


def as_image(value: Any) -> Any:
    """One image in a form that `read_pictures` takes. A file object is read from where it stands."""
    if isinstance(value, str | os.PathLike):
        return os.fspath(value)
    if hasattr(value, "getexif"):  # spares importing Pillow to ask
        return value
    if hasattr(value, "read"):
        try:
            return bytes(memoryview(value.read()))
        except (TypeError, ValueError, OSError):
            raise ValueError(
                'a file object must be open for reading bytes, as by `open(path, "rb")`'
            ) from None
    if isinstance(value, bytes | bytearray | memoryview):
        return bytes(value)
    batch = _numbers(value)[None]
    arrays.check_fits(arrays.sample_shape(batch.shape), (1, 1, 1))
    arrays.check_finite(batch)
    return arrays.channels_last(batch)[0]


@contextmanager
def _blamed_on(source: str) -> Iterator[None]:
    try:
        yield
    except ValueError as failure:
        raise ImgclsError(f"{source}: {failure}.") from None


def _is_one_array(values: Any) -> bool:
    if not isinstance(values, Sequence) and np.asarray(values).dtype.kind not in "OU":
        return True
    if is_encoded(values) or not hasattr(values, "__len__"):
        raise ValueError("the images must be an array, or a list of images")
    return not any(map(is_encoded, values)) and len({np.shape(value) for value in values}) <= 1


def _numbers(values: Any) -> NDArray[Any]:
    array = np.asarray(values)
    if array.dtype.hasobject and array.ndim:  # as pandas holds a column of arrays
        array = np.array(array.tolist())
    arrays.check_numbers(array.dtype)
    return array


def _column(name: str, values: Any) -> InMemory:
    array = np.asarray(values)
    if array.dtype.hasobject:  # as pandas holds text, with None or NaN for a gap
        cells = ["" if cell is None or cell != cell else cell for cell in array.ravel().tolist()]
        array = np.array([os.fspath(c) if isinstance(c, os.PathLike) else c for c in cells]).reshape(
            array.shape
        )
    return InMemory(name, array)


def _split_names(splits: Any) -> Any:
    codes = np.asarray(splits)
    are_codes = codes.dtype.kind in "ui" and np.isin(codes, range(len(SPLITS))).all()
    return np.array(SPLITS)[codes] if are_codes else splits


def _as_batch(images: NDArray[Any], shape: tuple[int, ...], decoding: Decoding) -> NDArray[Any]:
    """Give a single image its leading axis. 3×H×W is one image for a colour run, and three for a grey one."""
    if images.ndim == 2 and images.shape[1] == math.prod(shape) and images.shape != shape[:2]:
        raise ValueError(f"its rows look flattened. Reshape it to N×{'×'.join(map(str, shape))}")
    colour = images.ndim == 3 and (images.shape[2] in (1, 3, 4) or images.shape[0] == shape[2] == 3)
    single = images.ndim == 2 or colour or (images.ndim == 3 and decoding.bands is not None)
    return images[None] if single else np.atleast_1d(images)

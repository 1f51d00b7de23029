"""Images to predict on, read exactly as a run's own were: from files, folders, .npz files or memory."""

import math
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from imgcls.core.decoding import Decoding
from imgcls.core.errors import ImgclsError
from imgcls.core.samples import Samples
from imgcls.data.dataset import Skipped
from imgcls.data.identity import row_ids
from imgcls.data.notices import mention_left_out, refuse_unreadable, some_of
from imgcls.data.readers import arrays
from imgcls.data.settings import DataSettings
from imgcls.support.resources import require_memory
from imgcls.support.threads import spans

_BLOCK_VALUES = 2**22


def load_unlabelled(
    paths: Sequence[Path],
    shape: tuple[int, ...],
    skip_unreadable: bool,
    decoding: Decoding | None = None,
    settings: DataSettings | None = None,
) -> tuple[Samples, list[str], Skipped]:
    """The samples in the order given, a name to show for each, and the files that were skipped."""
    pieces, names = [], []
    unreadable: list[tuple[str, str]] = []
    for are_arrays, alike in groupby(paths, lambda path: path.suffix.lower() == ".npz" and not path.is_dir()):
        if are_arrays:
            from imgcls.data.readers.npz import read_unlabelled_npz

            read = [read_unlabelled_npz(path, shape) for path in alike]
        else:
            read = [_read_files(list(alike), shape, unreadable)]
        for samples, their_names in read:
            pieces.append(samples)
            names += their_names
    given = some_of([str(path) for path in paths])
    refuse_unreadable(tuple(unreadable), len(names), given, skip_unreadable, "--skip-unreadable")
    if not names:
        raise ImgclsError(f"There are no images in {given or 'an empty list'}.")
    return pieces[0] if len(pieces) == 1 else _joined(pieces), names, tuple(unreadable)


def _read_files(
    paths: list[Path], shape: tuple[int, ...], unreadable: list[tuple[str, str]]
) -> tuple[Samples, list[str]]:
    from imgcls.data.images.cached import read_pictures
    from imgcls.data.readers.folders import find_images

    arrays.refuse_files_for_vectors(paths[0], shape)
    files = []
    for path in paths:
        if path.is_dir():
            found = find_images(path)
            files += [path / name for name in found.images]
            unreadable += [(str(path / name), reason) for name, reason in found.unreadable]
            mention_left_out(found.others, "not images")
        else:
            files.append(path)
    here = Path.cwd()
    absolute = [str(here / file) for file in files]
    stored, failures = read_pictures(absolute, shape, None)
    unreadable += [(str(files[place]), failures[place]) for place in sorted(failures)]
    kept = [place for place in range(len(files)) if place not in failures]
    rows, sources = np.arange(len(kept)), [absolute[place] for place in kept]
    return Samples(stored["pixels"], stored["ids"], rows, sources, stored["file_ids"]), [
        str(files[p]) for p in kept
    ]


def _joined(pieces: list[Samples]) -> Samples:
    size = sum(piece.store.nbytes for piece in pieces)
    require_memory(size, "Joining these inputs", "Give one .npz file at a time.")
    ids = np.concatenate([piece.ids for piece in pieces])
    return Samples(np.concatenate([piece.store for piece in pieces]), ids, np.arange(len(ids)))


def samples_from_arrays(images: Any, shape: tuple[int, ...], decoding: Decoding | None = None) -> Samples:
    """An array of images or vectors, a single one, or a list of arrays or PIL images of any sizes."""
    try:
        store = _vectors(images, shape) if len(shape) == 1 else _images(images, shape)
    except ValueError as failure:
        raise ImgclsError(f"Cannot use this input: {failure}.") from None
    return Samples(store, row_ids(store), np.arange(len(store)))


def _is_picture(value: object) -> bool:
    return hasattr(value, "getexif")  # spares importing Pillow to ask


def _numbers(values: Any) -> NDArray[Any]:
    array = np.asarray(values)
    arrays.check_numbers(array.dtype)
    return array


def _vectors(values: Any, shape: tuple[int, ...]) -> NDArray[Any]:
    vectors = np.atleast_2d(_numbers(values))
    arrays.check_fits((1, 1, 1) if vectors.ndim > 2 or _is_picture(values) else vectors.shape[1:], shape)
    return arrays.as_vectors(vectors, arrays.vector_type(vectors.dtype))


def _images(images: Any, shape: tuple[int, ...]) -> NDArray[np.uint8]:
    if _is_picture(images):
        images = [images]
    if isinstance(images, list | tuple):
        batches = [image if _is_picture(image) else _numbers(image)[None] for image in images]
    else:
        whole = _as_batch(_numbers(images), shape)
        if whole.dtype == np.uint8 and whole.shape[1:] == shape:
            return np.ascontiguousarray(whole)
        step = _BLOCK_VALUES // max(1, math.prod(whole.shape[1:]))
        batches = [whole[span] for span in spans(len(whole), step)]
    numeric = [batch for batch in batches if not _is_picture(batch)]
    for batch in numeric:
        arrays.check_fits(arrays.sample_shape(batch.shape), shape)
    factor = arrays.pixel_factor(batch for batch in numeric if batch.dtype != np.uint8)

    def fitted(batch: Any) -> NDArray[np.uint8]:
        if _is_picture(batch):
            from imgcls.data.images.decoding import pixels_of

            return np.frombuffer(pixels_of(batch, shape), np.uint8).reshape(1, *shape)
        return arrays.resized(arrays.as_pixels(batch, 1 if batch.dtype == np.uint8 else factor), shape)

    return np.concatenate([np.empty((0, *shape), np.uint8), *map(fitted, batches)])


def _as_batch(images: NDArray[Any], shape: tuple[int, ...]) -> NDArray[Any]:
    """Give a single image its leading axis. 3×H×W is one image for a colour run, and three for a grey one."""
    if images.ndim == 2 and images.shape[1] == math.prod(shape) and images.shape != shape[:2]:
        raise ValueError(f"its rows look flattened. Reshape it to N×{'×'.join(map(str, shape))}")
    colour = images.ndim == 3 and (images.shape[2] in (1, 3, 4) or images.shape[0] == shape[2] == 3)
    return images[None] if images.ndim == 2 or colour else np.atleast_1d(images)

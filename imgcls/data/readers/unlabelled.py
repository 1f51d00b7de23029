"""Images to predict on, read exactly as a run's own were. Nothing is cached, and threads may share this."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from imgcls.core.decoding import Decoding
from imgcls.core.errors import ImgclsError
from imgcls.core.samples import Samples
from imgcls.data.dataset import Skipped
from imgcls.data.images.cached import read_pictures
from imgcls.data.images.levels import eight_bit
from imgcls.data.images.survey import mention_losses
from imgcls.data.notices import mention_left_out, refuse_unreadable, some_of
from imgcls.data.readers import arrays
from imgcls.data.readers.folders import find_images
from imgcls.data.readers.in_memory import as_image, is_encoded, samples_of_array
from imgcls.data.readers.manifest import MANIFEST_SUFFIXES, manifest_files
from imgcls.data.settings import DataSettings
from imgcls.support.resources import require_memory


def load_unlabelled(
    paths: Sequence[Any],
    shape: tuple[int, ...],
    skip_unreadable: bool,
    decoding: Decoding | None = None,
    settings: DataSettings | None = None,
) -> tuple[Samples, list[str], Skipped]:
    """The samples in the order given, a name to show for each, and the files that were skipped.

    Each of `paths` is the path of an image, a folder, a table or an .npz file, or else one image in
    memory: bytes, a file object, a PIL image or an array. `settings` say how to read a table.
    """
    decoding = decoding or Decoding()
    try:
        inputs = [(_name_of(value, place), as_image(value)) for place, value in enumerate(paths)]
        if decoding.range is None:
            usual = arrays.usual_range(image for _, image in inputs if isinstance(image, np.ndarray))
            for place, (name, image) in enumerate(inputs):
                if decoding.format_1 and isinstance(image, np.ndarray):
                    inputs[place] = name, eight_bit(image[None], usual)[0]
    except ValueError as failure:
        raise ImgclsError(f"Cannot use this input: {failure}.") from None
    pieces, names = [], []
    unreadable: list[tuple[str, str]] = []
    held = [_read_held_rows(image, shape, decoding, settings) for _, image in inputs]
    for are_images, places in groupby(range(len(inputs)), lambda place: held[place] is None):
        if are_images:
            read = [_read_images([inputs[place] for place in places], shape, decoding, settings, unreadable)]
        else:
            read = [rows for place in places if (rows := held[place])]
        for samples, their_names in read:
            pieces.append(samples)
            names += their_names
    given = some_of([*dict.fromkeys(image if isinstance(image, str) else "the input" for _, image in inputs)])
    refuse_unreadable(tuple(unreadable), len(names), given, skip_unreadable, "--skip-unreadable")
    if not names:
        raise ImgclsError(f"There are no images in {given or 'an empty list'}.")
    return pieces[0] if len(pieces) == 1 else _joined(pieces), names, tuple(unreadable)


def samples_from_arrays(images: Any, shape: tuple[int, ...], decoding: Decoding | None = None) -> Samples:
    """An array of images or vectors, a single one, or a list of images in any form and of any sizes."""
    decoding = decoding or Decoding()
    if is_encoded(images):
        images = [images]
    if not isinstance(images, list | tuple) or (len(shape) == 1 and not any(map(is_encoded, images))):
        return samples_of_array(images, shape, decoding)
    if not images:
        return samples_of_array(np.empty((0, *shape), np.uint8), shape, decoding)
    return load_unlabelled(images, shape, False, decoding)[0]


def _name_of(value: Any, place: int) -> str:
    """A path, an open file's name, or else the place in the list."""
    name = value if isinstance(value, str | Path) else getattr(value, "name", None)
    return str(name) if isinstance(name, str | Path) else str(place)


def _read_held_rows(
    source: Any, shape: tuple[int, ...], decoding: Decoding, settings: DataSettings | None
) -> tuple[Samples, list[str]] | None:
    """The rows of an .npz file or a table of pixels, with their names. None for anything else."""
    if not isinstance(source, str) or not source.lower().endswith((".npz", *MANIFEST_SUFFIXES)):
        return None
    if source.lower().endswith(".npz") and not Path(source).is_dir():
        from imgcls.data.readers.npz import read_unlabelled_npz

        return read_unlabelled_npz(Path(source), shape, decoding)
    from imgcls.data.readers.pixel_table import unlabelled_pixels

    table = unlabelled_pixels(Path(source), settings or DataSettings(source=source))
    return table and (samples_of_array(table[0], shape, decoding), table[1])


def _read_images(
    inputs: list[tuple[str, Any]],
    shape: tuple[int, ...],
    decoding: Decoding,
    settings: DataSettings | None,
    unreadable: list[tuple[str, str]],
) -> tuple[Samples, list[str]]:
    arrays.refuse_files_for_vectors(Path(inputs[0][0]), shape)
    here = Path.cwd()
    named: list[tuple[str, Any]] = []
    for name, image in inputs:
        if isinstance(image, str):
            named += [(str(file), str(here / file)) for file in _files_in(Path(image), settings, unreadable)]
        else:
            named.append((name, image))
    stored, failures, _ = read_pictures([image for _, image in named], shape, decoding)
    unreadable += [(named[place][0], failures[place]) for place in sorted(failures)]
    kept = [entry for place, entry in enumerate(named) if place not in failures]
    names = [name for name, _ in kept]
    mention_losses(stored["survey"], decoding, names.__getitem__)
    samples = Samples(stored["pixels"], stored["ids"], np.arange(len(kept)), decoding=decoding)
    whole = [decoding.full_size or isinstance(image, str | bytes) for _, image in kept]
    if any(whole):
        files = [image if keep else None for (_, image), keep in zip(kept, whole, strict=True)]
        samples = replace(samples, files=files, file_ids=np.where(whole, stored["file_ids"], stored["ids"]))
    return samples, names


def _files_in(path: Path, settings: DataSettings | None, unreadable: list[tuple[str, str]]) -> list[Path]:
    if not path.is_dir():
        if path.suffix.lower() in MANIFEST_SUFFIXES and path.is_file():
            return manifest_files(path, settings or DataSettings(source=str(path)))
        return [path]
    found = find_images(path)
    unreadable += [(str(path / name), reason) for name, reason in found.unreadable]
    mention_left_out(found.others, "not images")
    return [path / name for name in found.images]


def _joined(pieces: list[Samples]) -> Samples:
    size = sum(piece.store.nbytes for piece in pieces)
    require_memory(size, "Joining these inputs", "Give one .npz file at a time.")
    ids = np.concatenate([piece.ids for piece in pieces])
    store = np.concatenate([piece.store for piece in pieces])
    joined = Samples(store, ids, np.arange(len(ids)), decoding=pieces[0].decoding)
    if all(piece.files is None for piece in pieces):
        return joined
    files = [file for piece in pieces for file in piece.files or [None] * len(piece)]
    return replace(joined, files=files, file_ids=np.concatenate([piece.source_ids for piece in pieces]))

"""From a source of any kind to a collection."""

from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path

import numpy as np

from imgcls.core.decoding import Decoding
from imgcls.core.errors import ImgclsError
from imgcls.core.samples import Samples
from imgcls.data.dataset import TEST, Collection
from imgcls.data.identity import row_ids
from imgcls.data.public.store import read_public
from imgcls.data.readers import arrays
from imgcls.data.settings import DEFAULT_IMAGE_SIZE, NAMED_SETS, DataSettings
from imgcls.support.resources import require_memory

_MANIFEST_SUFFIXES = (".csv", ".tsv", ".txt", ".tab")


def read_source(
    settings: DataSettings, run_shape: tuple[int, ...] | None = None, decoding: Decoding | None = None
) -> Collection:
    """Read any source. For scoring a run, rows take its shape and decoding, and only a test split is read."""
    source = settings.source
    if source in NAMED_SETS:
        found = read_public(source)
        return found if run_shape in (None, found.samples.shape) else _reshaped(found, source, run_shape)
    path = Path(source).expanduser().absolute()
    if not (path.is_dir() or path.is_file()):
        near = get_close_matches(path.name.lower(), NAMED_SETS, 1, cutoff=0.75)
        remedy = f"Did you mean {near[0]}?" if near else f"Give a path, or one of {', '.join(NAMED_SETS)}."
        raise ImgclsError(f"{path} does not exist. {remedy}")
    if path.is_file() and path.suffix.lower() == ".npz":
        from imgcls.data.readers.npz import read_npz

        return read_npz(path, settings, run_shape, decoding)
    size = settings.image_size or DEFAULT_IMAGE_SIZE
    return _read_files(
        path, settings, run_shape or (size, size, 3), decoding, test_only=run_shape is not None
    )


def _read_files(
    path: Path, settings: DataSettings, shape: tuple[int, ...], decoding: Decoding | None, test_only: bool
) -> Collection:
    from imgcls.data.readers.file_list import read_listing
    from imgcls.data.readers.folders import list_folder
    from imgcls.data.readers.manifest import list_manifest

    if path.is_file() and path.suffix.lower() not in _MANIFEST_SUFFIXES:
        raise ImgclsError(
            f"{path} is not a data set. Give a folder of class folders, a .csv or .tsv list of paths and "
            "labels, or an .npz file. Unpack an archive first; save a spreadsheet as CSV."
        )
    arrays.refuse_files_for_vectors(path, shape)
    listing = list_folder(path) if path.is_dir() else list_manifest(path)
    return read_listing(
        listing.only(TEST) if test_only and TEST in listing.splits else listing, shape, settings, decoding
    )


def _reshaped(found: Collection, name: str, shape: tuple[int, ...]) -> Collection:
    """A public set's test split at another shape."""
    arrays.refuse_files_for_vectors(Path(name), shape)
    rows = np.flatnonzero(found.splits == TEST)
    require_memory(2 * len(rows) * int(np.prod(shape)), f"Resizing {name}", "Score a run on smaller images.")
    images = arrays.resized(found.samples.select(rows).read(), shape)
    return replace(
        found,
        samples=Samples(images, row_ids(images), np.arange(len(rows))),
        labels=found.labels[rows],
        splits=found.splits[rows],
        originals=found.originals[rows],
        sizes=found.sizes[rows],
        name_of=lambda row: found.name_of(rows[row]),
    )

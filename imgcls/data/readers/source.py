"""From a source of any kind to a collection."""

from collections.abc import Sequence
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from imgcls.core.decoding import Decoding
from imgcls.core.errors import ImgclsError
from imgcls.core.samples import Samples
from imgcls.data.dataset import TEST, Collection
from imgcls.data.identity import row_ids
from imgcls.data.notices import NoLabelsError
from imgcls.data.public.store import read_public
from imgcls.data.readers import arrays
from imgcls.data.settings import DEFAULT_IMAGE_SIZE, NAMED_SETS, DataSettings
from imgcls.support.resources import require_memory

if TYPE_CHECKING:
    from imgcls.data.readers.file_list import Listing


def read_source(
    settings: DataSettings,
    run_shape: tuple[int, ...] | None = None,
    decoding: Decoding | None = None,
    run_classes: Sequence[str] = (),
) -> Collection:
    """Read any source. For scoring a run, rows take its shape and decoding, and only a test split is read.

    Its classes settle which folders are the classes, where that is in doubt.
    """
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
    return _read_files(path, settings, run_shape, decoding, run_classes)


def _read_files(
    path: Path,
    settings: DataSettings,
    run_shape: tuple[int, ...] | None,
    decoding: Decoding | None,
    run_classes: Sequence[str],
) -> Collection:
    from imgcls.data.readers.discovery import sheets_among
    from imgcls.data.readers.file_list import read_listing
    from imgcls.data.readers.folders import find_images
    from imgcls.data.readers.pixel_cells import pixel_tables
    from imgcls.data.readers.pixel_table import read_pixel_tables

    size = settings.image_size or DEFAULT_IMAGE_SIZE
    shape = run_shape or (size, size, 3)
    arrays.refuse_files_for_vectors(path, shape)
    if path.is_file() and (tables := pixel_tables([path], settings)):
        return read_pixel_tables(tables, settings, run_shape, decoding)
    try:
        listing = list_files(path, settings, run_classes)
    except NoLabelsError:
        sheets = sheets_among(find_images(path).others) if path.is_dir() else []
        if not (tables := pixel_tables([path / name for name in sheets], settings)):
            raise
        return read_pixel_tables(tables, settings, run_shape, decoding)
    test_only = run_shape is not None and TEST in listing.splits
    return read_listing(listing.only(TEST) if test_only else listing, shape, settings, decoding)


def list_files(path: Path, settings: DataSettings, run_classes: Sequence[str] = ()) -> "Listing":
    """The labelled files of a folder or a manifest. None of them is decoded."""
    from imgcls.data.readers.folder_source import list_folder
    from imgcls.data.readers.folders import has_image_suffix
    from imgcls.data.readers.manifest import MANIFEST_SUFFIXES, list_manifest
    from imgcls.data.readers.patterns import with_groups_from_names

    if path.is_dir():
        listing = list_folder(path, settings, run_classes)
    elif path.suffix.lower() in MANIFEST_SUFFIXES:
        listing = list_manifest(path, settings)
    else:
        raise (NoLabelsError if has_image_suffix(path.name) else ImgclsError)(
            f"{path} is not a data set. Give a folder of images, a .csv, .tsv, .txt or .jsonl list of paths "
            "and labels, or an .npz file. Unpack an archive first; save a spreadsheet as CSV."
        )
    return with_groups_from_names(listing, settings.group_pattern) if settings.group_pattern else listing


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

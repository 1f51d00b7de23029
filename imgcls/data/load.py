"""From a source to the labelled rows that a command works on."""

from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path

import numpy as np

from imgcls.data import arrays
from imgcls.data.dataset import TEST, Collection, Dataset, Skipped
from imgcls.data.identity import row_ids
from imgcls.data.notices import refuse_unreadable, some_of
from imgcls.data.public import read_public
from imgcls.data.settings import DEFAULT_IMAGE_SIZE, NAMED_SETS, DataSettings
from imgcls.data.splits import groups_of, official_splits, seeded_splits
from imgcls.data.unlabelled import load_unlabelled, samples_from_arrays
from imgcls.errors import ImgclsError
from imgcls.progress import say
from imgcls.resources import require_memory
from imgcls.samples import Samples

__all__ = ["load_dataset", "load_labelled", "load_unlabelled", "read_source", "samples_from_arrays"]

_MANIFEST_SUFFIXES = (".csv", ".tsv", ".txt", ".tab")


def load_dataset(settings: DataSettings) -> Dataset:
    """The data that a config names, split and with its counts applied."""
    found = read_source(settings.source, settings.image_size)
    if settings.source in NAMED_SETS:
        # Their few duplicates stay apart, so that published figures come out.
        groups = np.arange(len(found.labels), dtype=np.int64)
        rows = official_splits(found, settings)
        return Dataset(found.samples, found.labels, found.classes, groups, *rows, found.name_of)
    skipped = _skipped(found, settings.source, settings.skip_unreadable, "--set data.skip_unreadable=true")
    if len(found.classes) < 2:
        inner = Path(settings.source, found.classes[0])
        remedy = f"Did you mean {inner}?" if inner.is_dir() else "A classifier needs at least two."
        raise ImgclsError(f"{settings.source} has only one class, {found.classes[0]}. {remedy}")
    groups = groups_of(found)
    train, validation, test = seeded_splits(found, groups, settings)
    counts = np.bincount(found.labels[train], minlength=len(found.classes))
    if untrained := [found.classes[label] for label in np.flatnonzero(counts == 0)]:
        say(f"No training rows for {some_of(untrained)}: every row of such a class will count as wrong.")
    return Dataset(
        found.samples, found.labels, found.classes, groups, train, validation, test, found.name_of, skipped
    )


def load_labelled(source: str, shape: tuple[int, ...], skip_unreadable: bool) -> Dataset:
    """Data to score a run on, at the run's sample shape. `test` is its test split, or else all of it."""
    found = read_source(source, None, shape)
    skipped = _skipped(found, source, skip_unreadable, "--skip-unreadable")
    every = np.arange(len(found.labels))
    test = every[found.splits == TEST] if (found.splits == TEST).any() else every
    groups = every.astype(np.int64) if source in NAMED_SETS else groups_of(found)
    none = every[:0]
    return Dataset(
        found.samples, found.labels, found.classes, groups, none, none, test, found.name_of, skipped
    )


def read_source(source: str, image_size: int | None, run_shape: tuple[int, ...] | None = None) -> Collection:
    """Read any source. For scoring a run, rows take its shape, and files of other splits stay unread."""
    if source in NAMED_SETS:
        found = read_public(source)
        return found if run_shape in (None, found.samples.shape) else _reshaped(found, source, run_shape)
    path = Path(source).expanduser().absolute()
    if not (path.is_dir() or path.is_file()):
        near = get_close_matches(path.name.lower(), NAMED_SETS, 1, cutoff=0.75)
        remedy = f"Did you mean {near[0]}?" if near else f"Give a path, or one of {', '.join(NAMED_SETS)}."
        raise ImgclsError(f"{path} does not exist. {remedy}")
    if path.is_file() and path.suffix.lower() == ".npz":
        from imgcls.data.npz import read_npz

        return read_npz(path, image_size, run_shape)
    size = image_size or DEFAULT_IMAGE_SIZE
    return _read_files(path, run_shape or (size, size, 3), test_only=run_shape is not None)


def _read_files(path: Path, shape: tuple[int, ...], test_only: bool) -> Collection:
    from imgcls.data.folders import list_folder
    from imgcls.data.listing import read_listing
    from imgcls.data.manifest import list_manifest

    if path.is_file() and path.suffix.lower() not in _MANIFEST_SUFFIXES:
        raise ImgclsError(
            f"{path} is not a data set. Give a folder of class folders, a .csv or .tsv list of paths and "
            "labels, or an .npz file. Unpack an archive first; save a spreadsheet as CSV."
        )
    arrays.refuse_files_for_vectors(path, shape)
    listing = list_folder(path) if path.is_dir() else list_manifest(path)
    return read_listing(listing.only(TEST) if test_only and TEST in listing.splits else listing, shape)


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


def _skipped(found: Collection, source: str, allowed: bool, switch: str) -> Skipped:
    refuse_unreadable(found.unreadable, len(found.labels), source, allowed, switch)
    return found.unreadable + found.unlabelled

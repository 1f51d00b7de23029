"""Lists of images as arrays. Files go through a cache that decodes only what is new."""

import json
import math
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import asdict, replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from imgcls.core.decoding import Decoding
from imgcls.data.changes import CachedSource, FileStates, file_states, uncached
from imgcls.data.images.survey import affected, decide, first_guess, mention_decided
from imgcls.data.images.traits import ORDINARY, as_survey
from imgcls.data.settings import DataSettings
from imgcls.support.cache import Arrays, Blocks, content_key, read_bundle
from imgcls.support.progress import progress

MAX_FILE_BYTES = 2 * 10**9
_BATCH_FILES = 256
_BATCH_BYTES = 2**22
_FILES_PER_PROBE, _LEAST_PROBES, _MOST_PROBES = 25, 4, 32


class Pictures(NamedTuple):
    arrays: Arrays
    """A row for each readable image: see `decode_batch`."""
    failures: dict[int, str]
    """Why each other one is not, by its place in the list."""
    decoding: Decoding


def read_pictures(
    images: Sequence[Any], shape: tuple[int, ...], decoding: Decoding, source: str | None = None
) -> Pictures:
    """Decode paths, or images in memory. `source` names a list of paths in the cache; None skips it."""
    return _read(images, shape, decoding, source, _states(images, source), _earlier(shape, decoding, source))


def read_training_pictures(
    images: Sequence[Any],
    shape: tuple[int, ...],
    settings: DataSettings,
    training: NDArray[np.bool_],
    source: str | None = None,
) -> Pictures:
    """The same, under the decoding that suits the `training` images.

    Images are surveyed as they are decoded under a guess. If it was wrong, those that it affects go again.
    """
    guess, states = first_guess(settings, full_size=True), _states(images, source)
    if earlier := _earlier(shape, guess, source):
        guess = replace(earlier.decoding, range=earlier.decoding.range or guess.range)
    elif (probes := min(len(images) // _FILES_PER_PROBE, _MOST_PROBES)) >= _LEAST_PROBES:
        guess = _probed(images, shape, guess, settings, np.flatnonzero(training), probes, states)
    first = _read(images, shape, guess, source, states, earlier)
    decoding = decide(guess, first.arrays["survey"], np.delete(training, list(first.failures)), settings)
    mention_decided(decoding, settings)
    if not affected(first.arrays["survey"], guess, decoding).any():
        return first._replace(decoding=decoding)
    return _read(images, shape, decoding, source, states, first)


def _probed(
    images: Sequence[Any],
    shape: tuple[int, ...],
    guess: Decoding,
    settings: DataSettings,
    places: NDArray[np.intp],
    probes: int,
    states: FileStates,
) -> Decoding:
    """A better guess from a few images, unless the first is an ordinary one."""
    from imgcls.data.images.batches import decode_batch

    places = places[~np.isin(places, list(states.failures))]
    chosen = [images[place] for place in places[:: max(1, len(places) // probes)].tolist()]
    if np.array_equal(decode_batch(chosen[:1], shape, guess)[0]["survey"], as_survey([ORDINARY]), True):
        return guess
    survey = read_pictures(chosen, shape, guess).arrays["survey"]
    probed = decide(guess, survey, np.ones(len(survey), bool), settings)
    return replace(probed, range=probed.range or guess.range)


def _states(images: Sequence[Any], source: str | None) -> FileStates:
    if source is not None:
        states = file_states(images)
    else:  # with no cache, an image's place is enough to know it by
        places = [place for place, image in enumerate(images) if isinstance(image, str)]
        files = file_states([images[place] for place in places], for_cache=False)
        sizes = np.array([len(i) if isinstance(i, bytes) else _pixels(i) for i in images], np.int64)
        sizes[places] = files.sizes
        failures = {places[place]: reason for place, reason in files.failures.items()}
        states = FileStates(np.arange(len(images), dtype=np.uint64), sizes, failures)
    for place in np.flatnonzero(states.sizes > MAX_FILE_BYTES).tolist():
        states.failures[place] = f"over the limit of {MAX_FILE_BYTES // 10**9} GB a file"
    return states


def _pixels(image: Any) -> int:
    return int(np.prod(getattr(image, "size", 0)))


def _cached(shape: tuple[int, ...], decoding: Decoding, source: str) -> CachedSource:
    return CachedSource("pictures", source, str((shape, decoding.bands, decoding.format_1)))


def _earlier(shape: tuple[int, ...], decoding: Decoding, source: str | None) -> Pictures | None:
    versions = [] if source is None else _cached(shape, decoding, source).versions()
    if (arrays := next(filter(None, map(read_bundle, versions)), None)) is None:
        return None
    used = Decoding.from_dict(json.loads(arrays.pop("decoding").tobytes()))
    return Pictures(arrays, {}, replace(decoding, range=used.range, background=used.background))


def _read(
    images: Sequence[Any],
    shape: tuple[int, ...],
    decoding: Decoding,
    source: str | None,
    states: FileStates,
    earlier: Pictures | None,
) -> Pictures:
    failures, size = dict(states.failures), len(images) * math.prod(shape)
    rows = _reusable(earlier, states, decoding)
    if earlier and _is_current(earlier, rows, images, shape, decoding, failures):
        return Pictures(earlier.arrays, failures, decoding)
    blocks = _blocks(images, shape, decoding, states, earlier.arrays if earlier else {}, rows, failures)
    if source is None:
        arrays = uncached(blocks, size)
    else:
        version = content_key(states.ids, repr(decoding))
        arrays = _cached(shape, decoding, source).replace(version, blocks, size)
    del arrays["decoding"]
    return Pictures(arrays, failures, decoding)


def _reusable(earlier: Pictures | None, states: FileStates, decoding: Decoding) -> NDArray[np.intp]:
    """For each image, its row of `earlier` if that still holds, or else -1."""
    if earlier is None:
        return np.full(len(states.ids), -1, np.intp)
    known, stale = earlier.arrays["states"], affected(earlier.arrays["survey"], earlier.decoding, decoding)
    if np.array_equal(known, states.ids):
        return np.where(stale, -1, np.arange(len(known)))
    row_of = dict(zip(known[~stale].tolist(), np.flatnonzero(~stale).tolist(), strict=True))
    return np.array([row_of.get(state, -1) for state in states.ids.tolist()], np.intp)


def _is_current(
    earlier: Pictures,
    rows: NDArray[np.intp],
    images: Sequence[Any],
    shape: tuple[int, ...],
    decoding: Decoding,
    failures: dict[int, str],
) -> bool:
    """Whether `earlier` holds just the readable images. Those that it lacks are tried again."""
    known = earlier.arrays["states"]
    if not np.array_equal(known[rows[rows >= 0]], known):
        return False
    for place in np.flatnonzero(rows < 0).tolist():
        if place not in failures:
            from imgcls.data.images.batches import decode_batch

            if not (failed := decode_batch([images[place]], shape, decoding)[1]):
                return False
            failures[place] = failed[0]
    return True


def _blocks(
    images: Sequence[Any],
    shape: tuple[int, ...],
    decoding: Decoding,
    states: FileStates,
    earlier: Arrays,
    rows: NDArray[np.intp],
    failures: dict[int, str],
) -> Blocks:
    """The pixels a batch at a time, then the small arrays. Adds to `failures` on the way."""
    from imgcls.data.images.batches import decode_batch, decode_batches

    places = np.delete(np.arange(len(images)), list(failures))
    rows = rows[places]
    batches = list(_batches(states.sizes[places] * (rows < 0) + math.prod(shape), rows < 0))
    new = [[images[place] for place in places[batch].tolist()] for batch in batches if rows[batch.start] < 0]

    parts = [decode_batch([], shape, decoding)[0] | {"states": states.ids[:0]}]
    yield "pixels", parts[0].pop("pixels")
    with (
        progress("Reading images", len(places), "images") as advance,
        closing(decode_batches(new, shape, decoding)) as decoded,
    ):
        for batch in batches:
            if rows[batch.start] >= 0:
                part = {name: array[rows[batch]] for name, array in earlier.items()}
            else:
                part, failed = next(decoded)
                part["states"] = np.delete(states.ids[places[batch]], list(failed))
                failures.update({int(places[batch][place]): reason for place, reason in failed.items()})
            yield "pixels", part.pop("pixels")
            parts.append(part)
            advance(batch.stop - batch.start)
    yield from ((name, np.concatenate([part[name] for part in parts])) for name in parts[0])
    yield "decoding", np.frombuffer(json.dumps(asdict(decoding)).encode(), np.uint8)


def _batches(costs: NDArray[np.int64], new: NDArray[np.bool_]) -> Iterator[slice]:
    """Spans of files, all new or all known, that are each a moment's work."""
    spent = np.cumsum(np.maximum(costs, _BATCH_BYTES // _BATCH_FILES)) // _BATCH_BYTES
    starts = np.flatnonzero((np.diff(spent, prepend=-1) != 0) | np.diff(new, prepend=False))
    return (slice(start, stop) for start, stop in pairwise([*starts.tolist(), len(costs)]))

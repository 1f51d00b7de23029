"""Lists of image files as arrays, through a cache that decodes only what is new."""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from itertools import chain, pairwise

import numpy as np
from numpy.typing import NDArray

from imgcls.data.changes import CachedSource, Stamps, stamp_files
from imgcls.support.cache import Arrays, Blocks, read_bundle
from imgcls.support.progress import progress

MAX_FILE_BYTES = 2 * 10**9
_UNCACHED_BYTES = 2**26
_BATCH_FILES = 256
_BATCH_BYTES = 2**22


def read_pictures(
    paths: Sequence[str], shape: tuple[int, ...], source: str | None
) -> tuple[Arrays, dict[int, str]]:
    """Arrays with a row for each readable file (see `decode_batch`), and why each other one is not.

    `source` names the list in the cache. Without one, a short list is not cached.
    """
    stamps = stamp_files(paths)
    for place in np.flatnonzero(stamps.sizes > MAX_FILE_BYTES).tolist():
        stamps.failures[place] = f"over the limit of {MAX_FILE_BYTES // 10**9} GB a file"
    failures, size = dict(stamps.failures), len(paths) * math.prod(shape)
    if source is None and size <= _UNCACHED_BYTES:
        return _joined(_blocks(paths, shape, stamps, None, failures)), failures

    cached = CachedSource("pictures", source or "", str(shape))
    earlier = next(filter(None, map(read_bundle, cached.versions())), None)
    if earlier and _is_current(earlier, paths, shape, stamps, failures):
        return earlier, failures
    return cached.replace(stamps.ids, _blocks(paths, shape, stamps, earlier, failures), size), failures


def _is_current(
    earlier: Arrays, paths: Sequence[str], shape: tuple[int, ...], stamps: Stamps, failures: dict[int, str]
) -> bool:
    """Whether `earlier` holds just the readable files. Those that it lacks are tried again."""
    if np.array_equal(earlier["stamps"], stamps.ids) and not failures:
        return True
    known = np.isin(stamps.ids, earlier["stamps"])
    if not np.array_equal(earlier["stamps"], stamps.ids[known]):
        return False
    from imgcls.data.images.batches import decode_batch

    for place in np.flatnonzero(~known).tolist():
        if place not in failures:
            if not (failed := decode_batch([paths[place]], shape)[1]):
                return False
            failures[place] = failed[0]
    return True


def _blocks(
    paths: Sequence[str],
    shape: tuple[int, ...],
    stamps: Stamps,
    earlier: Arrays | None,
    failures: dict[int, str],
) -> Blocks:
    """The pixels a batch at a time, then the small arrays. Adds to `failures` on the way."""
    from imgcls.data.images.batches import decode_batch, decode_batches

    places = np.delete(np.arange(len(paths)), list(failures))
    row_of = {stamp: row for row, stamp in enumerate(earlier["stamps"].tolist())} if earlier else {}
    rows = np.array([row_of.get(stamp, -1) for stamp in stamps.ids[places].tolist()], np.intp)
    batches = list(_batches(stamps.sizes[places] * (rows < 0) + math.prod(shape), rows < 0))
    new = [[paths[place] for place in places[batch].tolist()] for batch in batches if rows[batch.start] < 0]

    parts = [decode_batch([], shape)[0] | {"stamps": stamps.ids[:0]}]
    yield "pixels", parts[0].pop("pixels")
    with (
        progress("Reading images", len(places), "images") as advance,
        closing(decode_batches(new, shape)) as decoded,
    ):
        for batch in batches:
            if earlier and rows[batch.start] >= 0:
                part = {name: array[rows[batch]] for name, array in earlier.items()}
            else:
                part, failed = next(decoded)
                part["stamps"] = np.delete(stamps.ids[places[batch]], list(failed))
                failures.update({int(places[batch][place]): reason for place, reason in failed.items()})
            yield "pixels", part.pop("pixels")
            parts.append(part)
            advance(batch.stop - batch.start)
    yield from _joined(chain.from_iterable(part.items() for part in parts)).items()


def _batches(costs: NDArray[np.int64], new: NDArray[np.bool_]) -> Iterator[slice]:
    """Spans of files, all new or all known, that are each a moment's work."""
    spent = np.cumsum(np.maximum(costs, _BATCH_BYTES // _BATCH_FILES)) // _BATCH_BYTES
    starts = np.flatnonzero((np.diff(spent, prepend=-1) != 0) | np.diff(new, prepend=False))
    return (slice(start, stop) for start, stop in pairwise([*starts.tolist(), len(costs)]))


def _joined(blocks: Iterable[tuple[str, NDArray[np.generic]]]) -> Arrays:
    named: dict[str, list[NDArray[np.generic]]] = {}
    for name, block in blocks:
        named.setdefault(name, []).append(block)
    return {name: np.concatenate(parts) for name, parts in named.items()}

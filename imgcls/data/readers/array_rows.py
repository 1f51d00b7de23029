"""Arrays of images or vectors, in a file or in memory, brought to a store of samples.

Where an array does not fit, the ValueError says why, and the caller adds the name of the source.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from imgcls.core.decoding import Decoding
from imgcls.core.samples import Samples
from imgcls.data.changes import CachedSource, file_states, uncached
from imgcls.data.identity import row_ids
from imgcls.data.images.levels import eight_bit, pick_bands, which_bands
from imgcls.data.images.survey import decide, first_guess, mention_decided
from imgcls.data.images.traits import Survey, as_survey
from imgcls.data.readers import arrays
from imgcls.data.readers.npz_members import Array, InMemory
from imgcls.data.settings import DataSettings
from imgcls.support.cache import Arrays, Blocks, content_key, read_bundle
from imgcls.support.progress import progress

_SURVEYED_ROWS = 1000


class Stored(NamedTuple):
    samples: Samples
    originals: NDArray[np.uint64]
    """A hash of each row before resizing."""
    survey: Survey
    """Of every `surveyed_step`-th row; empty for vectors and plain 8-bit images."""
    surveyed_step: int


def decide_decoding(
    parts: Sequence[Array], training: NDArray[np.bool_], settings: DataSettings, cached_as: Path | None
) -> Decoding:
    guess = first_guess(settings, full_size=False)

    def surveyed() -> Blocks:
        for start, block in _blocks(parts):
            unexplained = guess.bands is None and block.shape[3] == 4
            if unexplained and (eight_bit(block[..., 3], None) != 255).any():  # an opaque one changes nothing
                raise ValueError(which_bands(4))
            yield "survey", _survey(block, start, _step(parts), guess)

    if not _need_survey(parts, guess):
        return decide(guess, as_survey([]), training[:0], settings)
    survey = _made(surveyed, 0, cached_as, ("survey", repr(guess)), parts)["survey"]
    decoding = decide(guess, survey, training[:: _step(parts)], settings)
    mention_decided(decoding, settings)
    return decoding


def store(
    parts: Sequence[Array], shape: tuple[int, ...], decoding: Decoding, cached_as: Path | None
) -> Stored:
    """The rows of all parts at `shape`. Those of a file are cached if it is given as `cached_as`."""
    own = arrays.sample_shape(parts[0].shape, decoding.bands)
    arrays.check_fits(own, shape)
    dtype = np.result_type(*(arrays.vector_type(p.dtype) for p in parts)) if len(own) == 1 else np.dtype("u1")
    first = parts[0]
    plain = first.dtype == np.uint8 and first.shape[1:] == shape and decoding.bands is None
    if plain and len(parts) == 1 and isinstance(first, InMemory):  # no copy
        ids = row_ids(values := np.ascontiguousarray(first.values))
        made = {"values": values, "ids": ids, "originals": ids, "survey": as_survey([])}
    else:
        size = sum(part.shape[0] for part in parts) * math.prod(shape) * dtype.itemsize
        options = str(shape), repr(decoding)
        made = _made(lambda: _converted(parts, shape, dtype, decoding), size, cached_as, options, parts)
    samples = Samples(made["values"], made["ids"], np.arange(len(made["ids"])), decoding=decoding)
    return Stored(samples, made["originals"], made["survey"], _step(parts))


def _made(
    blocks: Callable[[], Blocks], size: int, file: Path | None, options: Sequence[str], parts: Sequence[Array]
) -> Arrays:
    if file is None:
        return uncached(blocks(), size)
    cached = CachedSource("npz", str(file.absolute()), options[0])
    version = content_key(file_states([str(file)]).ids, *options, *(part.name for part in parts))
    return read_bundle(cached.path(version)) or cached.replace(version, blocks(), size)


def _blocks(parts: Sequence[Array], stored_values: int = 0) -> Iterator[tuple[int, NDArray[Any]]]:
    """Each block's first row, and the block, with any channels last."""
    start = 0
    for part in parts:
        for block in part.blocks(stored_values):
            yield start, arrays.channels_last(block) if block.ndim > 2 else block
            start += len(block)


def _converted(
    parts: Sequence[Array], shape: tuple[int, ...], dtype: np.dtype[Any], decoding: Decoding
) -> Blocks:
    need_survey = _need_survey(parts, decoding)
    if need_survey and decoding.range is None:
        usual = arrays.usual_range(pick_bands(block, decoding.bands) for _, block in _blocks(parts))
        # A file is on one scale. What a caller happens to put in one array need not be.
        if decoding.format_1 or not isinstance(parts[0], InMemory):
            decoding = replace(decoding, range=usual)
    ids, originals, surveys = [np.empty(0, np.uint64)], [np.empty(0, np.uint64)], [as_survey([])]
    yield "values", np.empty((0, *shape), dtype)
    with progress("Reading arrays", sum(part.shape[0] for part in parts), "rows") as advance:
        for start, block in _blocks(parts, math.prod(shape)):
            if len(shape) == 1:
                values = original = arrays.as_vectors(block, dtype, start)
            else:
                original = arrays.as_pixels(block, decoding)
                values = arrays.resized(original, shape)
            if need_survey:
                surveys.append(_survey(block, start, _step(parts), decoding))
            originals.append(row_ids(original))
            ids.append(originals[-1] if values is original else row_ids(values))
            yield "values", values
            advance(len(block))
    yield "ids", np.concatenate(ids)
    yield "originals", np.concatenate(originals)
    yield "survey", np.concatenate(surveys)


def _need_survey(parts: Sequence[Array], decoding: Decoding) -> bool:
    if len(parts[0].shape) == 2:
        return False
    counts = {len(decoding.bands or ()) or arrays.band_count(part.shape) for part in parts}
    return 4 in counts or any(part.dtype not in (np.uint8, bool) for part in parts)


def _step(parts: Sequence[Array]) -> int:
    return sum(part.shape[0] for part in parts) // _SURVEYED_ROWS | 1


def _survey(block: NDArray[Any], start: int, step: int, decoding: Decoding) -> Survey:
    from imgcls.data.images.decoding import traits_of

    return as_survey([traits_of(image, decoding) for image in block[-start % step :: step]])

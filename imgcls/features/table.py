"""Several features side by side, for many images."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from imgcls import __version__
from imgcls.core.matrix import Matrix
from imgcls.core.samples import Samples
from imgcls.features.base import Feature, State
from imgcls.features.pixels import Pixels
from imgcls.support.cache import cached_array, content_key
from imgcls.support.progress import progress
from imgcls.support.resources import require_memory
from imgcls.support.threads import map_threads, spans

Keep = Literal["table", "vectors", "nothing"]
"""What may be cached: the whole table, only what a feature keeps for each image, or nothing."""

_BLOCK_BYTES = 2**25


def fit_features(features: Sequence[Feature], training: Samples, seed: int) -> list[State]:
    return [feature.fit(training, np.random.default_rng(seed)) for feature in features]


def row_layout(
    features: Sequence[Feature], states: Sequence[State], shape: tuple[int, ...]
) -> tuple[int, np.dtype[Any]]:
    """The width and element type of a row."""
    width = sum(feature.width(state, shape) for feature, state in zip(features, states, strict=True))
    return width, np.result_type(*(feature.dtype for feature in features))


def feature_table(
    features: Sequence[Feature], states: Sequence[State], parts: Sequence[Samples], *, keep: Keep
) -> Matrix:
    """A row for each sample of each part; all parts share one store."""
    store = parts[0].store
    if list(features) == [Pixels()] and not any(part.mirrored for part in parts):
        return Matrix.of(store.reshape(len(store), -1), np.concatenate([part.rows for part in parts]))

    width, dtype = row_layout(features, states, parts[0].shape)
    shape = (sum(map(len, parts)), width)
    if keep == "table" and all(map(_follows_from_settings, features)):
        key = content_key(
            __version__,
            str(parts[0].shape),
            *(feature.model_dump_json() for feature in features),
            *(item for part in parts if len(part) for item in (str(part.mirrored), part.ids[part.rows])),
        )
        return Matrix.of(cached_array(key, shape, dtype, lambda: _blocks(features, states, parts, keep)))

    require_memory(
        shape[0] * width * dtype.itemsize,
        f"A table of {shape[0]:,} × {width:,} features",
        "Lower data.train, or choose narrower features.",
    )
    table, start = np.empty(shape, dtype), 0
    for block in _blocks(features, states, parts, keep):
        # Touching fresh memory is slow enough to be worth sharing out.
        pairs = [(table[start:][span], block[span]) for span in spans(len(block), 256)]
        map_threads(lambda pair: np.copyto(*pair), pairs)
        start += len(block)
    return Matrix.of(table)


def _follows_from_settings(feature: Feature) -> bool:
    """Whether a cached table stays right. A plug-in's code may change at any time."""
    is_ours = type(feature).__module__.startswith("imgcls.")
    return is_ours and not (feature.learned or feature.caches_itself)


def _blocks(
    features: Sequence[Feature], states: Sequence[State], parts: Sequence[Samples], keep: Keep
) -> Iterator[NDArray[Any]]:
    width, dtype = row_layout(features, states, parts[0].shape)
    row_bytes = max(width * dtype.itemsize, parts[0].store[:1].nbytes)
    size = min(max(32, _BLOCK_BYTES // row_bytes), *(feature.images_per_block for feature in features))
    title = " + ".join(feature.type for feature in features)
    with progress(title, sum(map(len, parts)), "images") as advance:
        for part in parts:
            for span in spans(len(part), size):
                samples = part.select(span)
                columns = [
                    (f.extract_once if keep == "nothing" else f.extract)(state, samples)
                    for f, state in zip(features, states, strict=True)
                ]
                yield columns[0] if len(columns) == 1 else np.hstack(columns)
                advance(len(samples))

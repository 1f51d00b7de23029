"""Choosing the sketch that should make a search quickest. Any choice gives the same neighbours.

Costs are rough processor cycles. What a sketch cannot rule out depends on the data, so each one that could
pay is tried on a sample.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from imgcls.kernels.cpu import HAS_BYTE_DOT, HAS_PAIR_DOT, LANES, VECTOR_BYTES
from imgcls.kernels.search.projection import Projection
from imgcls.kernels.search.pruned import PrunedSearch
from imgcls.kernels.search.rows import Rows
from imgcls.kernels.search.shorten import column_groups, leading_directions
from imgcls.kernels.search.sketch import FINEST_STEP, TYPICAL_BITS, WIDEST, Sketch

_CENTRE_ROWS = 48
_BASIS_ROWS = 1536
_BASIS_WIDTHS = (64, 128, 256)
_WIDEST_PROJECTED = 2**15
_TRIAL_ROWS, _TRIAL_QUERIES = 1536, 48
_WORTH_A_TRIAL = 3e7
_CALL_CYCLES = 1e6


def _measuring_cycles(train: Rows, queries: Rows, cached: bool = False) -> float:
    """For one pair in full."""
    arithmetic = train.width / VECTOR_BYTES * (2 if train.is_uint8 and queries.is_uint8 else 16)
    return 20 + arithmetic + (0 if cached else 60 + train.values.itemsize * train.width / 16)


def _coding_cycles(width: int, verbatim: bool) -> float:
    return 200 + (12 if verbatim else 24) * width / LANES


def _bounding_cycles(sketch: Sketch, train: Rows, queries: Rows) -> float:
    """To code both sides and bound every pair."""
    projection = 0.0
    if sketch.projection:
        projection = train.width * sketch.columns / (1.7 * LANES * (4 if sketch.projection.in_bytes else 1))
    pooling = sketch.groups.size
    coding = (len(train) + len(queries)) * (
        _coding_cycles(train.width, sketch.verbatim) + projection + pooling
    )
    instructions = 2 if sketch.code_type is np.uint8 else 1  # L1 has no instruction that also accumulates
    return coding + len(train) * len(queries) * (sketch.code_bytes * instructions / 2 + 32) / VECTOR_BYTES


def scan_is_quicker(train: Rows, queries: Rows) -> bool:
    """Whether to measure every pair: coding a row costs as much as measuring it against a few queries."""
    scan = len(train) * len(queries) * _measuring_cycles(train, queries, cached=True)
    coding = len(train) * _coding_cycles(train.width, train.is_uint8 and queries.is_uint8)
    return train.width > WIDEST or scan < _CALL_CYCLES + coding


def _centring(train: Rows) -> Sketch:
    """A sketch of every column, about a centre and at a scale that a few outliers do not move."""
    sample = train.select(slice(None, None, max(min(32, len(train) // 6 + 1), len(train) // _CENTRE_ROWS)))
    values = sample.values[sample.rows].astype(np.float64)
    if not np.isfinite(values).all():
        sample.require_finite()
    if sample.squares.size:
        values /= np.sqrt(np.where(sample.squares > 0, sample.squares, 1))[:, None]
    values.clip(-1e90, 1e90, out=values)
    a, b, c = (values[part % len(values) :: 3].mean(axis=0) for part in range(3))
    centre = np.maximum(np.minimum(a, b), np.minimum(np.maximum(a, b), c))  # the median of the three
    spread = np.sort(np.abs(values - centre).max(axis=1))[len(values) * 3 // 4]
    gain = 2.0 ** (TYPICAL_BITS - np.clip(np.frexp(spread)[1], -300, 300).item())
    return Sketch(np.int16, gain, centre * gain)


def _with_levels(sketch: Sketch, train: Rows) -> Sketch:
    """Spread 256 levels over all but the rarest values."""
    block, _ = sketch.centred(train.sample(max(8, 2**17 // train.width)))
    sizes = np.abs(block[:, sketch.groups].sum(axis=1) if sketch.groups.size else block).ravel()
    sizes = sizes[sizes > 0] if sizes.any() else np.ones(1, np.float32)
    rank = len(sizes) * 999 // 1000
    step = max(FINEST_STEP, float(np.partition(sizes, rank)[rank] / np.float32(127)))
    return replace(sketch, code_type=np.uint8, step=step)


def _full_sketch(train: Rows, queries: Rows, metric: str) -> Sketch:
    """Every column, finely enough to rule out nearly every row on any data. Pixels are their own codes."""
    if train.is_uint8 and queries.is_uint8 and metric != "cosine":
        code_type = np.uint8 if metric == "l1" else np.int8 if HAS_BYTE_DOT else np.int16
        return Sketch.of_pixels(code_type, train.width)
    return _with_levels(_centring(train), train) if metric == "l1" else _centring(train)


def shorter_sketches(train: Rows, queries: Rows, metric: str, budget: float) -> Iterator[Sketch]:
    """Sketches that are cheaper to compare, but for any that would take a fair part of `budget` to learn."""
    centring, width = _centring(train), train.width
    if metric == "l1":
        if budget > 4e8 + 3000 * width:
            block, _ = centring.centred(train.sample(2 + 2**16 // width))
            for groups in column_groups(np.diff(block, axis=0)):
                if groups.shape[1] >= VECTOR_BYTES:
                    yield _with_levels(replace(centring, groups=groups), train)
        return
    pixels = train.is_uint8 and queries.is_uint8
    if HAS_BYTE_DOT or HAS_PAIR_DOT:
        centring = replace(centring, code_type=np.int8)
        if not (pixels and metric == "l2" and HAS_BYTE_DOT):  # there, the full sketch is in bytes already
            yield centring
    counts = [count for count in _BASIS_WIDTHS if 3 * count <= width <= _WIDEST_PROJECTED]
    rows = min(_BASIS_ROWS, 2**24 // width)
    if (
        counts
        and budget > 8 * (5e7 + width * counts[-1] * (rows + 4 * counts[-1]) / LANES)
        and len(train) >= rows
    ):
        block, _ = centring.centred(train.sample(rows, seed=1))
        basis = leading_directions(block, counts[-1] + 16)
        for count in reversed(counts):
            yield replace(centring, projection=Projection.on(basis[:, :count], pixels and HAS_BYTE_DOT))


def _survivors(sketch: Sketch, train: Rows, queries: Rows, k: int, metric: str) -> float:
    """An estimate of the rows that each query will have to measure."""
    rows = train.sample(min(_TRIAL_ROWS, len(train) // 16 + 1))
    share = len(rows) / len(train)
    trial = PrunedSearch(sketch, rows, queries.sample(_TRIAL_QUERIES), max(1, round(k * share)), metric)
    trial.run()
    # On images and features alike, survivors grow about as the cube root of k.
    return float(trial.measured / len(trial.queries) / share * (k * share / trial.k) ** (1 / 3))


def choose_sketch(train: Rows, queries: Rows, k: int, metric: str) -> Sketch:
    best = _full_sketch(train, queries, metric)
    measuring = len(queries) * _measuring_cycles(train, queries)
    least = _bounding_cycles(best, train, queries) + k * measuring
    budget = len(train) * len(queries) * best.code_bytes / (2 * VECTOR_BYTES)
    if budget < _WORTH_A_TRIAL:
        return best
    for sketch in shorter_sketches(train, queries, metric, budget):
        cycles = _bounding_cycles(sketch, train, queries)
        if cycles + k * measuring < least:
            survivors = _survivors(sketch, train, queries, k, metric)
            if (cycles := cycles + survivors * measuring) < least:
                best, least = sketch, cycles
            elif survivors * measuring > least and sketch.columns < train.width:
                break  # the shorter ones that follow rule out still less
    return best

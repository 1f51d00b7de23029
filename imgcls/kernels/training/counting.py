"""The backward product of hinge heads on bytes, mostly without multiplying.

Times the batch size, a hinge slope is 0 or 1 for a wrong class, and minus their count for the true one. So a
unit's gradient is the sum of some rows, less a few multiples of rows. The sums of all subsets of four rows go
in a table that every unit shares, and then one 16-bit addition stands for four multiplications.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from imgcls.kernels.jit import helper, kernel
from imgcls.kernels.memory import aligned_empty, round_up
from imgcls.kernels.simd import convert, fma, load, store, zeros
from imgcls.kernels.training.products import Span
from imgcls.kernels.training.source import STRIP, Source, pixels_at

MOST_BYTES = 257
"""The sum of so many bytes fits in 16 bits."""
_GROUP, _SUBSETS = 4, 16
_GROUPS = 10  # their table stays in the first-level cache
_BLOCK = _GROUP * _GROUPS
_GAP = 32  # unused strips between threads, or the processor reads ahead into what another is writing


class Counters(NamedTuple):
    """Scratch, with a row for each thread."""

    pixels: NDArray[np.uint16]
    """Rows × STRIP."""
    table: NDArray[np.uint16]
    """Groups × subsets × STRIP."""
    sums: NDArray[np.uint16]
    """Units × STRIP."""
    subsets: NDArray[np.uint16]
    """Units × groups: where in the table each unit's subset of the group lies."""
    multiples: NDArray[np.uint16]
    """Units × (row, times it is subtracted), up to the first with 0 times."""
    totals: NDArray[np.float32]
    """Each unit's sum of slopes."""


def new_counters(threads: int, units: int, batch_size: int) -> Counters:
    rows = round_up(batch_size, _BLOCK)
    pixels, table, sums = (
        aligned_empty((threads, strips + _GAP, STRIP), np.uint16)
        for strips in (rows, _GROUPS * _SUBSETS, units)
    )
    subsets = np.empty((threads, units, rows // _GROUP), np.uint16)
    multiples = np.empty((threads, units, rows + 1, 2), np.uint16)
    return Counters(pixels, table, sums, subsets, multiples, np.empty((threads, units), np.float32))


@helper
def _read_slopes(slopes: Any, k: int, count: int, subsets: Any, multiples: Any) -> float:
    """Fill one unit's `subsets` and `multiples`, and return the sum of its slopes."""
    found, total = np.uintp(0), 0
    for group in range(len(subsets)):
        subset = 0
        for r in range(_GROUP * group, min(_GROUP * (group + 1), count)):
            times = int(np.rint(slopes[k, np.uintp(r)] * np.float32(count)))
            subset |= (times > 0) << r % _GROUP
            multiples[found, 0], multiples[found, 1] = r, -times
            found += np.uintp(times < 0)
            total += times
        subsets[group] = (group % _GROUPS * _SUBSETS + subset) * STRIP
    multiples[found, 1] = 0
    return total / count


@helper
def _tabulate(pixels: Any, first: int, table: Any) -> None:
    for group in range(_GROUPS):
        start = group * _SUBSETS * STRIP
        store(table, start, zeros(np.uint16, STRIP, 1))
        for bit in range(_GROUP):
            row = load(pixels, (first + group * _GROUP + bit) * STRIP, STRIP)
            for subset in range(1 << bit):
                without = start + subset * STRIP
                store(table, without + (STRIP << bit), load(table, without, STRIP) + row)


@helper
def _less_multiples(sums: Any, pixels: Any, multiples: Any) -> Any:
    at = np.uintp(0)
    while multiples[at, 1]:
        taken, room = zeros(np.uint16, STRIP, 1), MOST_BYTES
        while 0 < multiples[at, 1] <= room:
            taken += load(pixels, multiples[at, 0] * STRIP, STRIP) * multiples[at, 1]
            room -= int(multiples[at, 1])
            at += np.uintp(1)
        sums -= convert(taken, np.int32)
    return sums


@kernel(_nrt=False)
def backward_by_counting(
    source: Source, rows: Any, slopes: Any, units: Span, columns: Span, room: Counters, me: int, gradient: Any
) -> None:
    """As `backward`, in thread `me`'s room. The batch and the classes must number MOST_BYTES at most."""
    pixels, table, sums = room.pixels[me], room.table[me], room.sums[me]
    subsets, multiples, totals = room.subsets[me], room.multiples[me], room.totals[me]
    for k in range(units[0], units[1]):
        totals[k] = _read_slopes(slopes, k, len(rows), subsets[k], multiples[k])
    for column in range(columns[0], columns[1], STRIP):
        for r in range(len(rows)):
            store(pixels, r * STRIP, convert(pixels_at(source, rows[r], column), np.uint16))
        for first in range(0, len(rows), _BLOCK):
            _tabulate(pixels, first, table)
            for k in range(units[0], units[1]):
                total = load(sums, k * STRIP, STRIP) if first else zeros(np.uint16, STRIP, 1)
                for group in range(_GROUPS):
                    total += load(table, subsets[np.uintp(k), np.uintp(first // _GROUP + group)], STRIP)
                store(sums, k * STRIP, total)
        for k in range(units[0], units[1]):
            whole = _less_multiples(convert(load(sums, k * STRIP, STRIP), np.int32), pixels, multiples[k])
            scale = load(source.affine, source.affine.shape[1] + column, STRIP)
            constant = load(source.affine, 2 * source.affine.shape[1] + column, STRIP)
            mean = convert(whole, np.float32) * (1 / len(rows))
            store(gradient, k * gradient.shape[1] + column, fma(mean, scale, constant * totals[k]))

"""Leaving out surplus copies of a row. They tie, so no bound tells them apart; only the first k can win."""

from collections import Counter

import numpy as np
from numpy.typing import NDArray

from imgcls.kernels.search.rows import Rows

_SAMPLE_ROWS = 256
_LEAST_PAIRS = 2**22  # a smaller search is quick even if every pair ties


def without_surplus_copies(train: Rows, query_count: int, k: int) -> NDArray[np.intp] | None:
    """The positions worth searching, or None if a sample shows too few copies to matter."""
    if query_count < 64 or len(train) * query_count < _LEAST_PAIRS:
        return None
    sample = train.sample(min(_SAMPLE_ROWS, len(train) // 16 + 2))
    repeats = Counter(hash(train.values[row].tobytes()) for row in sample.rows)
    equal_pairs = sum(count * (count - 1) for count in repeats.values())
    if equal_pairs * len(train) <= max(2 * k, 100) * len(sample) ** 2:
        return None
    firsts: dict[int, int] = {}
    copies = Counter[int]()
    kept = []
    for position, row in enumerate(train.rows.tolist()):
        content = train.values[row].tobytes()
        first = firsts.setdefault(hash(content), row)
        if content == train.values[first].tobytes():
            copies[first] += 1
            if copies[first] > k:
                continue
        kept.append(position)
    return np.array(kept, np.intp)

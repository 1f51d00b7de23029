"""Telling which rows are the same picture, or must stay together for another reason."""

import hashlib
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray


def short_hash(data: bytes | memoryview) -> bytes:
    return hashlib.sha256(data).digest()[:8]


def as_ids(hashes: Iterable[bytes]) -> NDArray[np.uint64]:
    return np.frombuffer(b"".join(hashes), "<u8")


def text_ids(texts: Iterable[str]) -> NDArray[np.uint64]:
    """A hash of each text; 0 for an empty one."""
    return as_ids(short_hash(text.encode(errors="surrogatepass")) if text else bytes(8) for text in texts)


def row_ids(rows: NDArray[Any]) -> NDArray[np.uint64]:
    """A hash of each image, or of each feature vector's values whatever their type."""
    if rows.ndim == 2:
        return as_ids(short_hash(np.add(row, 0.0, dtype="<f8").data) for row in rows)  # −0 + 0 is 0
    return as_ids(short_hash(row.data) for row in np.ascontiguousarray(rows))


def positions_of(wanted: NDArray[np.uint64], keys: NDArray[np.uint64]) -> NDArray[np.intp]:
    """The first place of each wanted key among `keys`, or −1."""
    if not (len(wanted) and len(keys)):
        return np.full(len(wanted), -1)
    order = np.argsort(keys, kind="stable")
    places = order[np.minimum(np.searchsorted(keys, wanted, sorter=order), len(keys) - 1)]
    return np.where(keys[places] == wanted, places, -1)


def linked_rows(*keys: NDArray[np.uint64]) -> NDArray[np.int64]:
    """For each row, the first row that it is joined to by any chain of equal keys. Key 0 joins nothing."""
    pairs = []
    for key in keys:
        order = np.argsort(key)
        equal = (key[order[1:]] == key[order[:-1]]) & (key[order[1:]] != 0)
        pairs.append(np.stack([order[1:][equal], order[:-1][equal]]))
    return components(len(keys[0]), np.concatenate(pairs, axis=1))


def components(count: int, pairs: NDArray[np.integer[Any]]) -> NDArray[np.int64]:
    """The lowest member of each row's connected component, given 2×P links.

    Each round hangs roots on lower roots and flattens the trees. SciPy's version costs more to import
    than this takes to run.
    """
    root = np.arange(count, dtype=np.int64)
    while (pairs := pairs[:, root[pairs[0]] != root[pairs[1]]]).size:
        ends = root[pairs]
        np.minimum.at(root, ends.max(axis=0), ends.min(axis=0))
        while not np.array_equal(above := root[root], root):
            root = above
    return root

"""One pass of a sketch over the training rows: code a chunk, then bound and refine blocks of queries in threads."""

import threading
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from imgcls.kernels.cpu import TILE_ROWS
from imgcls.kernels.jit import aligned_empty
from imgcls.kernels.search.bounds import bounder
from imgcls.kernels.search.exact import BATCH
from imgcls.kernels.search.refine import SCAN, minima_count, refiner, sort_heaps
from imgcls.kernels.search.rows import Rows, round_up
from imgcls.kernels.search.sketch import Coded, Sketch
from imgcls.parallel import map_threads, spans, thread_count
from imgcls.progress import Advance

_CHUNK_ROWS = 2**16
_CHUNK_BYTES = 192 * 2**20
_CHUNK_BYTES_PER_QUERY = 2**17  # for a few queries, fresh memory costs more than extra chunks do
_BOUNDS_BYTES = 64 * 2**20  # over all threads
_QUERY_BYTES = 2**25  # of one block of queries, as float64
_BLOCK_QUERIES = 192
_SMALLEST_TASK = 2**27  # code bytes times queries; less is not worth a thread


@dataclass
class Sweep:
    sketch: Sketch
    train: Rows
    queries: Rows
    k: int
    metric: str
    measured: int = 0
    """Pairs that the bounds could not rule out."""
    _buffers: threading.local = field(default_factory=threading.local)

    def run(self, advance: Advance = int) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
        """Each query's k nearest, in order, L2 still squared. `advance` is told of each query finished."""
        count, code_bytes = len(self.queries), self.sketch.code_bytes
        self.distances = np.full((count, self.k), np.inf)
        self.indices = np.full((count, self.k), np.iinfo(np.int64).max)
        budget = min(_CHUNK_BYTES, _CHUNK_BYTES_PER_QUERY * max(count, 128))
        chunk_count = -(-len(self.train) // max(SCAN, min(_CHUNK_ROWS, budget // code_bytes)))
        chunk_rows = round_up(-(-len(self.train) // chunk_count), SCAN)
        space = aligned_empty((chunk_rows * code_bytes,), np.uint8)
        chunks, blocks = spans(len(self.train), chunk_rows), spans(count, self._block_size(chunk_rows))
        # Coding the queries anew for each chunk is cheap, unless it takes a projection; short codes are kept.
        self._kept: dict[int, Coded] | None = {} if count * code_bytes <= _CHUNK_BYTES // 3 else None
        for turn, chunk in enumerate(chunks):
            coded = self.sketch.code_train(self.train.select(chunk), space)

            def search(block: slice, turn: int = turn, chunk: slice = chunk, coded: Coded = coded) -> int:
                measured = self._search_block(block, chunk, coded)
                size = block.stop - block.start
                advance(size * (turn + 1) // len(chunks) - size * turn // len(chunks))
                return measured

            self.measured += sum(map_threads(search, blocks))
        return self.distances, self.indices

    def _block_size(self, chunk_rows: int) -> int:
        threads, count = thread_count(), len(self.queries)
        most = min(
            _BLOCK_QUERIES,
            _BOUNDS_BYTES // (2 * chunk_rows * threads),
            _QUERY_BYTES // (8 * self.train.width),
        )
        share = max(-(-count // threads), _SMALLEST_TASK // (chunk_rows * self.sketch.code_bytes))
        return round_up(max(1, min(most, share)), TILE_ROWS)

    def _bounds_buffer(self, shape: tuple[int, int]) -> NDArray[np.uint16]:
        """Each thread keeps its own, so that the pages are not faulted in again for every block."""
        size = shape[0] * shape[1]
        if len(getattr(self._buffers, "bounds", ())) < size:
            self._buffers.bounds = aligned_empty((size,), np.uint16)
        buffer: NDArray[Any] = self._buffers.bounds
        return buffer[:size].reshape(shape)

    def _search_block(self, block: slice, chunk: slice, coded: Coded) -> int:
        train, queries = self.train.select(chunk), self.queries.select(block)
        kept = {} if self._kept is None else self._kept
        if block.start not in kept:
            kept[block.start] = self.sketch.code_queries(queries)
        words, facts, _ = kept[block.start]
        padded = len(coded.biases)
        bounds = self._bounds_buffer((len(words), padded))
        partial = aligned_empty((len(words), coded.words.shape[2]), words.dtype)
        bounder(self.sketch.code_type)(tuple(coded), words, facts, partial, bounds)

        values = queries.as_queries(train)
        heaps = self.distances[block], self.indices[block]
        minima = aligned_empty((minima_count(self.k, padded),), np.uint16)
        measured = refiner(self.metric, values.dtype == np.uint8)(
            (train.bits, train.rows, train.squares, chunk.start),
            (values, queries.squares, facts),
            bounds,
            self.sketch.gain,
            heaps,
            (
                minima,
                np.full(len(queries), -1, np.intp),
                np.zeros(BATCH, np.intp),
                np.zeros(BATCH, np.intp),
                np.empty(BATCH),
            ),
        )
        if chunk.stop == len(self.train):
            sort_heaps(*heaps)
        return measured

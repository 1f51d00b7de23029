"""One pass over the training rows: code a chunk, then bound and refine blocks of queries in threads."""

import threading
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from imgcls.kernels.cpu import TILE_ROWS
from imgcls.kernels.memory import aligned_empty, round_up
from imgcls.kernels.search.bounds import SLAB_RUNS, bounder
from imgcls.kernels.search.refine import SCAN, refiner, refining_scratch, sort_heaps
from imgcls.kernels.search.rows import Rows
from imgcls.kernels.search.sketch import Coded, Sketch
from imgcls.support.progress import Advance
from imgcls.support.threads import map_threads, spans, thread_count

_CHUNK_ROWS = 2**16
_CHUNK_BYTES = 192 * 2**20
_CHUNK_BYTES_PER_QUERY = 2**17  # for a few queries, fresh memory costs more than extra chunks do
_KEPT_BYTES = 64 * 2**20
_KEYS_BYTES = 64 * 2**20  # over all threads
_QUERY_BYTES = 2**25  # of one block of queries, as they are measured
_BLOCK_QUERIES = 192
_SMALLEST_TASK = 2**26  # code bytes times queries; less is not worth a thread


class PrunedSearch:
    def __init__(self, sketch: Sketch, train: Rows, queries: Rows, k: int, metric: str) -> None:
        self.sketch, self.train, self.queries, self.k, self.metric = sketch, train, queries, k, metric
        self.distances = np.full((len(queries), k), np.inf)
        self.indices = np.full((len(queries), k), np.iinfo(np.int64).max)
        self.measured = 0
        """Pairs that the bounds could not rule out."""
        self._coded_queries: dict[int, Coded] = {}
        self._buffers = threading.local()

    def run(self, advance: Advance = lambda _: None) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
        """Each query's k nearest, in order, L2 still squared. `advance` counts queries."""
        chunk_rows = self._chunk_size()
        space = aligned_empty((chunk_rows * self.sketch.code_bytes,), np.uint8)
        blocks = spans(len(self.queries), self._block_size(chunk_rows))
        for chunk in spans(len(self.train), chunk_rows):
            coded = self.sketch.code_train(self.train.select(chunk), space)
            self.measured += sum(map_threads(partial(self._search_block, chunk, coded, advance), blocks))
        return self.distances, self.indices

    def _chunk_size(self) -> int:
        budget = min(_CHUNK_BYTES, _CHUNK_BYTES_PER_QUERY * max(len(self.queries), 128))
        chunks = -(-len(self.train) // max(SCAN, min(_CHUNK_ROWS, budget // self.sketch.code_bytes)))
        return round_up(-(-len(self.train) // chunks), SCAN)

    def _block_size(self, chunk_rows: int) -> int:
        threads, size = thread_count(), self.queries.select(slice(1)).as_queries(self.train).nbytes
        most = min(_BLOCK_QUERIES, _KEYS_BYTES // (2 * chunk_rows * threads), _QUERY_BYTES // size)
        share = max(-(-len(self.queries) // threads), _SMALLEST_TASK // (chunk_rows * self.sketch.code_bytes))
        return round_up(max(1, min(most, share)), TILE_ROWS)

    def _keys_buffer(self, queries: int, rows: int) -> NDArray[np.uint16]:
        """Each thread keeps its own, so that the pages are not faulted in again for every block."""
        if len(getattr(self._buffers, "keys", ())) < queries * rows:
            self._buffers.keys = aligned_empty((queries * rows,), np.uint16)
        buffer: NDArray[Any] = self._buffers.keys
        return buffer[: queries * rows].reshape(queries, rows)

    def _codes_of(self, block: slice) -> Coded:
        """Kept for the next chunk if they are short, which is also when they were dear to make."""
        coded = self._coded_queries.get(block.start) or self.sketch.code_queries(self.queries.select(block))
        if len(self.queries) * self.sketch.code_bytes <= _KEPT_BYTES:
            self._coded_queries[block.start] = coded
        return coded

    def _search_block(self, chunk: slice, coded: Coded, advance: Advance, block: slice) -> int:
        train, queries = self.train.select(chunk), self.queries.select(block)
        words, facts, _ = self._codes_of(block)
        keys = self._keys_buffer(len(words), len(coded.biases))
        scratch = tuple(
            aligned_empty((n, coded.words.shape[2]), words.dtype) for n in (len(words), SLAB_RUNS)
        )
        bounder(self.sketch.code_type)(tuple(coded), words, facts, scratch, keys)

        values = queries.as_queries(train)
        heaps = self.distances[block], self.indices[block]
        measured = refiner(self.metric, values.dtype == np.uint8)(
            (train.bits, train.rows, train.squares, chunk.start),
            (values, queries.squares, facts),
            keys,
            self.sketch.gain,
            heaps,
            refining_scratch(len(queries), keys.shape[1], self.k),
        )
        if chunk.stop == len(self.train):
            sort_heaps(*heaps)
        before, after = (len(queries) * row // len(self.train) for row in (chunk.start, chunk.stop))
        advance(after - before)
        return measured

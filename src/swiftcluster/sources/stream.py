"""Chunks that are read again for every pass, as far as memory cannot keep them."""

import collections
import math
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np

from swiftcluster.compiler.team import Team
from swiftcluster.core.source import Result
from swiftcluster.numeric import Array
from swiftcluster.sources.budget import Budget
from swiftcluster.sources.chunks import Chunk
from swiftcluster.sources.spool import Spool
from swiftcluster.sources.stored import Stored, rows_from

_FEWEST_RUNS = 128  # For the first rows of each chunk to stand for all.

_Done = tuple[Any, Array | None, Array | None]  # An answer, and any centres with their labels.


class Stream(NamedTuple):
    """Stored rows with their weights, and what it takes to work on them."""

    values: Stored
    weights: Stored | None
    budget: Budget
    row_bytes: int
    tally_bytes: int
    copied: bool = True  # Whether rows are prepared into float64.
    share: float = 1  # Of each chunk, that is read.

    @property
    def value_bytes(self) -> int:
        """Of a prepared row."""
        return self.values.columns * (8 if self.copied else max(4, self.values.dtype.itemsize))

    @property
    def sample_rows(self) -> int:
        return self.budget.sample // (self.value_bytes + self.row_bytes // 8 + 48)

    @property
    def starts(self) -> range:
        size = self.budget.chunk_rows(self.values.columns, self.row_bytes)
        return range(0, self.values.count, size)

    def chunk(self, start: int, buffer: Array | None = None) -> Chunk:
        """One that is read into a `buffer` lasts for a single job."""
        stop = min(start + self.starts.step, self.values.count)
        stop = start + math.ceil((stop - start) * self.share)
        if buffer is None:
            values = rows_from(self.values, start, stop)
        else:
            self.values.read(start, values := buffer[: stop - start])
        weights = None
        if self.weights:
            weights = rows_from(self.weights, start, stop).ravel().astype(np.float64, copy=False)
        return Chunk(values, weights, start, once=buffer is not None)


class StreamStore:
    """Each thread reads a chunk and works on it while it is in cache. One more reads ahead.

    Every pass counts afresh, so no bit of an answer depends on which chunks were kept.
    """

    afresh = True

    def __init__(self, stream: Stream, threads: int, keep: bool = True) -> None:
        self._stream, self.sample_rows, self._all_threads = stream, stream.sample_rows, threads
        # A block has drafts beside its tally, and finished tallies wait their turn.
        chunk_bytes = stream.starts.step * stream.row_bytes + 6 * stream.tally_bytes
        affordable = max(1, stream.budget.working // chunk_bytes)
        busy = min(threads, affordable, len(stream.starts))
        self._readers = min(busy + (threads > 1), affordable)
        self._cores, self._threads = threading.Semaphore(busy), threads // busy
        self._keep = stream.starts[: keep * stream.budget.kept // chunk_bytes]
        self._kept: dict[int, tuple[Chunk, Team]] = {}
        self._buffers: list[Array] = []
        self._remembers = keep
        self._last: tuple[Array, Spool] | None = None

    def thinned(self, share: float) -> "StreamStore | None":
        if len(self._stream.starts) < _FEWEST_RUNS:
            return None
        return StreamStore(self._stream._replace(share=share), self._all_threads, keep=False)

    def remembered(self, centers: Array) -> Stored | None:
        """Each row's nearest centre, or k for none, if the last pass was for these centres."""
        known = self._last and np.array_equal(self._last[0], centers)
        return self._last[1].stored() if self._last and known else None

    def each(self, job: Callable[..., Result], *arguments: Any) -> Iterator[Result]:
        budget, centers, self._last = self._stream.budget, None, None
        labels = Spool(budget.answers, budget.scratch)
        for answer, assigned, narrow in self._in_order(job, arguments):
            centers = centers if assigned is None else assigned
            if narrow is not None:
                labels.append(narrow)
            yield answer
        if centers is not None and labels.count == self._stream.values.count:
            self._last = centers, labels

    def _in_order(self, job: Callable[..., Any], arguments: tuple[Any, ...]) -> Iterator[_Done]:
        self._stream.values.check()
        first, *others = self._stream.starts
        # In the caller's thread, whose clock stands still if a kernel has to be compiled.
        yield self._run(first, job, arguments)
        pool = ThreadPoolExecutor(self._readers, thread_name_prefix="swiftcluster-reader")
        pending: collections.deque[Future[_Done]] = collections.deque()
        try:
            for start in others:
                pending.append(pool.submit(self._run, start, job, arguments))
                if len(pending) > 2 * self._readers:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)
        self._stream.values.check()

    def _run(self, start: int, job: Callable[..., Any], arguments: tuple[Any, ...]) -> _Done:
        stream = self._stream
        if start in self._keep:
            if start not in self._kept:
                self._kept[start] = stream.chunk(start), Team(self._threads)
            chunk, team = self._kept[start]
            chunk.forget_sums()
            with self._cores:
                return self._done(chunk, job(chunk, team, *arguments))
        try:
            buffer = self._buffers.pop()
        except IndexError:
            buffer = np.empty((stream.starts.step, stream.values.columns), stream.values.dtype)
        try:
            chunk = stream.chunk(start, buffer)
            with self._cores, Team(self._threads) as team:
                return self._done(chunk, job(chunk, team, *arguments))
        finally:
            self._buffers.append(buffer)

    def _done(self, chunk: Chunk, answer: Any) -> _Done:
        """With the labels in a byte or two each, so that the last pass need not be repeated."""
        block = chunk.block
        if not self._remembers or block is None or (centers := block.assigned) is None:
            return answer, None, None
        labels = block.assign(centers).astype(np.min_scalar_type(len(centers)))
        if chunk.kept is not None:
            some, labels = labels, np.full(len(chunk.kept), len(centers), labels.dtype)
            labels[chunk.kept] = some
        return answer, centers, labels

    def forget_sums(self) -> None:
        """None are remembered."""

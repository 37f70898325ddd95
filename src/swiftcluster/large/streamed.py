"""Stored rows as a dataset: streamed by this process, or sent to a cluster chunk by chunk."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from swiftcluster.inputs import arrays
from swiftcluster.inputs.layout import Layout
from swiftcluster.inputs.predictor import Predictor
from swiftcluster.kernels.machine.language import Array
from swiftcluster.kernels.machine.team import usable_cpus
from swiftcluster.large.chunked import ChunkedDataset
from swiftcluster.sources.budget import Budget
from swiftcluster.sources.chunks import Store
from swiftcluster.sources.spool import Spool
from swiftcluster.sources.stored import rows_from
from swiftcluster.sources.stream import Stream, StreamStore


class StreamedDataset(ChunkedDataset):
    def __init__(self, layout: Layout, stream: Stream, client: Any, threads: int | None) -> None:
        self.layout, self.count, self.weight = layout, stream.values.count, stream.values.count
        self._stream, self._client, self._threads = stream, client, threads
        if weights := stream.weights:
            self.weight = heaviest = 0.0
            for start in stream.starts:
                some = rows_from(weights, start, start + stream.starts.step).ravel()
                heaviest = max(heaviest, arrays.heaviest_of(some, start))
                self.weight += float(some.sum(dtype=np.float64))
            arrays.check_heaviest(heaviest)

    def store(self, threads: int, passes: bool = True) -> Store:
        if self._client is None or not passes:
            return StreamStore(self._stream, threads, keep=passes)
        from swiftcluster.sources.cluster import scattered

        return scattered(self._client, self._stream, self._threads)

    def group_ids(
        self, predictor: Predictor, labels: Callable[[Store | None], Iterable[Array]]
    ) -> Array:
        # Workers answer all at once, which the memory limit may not allow.
        local = self._client and self.store(self._threads or usable_cpus(), passes=False)
        return collected(labels(local), self._stream.budget)


def collected(pieces: Iterable[Array], budget: Budget) -> Array:
    """Pieces end to end: in memory, or else as a map of a scratch file."""
    spool = Spool(budget.answers, budget.scratch)
    for piece in pieces:
        spool.append(piece)
    return spool.array()

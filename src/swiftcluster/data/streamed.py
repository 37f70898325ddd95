"""Stored rows as a dataset: streamed by this process, or sent to a cluster chunk by chunk."""

import functools
from typing import TYPE_CHECKING, Any

import numpy as np

from swiftcluster.compiler.team import usable_cpus
from swiftcluster.data import arrays
from swiftcluster.data.chunked import ChunkedDataset, ChunkJobs
from swiftcluster.data.predictor import Predictor
from swiftcluster.data.schema import Schema
from swiftcluster.numeric import Array
from swiftcluster.sources.budget import Budget, row_bytes
from swiftcluster.sources.chunks import Store
from swiftcluster.sources.spool import collected
from swiftcluster.sources.stored import Stored, rows_from
from swiftcluster.sources.stream import Stream, StreamStore

if TYPE_CHECKING:
    from swiftcluster.data.opening import Request


class StreamedDataset(ChunkedDataset):
    def __init__(
        self, schema: Schema, values: Stored, weights: Stored | None, request: "Request"
    ) -> None:
        groups, copied = request.groups, request.copied
        size = row_bytes(values.columns, values.dtype.itemsize, groups, copied)
        stream = Stream(
            values, weights, request.budget, size, 8 * groups * (values.columns + 16), copied
        )
        self.schema, self.count, self.weight = schema, values.count, values.count
        self._stream, self._client, self._threads = stream, request.client, request.threads
        if weights:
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

    def group_ids(self, store: Store, rows: ChunkJobs, predictor: Predictor) -> Any:
        numbers, budget = predictor.tie_order, self._stream.budget
        centers = predictor.centers.take(numbers, 0)
        if not isinstance(store, StreamStore):  # Workers answer all at once, which may not fit.
            store = self.store(self._threads or usable_cpus(), passes=False)
        elif labels := store.remembered(centers):
            return functools.partial(_renumbered, labels, np.append(numbers, np.int32(-1)), budget)
        return collected(store.each(rows.labels, centers, numbers), budget)


def _renumbered(labels: Stored, numbers: Array, budget: Budget) -> Array:
    step = budget.chunk_rows(1, 16)
    runs = (rows_from(labels, start, start + step) for start in range(0, labels.count, step))
    return collected((numbers.take(run.ravel()) for run in runs), budget)

"""`Table`: files, a frame or a stream of batches, as clean batches."""

import collections
import dataclasses
import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from swiftcluster.data import arrays, kinds
from swiftcluster.formats.arrow_columns import decoded_bytes
from swiftcluster.formats.batch import Batch, ReadOptions, joined
from swiftcluster.formats.cleaning.cells import CleanBatch, cleaned
from swiftcluster.formats.files import InputFile, find_files
from swiftcluster.formats.frames import frame_batches
from swiftcluster.formats.limits import COLUMN_BYTES, GROWTH, check_shape
from swiftcluster.formats.reading import in_order_of, read_file
from swiftcluster.sources.budget import UNLIMITED, Budget

_ROW_BYTES = 64  # A row's group, bounds and distance.


class Table:
    """Iterating gives every column of every row, in batches that have the same columns.

    A table that fits the budget is read once and held, with one batch for each file. One that is
    `large` is read again for each iteration, which a stream of batches allows only once.
    """

    def __init__(self, data: Any, budget: Budget, options: ReadOptions | None = None) -> None:
        """`data` is whatever `ClusterModel` takes as a table, or a list of `InputFile`s."""
        self.budget, self._options, self._data = budget, options or ReadOptions(), data
        found = isinstance(data, list) and isinstance(data[0], InputFile)
        self.files: list[InputFile] = data if found else find_files(kinds.paths_in(data) or [])
        self._started = False
        rest, held, cost = self._read(), collections.deque[Batch](), 0
        least = GROWTH * sum(file.stamp.size for file in self.files if file.stamp)
        for batch in rest:
            held.append(batch)
            size = decoded_bytes(batch.stored) if batch.matrix is None else batch.matrix.nbytes
            cost += GROWTH * size + _ROW_BYTES * batch.count
            cost += len(batch.stored) * COLUMN_BYTES // (16 if batch.first_row else 1)
            if max(cost, least) > budget.usable and not _is_whole(batch):
                break
        else:
            self.large, self._unread = False, None
            self.held = list(self._cleaned(self._whole(held)))
            self.first = self.held[0]
            return
        self.large = True
        begun = itertools.chain((held.popleft() for _ in range(len(held))), rest)
        self._unread = self._cleaned(begun)
        self.first = next(self._unread)
        self.held = [self.first]

    def __iter__(self) -> Iterator[CleanBatch]:
        if not self.large:
            return iter(self.held)
        unread, self._unread = self._unread, None
        return itertools.chain(self.held, unread) if unread else self._cleaned(self._read())

    def batches(self) -> Iterator[Batch]:
        """The batches as they were read, without the work of cleaning them."""
        return self._ordered(self._read()) if self.large else (each.batch for each in self.held)

    def check(self) -> None:
        """Raises an error if a file has changed since it was found."""
        for file in self.files:
            if file.stamp:
                file.stamp.check()

    def _read(self) -> Iterator[Batch]:
        if not self.files:
            if self._started and not kinds.is_frame(self._data):
                raise ValueError(
                    "the batches are above the memory limit, and can be read only once"
                )
            self._started = True
            yield from _numbered(_batches_in(self._data, self.budget))
            return
        try:
            for file in self.files:
                yield from _numbered(read_file(file, self._options, self.budget))
        except (ValueError, OSError):
            self.check()  # A file that is being rewritten looks damaged.
            raise
        self.check()

    def _whole(self, batches: collections.deque[Batch]) -> Iterator[Batch]:
        """Each file as one batch, so that all of it bears on how its cells are read."""
        if not self.files:
            yield from batches
        while self.files and batches:
            own = [batches.popleft()]
            while (
                batches
                and (batches[0].first_row or not own[-1].count)
                and batches[0].source == own[0].source
            ):
                own.append(batches.popleft())
            if own[0].names != own[-1].names:
                check_shape(
                    own[0].source, sum(b.count for b in own), len(own[-1].names), self.budget
                )
            yield joined([batch for batch in own if batch.count or batch.notes] or own)

    def _ordered(self, batches: Iterator[Batch]) -> Iterator[Batch]:
        first, rows = None, 0
        for batch in batches:
            first = first or dataclasses.replace(
                batch, stored=[c[:0] for c in batch.stored], objects=None
            )
            if (batch := in_order_of(first, batch)).count:
                rows += batch.count
                yield batch
        if first is None:
            raise ValueError("the data has 0 rows: there are no batches")
        if not rows and self.files:
            raise ValueError(f"{first.source} has {'a header but ' * first.named}no rows")
        if not rows:
            yield first

    def _cleaned(self, batches: Iterator[Batch]) -> Iterator[CleanBatch]:
        return cleaned(
            self._ordered(batches), self._options.decimal, len(self.files) > 1, self.large
        )


def _is_whole(batch: Batch) -> bool:
    """A frame that is used where it lies takes no more memory for being held."""
    return batch.in_memory and batch.matrix is not None and batch.named and not batch.first_row


def _numbered(batches: Iterator[Batch]) -> Iterator[Batch]:
    rows = 0
    for batch in batches:
        batch.first_row, rows = rows, rows + batch.count
        yield batch


def _batches_in(data: Any, budget: Budget) -> Iterator[Batch]:
    if kinds.is_frame(data):
        yield from frame_batches(data, None if budget is UNLIMITED else budget.text)
        return
    stream = hasattr(type(data), "__arrow_c_stream__")
    for part in pa.RecordBatchReader.from_stream(data) if stream else data:
        if kinds.is_frame(part):
            yield from frame_batches(part, budget.text)
        elif np.ndim(part) == 2 and not arrays.is_sparse(part):
            from swiftcluster.formats.tensors import matrix_batch

            # A loader may fill the same array again.
            matrix = np.array(arrays.as_matrix(part, "a batch"))
            yield matrix_batch(matrix, "the data", in_memory=True)
        else:
            raise TypeError(
                f"a batch must be a table or a dense matrix, not {part!r:.40}; "
                "to pass single rows, put them in a list"
            )

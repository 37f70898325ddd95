"""Choosing between memory, streaming and a cluster."""

from typing import Any, NamedTuple

import numpy as np

from swiftcluster.data import arrays, kinds, schema
from swiftcluster.data.dataset import Dataset, MemoryDataset
from swiftcluster.data.schema import Schema
from swiftcluster.data.streamed import StreamedDataset
from swiftcluster.sources.budget import Budget, budget_of, row_bytes
from swiftcluster.sources.stored import HeldArray, Stored, rows_from
from swiftcluster.sources.stream import Stream


class Request(NamedTuple):
    """The options of a model that bear on where its rows are kept."""

    weights: Any
    columns: Any
    column_names: Any
    categorical: Any
    group_size: Any
    groups: int
    copied: bool  # Whether preparing the rows makes a copy of them.
    room: kinds.Room
    client: Any
    threads: int | None

    @property
    def budget(self) -> Budget:
        return budget_of(*self.room)

    def stream(self, values: Stored, weights: Stored | None) -> Stream:
        size = row_bytes(values.columns, values.dtype.itemsize, self.groups, self.copied)
        return Stream(
            values, weights, self.budget, size, 8 * self.groups * (values.columns + 16), self.copied
        )

    def refuse_size_limits(self, what: str) -> None:
        if self.group_size is not None:
            raise ValueError(
                "group_size weighs all rows against each other, so they must be in one process's "
                f"memory; it cannot be combined with {what}"
            )


def dataset_for(data: Any, request: Request) -> Dataset:
    if paths := kinds.paths_in(data):
        from swiftcluster.data.files import read_files

        data, request = read_files(paths, request)
    elif request.columns is not None:
        raise ValueError("columns is for files; select the columns of other data before passing it")
    if kinds.is_dask(data):
        from swiftcluster.data.dask_data import dask_dataset

        return dask_dataset(data, request)
    if isinstance(data, kinds.StoredRows):
        columns = schema.named(data.values.columns, request.column_names)
        return _of_stored(columns, data.values, data.weights, request)
    if isinstance(data, np.memmap) and data.dtype.kind in "fiub" and request.categorical is None:
        # Checking its shape must not copy it, as making it a matrix might.
        width = arrays.as_matrix(data[:1] if data.ndim in (1, 2) else data).shape[1]
        columns, values = schema.named(width, request.column_names), data
    else:
        columns, values = schema.read(
            data, request.column_names, request.categorical, request.threads
        )
    if arrays.is_sparse(values):
        raise ValueError(
            "a sparse matrix is clustered where it is, so memory_limit, scratch and client do not "
            "apply to it; leave them out"
        )
    stored = HeldArray(values)
    insists = request.group_size is not None and request.room.memory_limit is None
    if request.client is None and (insists or _fits(stored, request)):
        return MemoryDataset(columns, arrays.by_rows(arrays.as_matrix(values)), request.weights)
    return _of_stored(columns, stored, None, request)


def _fits(values: Stored, request: Request) -> bool:
    stream = request.stream(values, None)
    return stream.budget.holds(values.count, stream.row_bytes)


def _of_stored(
    columns: Schema, values: Stored, weights: Stored | None, request: Request
) -> Dataset:
    if request.weights is not None:
        given = request.weights
        given = given if isinstance(given, np.memmap) else arrays.real_array(given, "weights")
        arrays.check_weights_shape(given.shape, values.count)
        weights = HeldArray(given)
    if request.client is None and _fits(values, request):
        matrix = arrays.as_matrix(rows_from(values, 0, values.count))
        numbers = weights and rows_from(weights, 0, values.count).ravel()
        return MemoryDataset(columns, matrix, numbers)
    request.refuse_size_limits("a cluster" if request.client else "data above the memory limit")
    return StreamedDataset(
        columns, request.stream(values, weights), request.client, request.threads
    )

"""From whatever a caller passes to a data set: in memory, streamed, or on a cluster."""

import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

from swiftcluster.data import arrays, kinds, options
from swiftcluster.data.dataset import Dataset, MemoryDataset
from swiftcluster.data.schema import EncodedRows, Schema, named_columns
from swiftcluster.errors import Option, OptionError
from swiftcluster.formats.files import array_files, find_files
from swiftcluster.sources.budget import UNLIMITED, Budget, budget_of, row_bytes
from swiftcluster.sources.stored import HeldArray, rows_in
from swiftcluster.wording import listed

_EXPECTED = "stored index", "weights", "excluded", "not asked for", "beside a vector column"


class Request(NamedTuple):
    """The options of a model that bear on how its rows are read, and where they are kept."""

    weights: Any = None
    columns: Any = None
    column_names: Any = None
    categorical: Any = None
    gaps: bool = False  # Whether values may be missing.
    limits: Option | None = None  # The one that limits the groups' sizes or weights, if any.
    groups: int = 1
    copied: bool = False  # Whether preparing the rows makes a copy of them.
    room: kinds.Room = kinds.NO_LIMIT
    client: Any = None
    threads: int | None = None
    ordered: Any = None
    missing_values: Any = None

    @property
    def names_columns(self) -> bool:
        """Whether any option takes the data to be a table."""
        given = self.columns, self.categorical, self.ordered, self.missing_values
        return isinstance(self.weights, str) or any(each is not None for each in given)

    @property
    def budget(self) -> Budget:
        return budget_of(*self.room)

    def refuse_size_limits(self, what: str) -> None:
        if self.limits:
            raise OptionError(
                self.limits,
                " weighs all rows against each other, so they must be in one process's "
                f"memory; it cannot be combined with {what}",
            )

    def wishes(self) -> Any:
        from swiftcluster.formats.cleaning.columns import Wishes

        columns = None if self.columns is None else options.as_names(self.columns, "columns")
        if self.column_names is not None:
            raise ValueError("column_names is for arrays; a table's columns already have names")
        labels = (
            () if self.categorical is None else options.as_names(self.categorical, "categorical")
        )
        weights = self.weights if isinstance(self.weights, str) else None
        codes = options.as_answers(self.ordered), options.as_codes(self.missing_values)
        return Wishes(columns, (), labels, weights, True, *codes)


def open_dataset(data: Any, request: Request) -> Dataset:
    if isinstance(data, EncodedRows):
        return placed(data, request)
    if kinds.is_dask(data):
        from swiftcluster.data.dask_data import dask_dataset

        return dask_dataset(data, request)
    weights, paths, by_name = request.weights, kinds.paths_in(data), request.names_columns
    if paths and (stored := not by_name and array_files(find_files(paths))):
        return placed(
            EncodedRows(Schema.of_array(stored.columns, request.column_names), stored), request
        )
    if not (paths or kinds.is_frame(data) or kinds.is_batches(data)):
        if not by_name:
            return _of_array(data, request)
        data, request = (
            named_columns(data, request.column_names),
            request._replace(column_names=None),
        )
    if weights is not None and not isinstance(weights, str):
        request = request._replace(weights=by_index_of(data, weights))
    return placed(rows_of_table(data, request), request)


def _of_array(data: Any, request: Request) -> Dataset:
    if not kinds.is_sliced(data):
        data, limited = arrays.by_rows(arrays.as_matrix(data)), request.room != kinds.NO_LIMIT
        if not limited and request.client is None:
            return MemoryDataset(
                Schema.of_array(data.shape[1], request.column_names), data, request.weights
            )
        if arrays.is_sparse(data):
            raise ValueError(
                "a sparse matrix is clustered where it is, so memory_limit, scratch and client do "
                "not apply to it; leave them out"
            )
    stored = HeldArray(data)
    return placed(
        EncodedRows(Schema.of_array(stored.columns, request.column_names), stored), request
    )


def rows_of_table(data: Any, request: Request, exclude: Sequence[str] = ()) -> EncodedRows:
    """`data` may be a `Table` already."""
    from swiftcluster.data.loading import load_table
    from swiftcluster.data.table import Table

    at_hand = request.room == kinds.NO_LIMIT and kinds.is_frame(data)
    budget = UNLIMITED if at_hand else request.budget
    table = data if isinstance(data, Table) else Table(data, budget)
    first, names = table.first.batch, request.column_names
    if not first.count:
        raise ValueError(f"the data has 0 rows, too few for {request.groups} groups")
    wishes = (request if first.named else request._replace(column_names=None)).wishes()
    wishes = wishes._replace(exclude=exclude)
    _, rows, choice, outline = load_table(table, wishes, request.gaps, request.threads)
    doubts = outline.doubts
    if left_out := [f"{a} ({why})" for a, why in choice.left_out.items() if why not in _EXPECTED]:
        doubts = [f"Left out {listed(left_out)}; choose the columns with columns=[...].", *doubts]
    for note in doubts:
        warnings.warn(note, stacklevel=4)
    if names is not None:
        rows = rows._replace(schema=Schema.of_array(rows.schema.width, names))
    return rows._replace(at_hand=at_hand and not rows.schema.categories)


def by_index_of(data: Any, weights: Any) -> Any:
    """A pandas Series of weights goes with the rows by its index, as it would in pandas."""
    indexed = all(hasattr(type(each), "iloc") for each in (data, weights))
    if not indexed or len(weights) != len(data) or weights.index.equals(data.index):
        return weights
    if not (
        weights.index.is_unique and data.index.is_unique and data.index.isin(weights.index).all()
    ):
        raise ValueError(
            "weights has another index than the data; give it the same one, or pass "
            "weights.to_numpy() to go by position"
        )
    return weights.reindex(data.index)


def placed(rows: EncodedRows, request: Request) -> Dataset:
    """The one choice between memory, a stream and a cluster, from the size of the encoded rows."""
    schema, values, weights, at_hand = rows
    if request.weights is not None and not isinstance(request.weights, str):
        given = request.weights
        given = given if kinds.is_sliced(given) else arrays.real_array(given, "weights")
        arrays.check_weights_shape(given.shape, values.count)
        weights = HeldArray(given)
    size = row_bytes(values.columns, values.dtype.itemsize, request.groups, request.copied)
    unlimited = request.room.memory_limit is None and (at_hand or request.limits is not None)
    if request.client is None and (unlimited or request.budget.holds(values.count, size)):
        matrix = arrays.by_rows(arrays.as_matrix(rows_in(values)), any_size=at_hand)
        return MemoryDataset(schema, matrix, weights and rows_in(weights).ravel())
    request.refuse_size_limits("a cluster" if request.client else "data above the memory limit")
    from swiftcluster.data.streamed import StreamedDataset

    return StreamedDataset(schema, values, weights, request)

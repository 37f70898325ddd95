"""The three forms that many problems come in: one array, a list, and a table with a key column."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import numpy as np

from swiftcluster.data import arrays, kinds
from swiftcluster.data.arrays import Matrix
from swiftcluster.data.dataset import Dataset, MemoryDataset
from swiftcluster.data.opening import Request, by_index_of, open_dataset, placed, rows_of_table
from swiftcluster.data.schema import EncodedRows, Schema, named_columns
from swiftcluster.errors import Option, OptionError
from swiftcluster.numeric import Array
from swiftcluster.sources.budget import UNLIMITED
from swiftcluster.sources.stored import HeldArray

# The options that say how the caller's data becomes rows of numbers.
READING = "weights", "columns", "column_names", "categorical", "ordered", "missing_values"


class Problems(Protocol):
    keys: list[Any] | None  # What each problem is called, unless by its position.
    counts: Array  # Of each problem's rows.
    widths: Array  # Of each problem's matrix, or 0 unless it is dense and in memory.

    def padded(self, chosen: Array) -> tuple[Array, Array | None]:
        """Some problems of one width as problems x rows x columns, and their weights."""

    def arguments(self, problem: int) -> tuple[Any, dict[str, Any]]:
        """The data and the reading options of one problem, for `ClusterModel`."""


def named_error(error: Exception, keys: list[Any] | None, problem: int) -> Exception:
    """The error again, saying which problem it is about."""
    name = f"problem {problem if keys is None else keys[problem]!r:.60}: "
    if isinstance(error, OptionError):
        return OptionError(name, *error.args)
    return (TypeError if isinstance(error, TypeError) else ValueError)(f"{name}{error}")


class StackedProblems:
    """An array of problems x rows x columns, or of problems x rows."""

    def __init__(self, data: Any, request: Request) -> None:
        values = arrays.real_array(data, "the data")
        if values.ndim not in (2, 3) or not values.shape[-1]:
            raise ValueError(
                f"the data has shape {values.shape}; give problems x rows x columns, "
                "or problems x rows for one variable"
            )
        if request._replace(weights=None).names_columns:
            raise ValueError(
                "categorical and columns are for tables, as are ordered and missing_values; "
                "pass a list of them"
            )
        self._values = values if values.ndim == 3 else values[..., None]
        problems, rows, width = self._values.shape
        self._schema, self._weights = Schema.of_array(width, request.column_names), None
        if request.weights is not None:
            weights = arrays.real_array(request.weights, "weights")
            if weights.shape not in ((problems, rows), (rows,)):
                raise ValueError(
                    f"weights has shape {weights.shape}; give {(problems, rows)}, "
                    f"or {(rows,)} for all problems to share"
                )
            self._weights = np.broadcast_to(weights.copy(), (problems, rows))
        self.keys: list[Any] | None = None
        self.counts, self.widths = np.full(problems, rows), np.full(problems, width)

    def padded(self, chosen: Array) -> tuple[Array, Array | None]:
        run = slice(chosen[0], chosen[-1] + 1)  # Problems of one shape are batched in order.
        return self._values[run], None if self._weights is None else self._weights[run]

    def arguments(self, problem: int) -> tuple[Any, dict[str, Any]]:
        weights = None if self._weights is None else self._weights[problem]
        return _for_model(self._schema, self._values[problem], weights)


class ListedProblems:
    """A list, or a mapping from keys, of anything that `ClusterModel` takes."""

    def __init__(self, data: Sequence[Any] | Mapping[Any, Any], request: Request) -> None:
        self.keys = list(data) if isinstance(data, Mapping) else None
        items = list(data.values() if isinstance(data, Mapping) else data)
        self._problems: list[Any] = []  # A `MemoryDataset`, or else the arguments of a model.
        self.counts, self.widths = np.zeros(len(items), np.int64), np.zeros(len(items), np.int64)
        for problem, weights in enumerate(self._each_weights(request.weights, len(items))):
            try:
                self._add(items[problem], request._replace(weights=weights))
            except (TypeError, ValueError) as error:
                raise named_error(error, self.keys, problem) from None

    def _each_weights(self, weights: Any, problems: int) -> Sequence[Any]:
        if weights is None or isinstance(weights, str):
            return [weights] * problems
        if isinstance(weights, Mapping) and self.keys and set(weights) == set(self.keys):
            return [weights[key] for key in self.keys]
        if not isinstance(weights, list | tuple | np.ndarray) or len(weights) != problems:
            raise ValueError(f"weights must have an entry for each of the {problems} problems")
        return list(weights)

    def _add(self, data: Any, request: Request) -> None:
        if np.isscalar(data) and not isinstance(data, str):
            raise TypeError(f"it is {data!r:.40}, not rows; for one problem, use ClusterModel")
        dataset = open_dataset(data, request) if kinds.is_at_hand(data) else None
        if not isinstance(dataset, MemoryDataset):
            self._problems.append((data, {name: getattr(request, name) for name in READING}))
            return
        first = self._problems[0] if self._problems else None
        if isinstance(first, MemoryDataset) and _reordered(dataset.schema, first.schema):
            dataset = MemoryDataset(first.schema, first.schema.matrix(data), dataset.weights)
        self.counts[len(self._problems)] = dataset.count
        if not arrays.is_sparse(dataset.values):
            self.widths[len(self._problems)] = dataset.schema.width
        self._problems.append(dataset)

    def padded(self, chosen: Array) -> tuple[Array, Array | None]:
        datasets = [self._problems[problem] for problem in chosen.tolist()]
        shape = len(chosen), self.counts[chosen].max(), self.widths[chosen[0]]
        values = np.zeros(shape, np.result_type(*{each.values.dtype for each in datasets}))
        weights = np.ones(shape[:2]) if any(each.weights is not None for each in datasets) else None
        for place, dataset in enumerate(datasets):
            values[place, : dataset.count] = dataset.values
            if weights is not None and dataset.weights is not None:
                weights[place, : dataset.count] = dataset.weights
        return values, weights

    def arguments(self, problem: int) -> tuple[Any, dict[str, Any]]:
        held = self._problems[problem]
        if isinstance(held, MemoryDataset):
            return _for_model(held.schema, held.values, held.weights)
        return held


def _reordered(one: Schema, other: Schema) -> bool:
    names, others = one.columns or (), other.columns or ()
    return names != others and set(names) == set(others)


class KeyedProblems:
    """One table, with a problem for each value of a column, in ascending order of the values."""

    def __init__(self, data: Any, by: Any, request: Request) -> None:
        dataset, keys, numbers = _keyed(data, by, request)
        if not isinstance(dataset, MemoryDataset):
            raise ValueError("by needs all the rows in memory, and these are too many; split them")
        self.dataset = dataset
        if len(numbers) != dataset.count:
            raise ValueError(
                f"by has {len(numbers)} entries; give one for each of the {dataset.count} rows"
            )
        if not request.gaps and (numbers < 0).any():
            cause = f"by has no value in row {numbers.argmin()}; fill it in, or fit with "
            raise OptionError(cause, Option("missing", "ignore"), " to give such rows group -1")
        self.keys: list[Any] | None = keys
        self.counts = np.bincount(numbers + 1, minlength=len(keys) + 1)[1:]
        # The table's row numbers, problem by problem.
        self.rows = numbers.argsort(kind="stable")[len(numbers) - self.counts.sum() :]
        self._starts = np.cumsum(self.counts) - self.counts
        sparse = arrays.is_sparse(self.dataset.values)
        self.widths = np.full(len(keys), 0 if sparse else self.dataset.schema.width)

    def rows_of(self, problem: int) -> Array:
        return self.rows[self._starts[problem] :][: self.counts[problem]]

    def padded(self, chosen: Array) -> tuple[Array, Array | None]:
        places = self._starts[chosen, None] + np.arange(self.counts[chosen].max())
        rows, weights = self.rows.take(places, mode="clip"), self.dataset.weights
        return self.dataset.values[rows], None if weights is None else weights[rows]

    def arguments(self, problem: int) -> tuple[Any, dict[str, Any]]:
        rows, whole = self.rows_of(problem), self.dataset
        weights = None if whole.weights is None else whole.weights[rows]
        return _for_model(whole.schema, whole.values[rows], weights)

    def name_fault(self, problem: int, gaps: bool) -> None:
        """Raises an error for a bad value in the problem, with its row number in the table."""
        values, origins = self.dataset.values, self.dataset.schema.origins
        if not arrays.is_sparse(values):
            rows = self.rows_of(problem)
            for row in rows[~(np.abs(values[rows], dtype=np.float64) < 1e100).all(1)].tolist():
                arrays.check_values(values[row : row + 1], columns=origins, gaps=gaps, start=row)


def _keyed(data: Any, by: Any, request: Request) -> tuple[Dataset, list[Any], Array]:
    """All the rows, the distinct values of `by` in order, and each row's place among those."""
    from swiftcluster.data.table import Table
    from swiftcluster.each.keys import keys_of

    if kinds.is_dask(data):
        raise TypeError("by needs all the rows in memory; compute the Dask collection first")
    if not isinstance(by, str | int):
        if all(hasattr(type(each), "iloc") for each in (data, by)) and not by.index.equals(
            data.index
        ):
            raise ValueError("by has another index than the data; give it the same one")
        whole = data._replace(at_hand=True) if isinstance(data, EncodedRows) else data
        return open_dataset(whole, request), *keys_of(Table({"by": by}, UNLIMITED), "by")
    if not (kinds.paths_in(data) or kinds.is_frame(data) or kinds.is_batches(data)):
        data, request = (
            named_columns(data, request.column_names),
            request._replace(column_names=None),
        )
    table = Table(data, UNLIMITED)
    name = table.first.batch.require(str(by), "by")
    if not isinstance(request.weights, str | None):
        request = request._replace(weights=by_index_of(data, request.weights))
    rows = rows_of_table(table, request, exclude=[name])
    return placed(rows._replace(at_hand=True), request), *keys_of(table, name)


def _for_model(schema: Schema, values: Matrix, weights: Array | None) -> tuple[Any, dict[str, Any]]:
    if arrays.is_sparse(values):
        return values, {"weights": weights, "column_names": schema.names}
    return EncodedRows(schema, HeldArray(values), at_hand=True), {"weights": weights}


def problems_of(data: Any, by: Any, request: Request) -> Problems:
    if by is not None:
        return KeyedProblems(data, by, request)
    ragged = isinstance(data, np.ndarray) and data.dtype == object and data.ndim == 1
    if ragged or (isinstance(data, list | tuple | Mapping) and not arrays.is_sparse(data)):
        return ListedProblems(data, request)
    if kinds.is_frame(data) or arrays.is_sparse(data) or kinds.paths_in(data):
        raise TypeError(
            "the data is one table; say which problem each row is in with by=, or pass a list"
        )
    return StackedProblems(data, request)

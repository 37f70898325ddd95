"""Tables of named columns: data frames through narwhals, and mappings from name to column."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import numpy as np

from swiftcluster.cpu.columns import interleaved
from swiftcluster.data import arrays, options, vectors
from swiftcluster.numeric import Array

_TABLE_MARKS = ("columns", "to_frame", "__arrow_c_stream__")


class Table(Protocol):
    names: tuple[str, ...]
    count: int

    def matrix(self, names: Sequence[str], threads: int | None) -> Array:
        """Numeric columns side by side, with NaN for a missing value."""

    def cells(self, name: str) -> list[Any]:
        """A column as Python values, with None or NaN for a missing one."""

    def vector_names(self) -> list[str]:
        """The columns that hold a list of numbers in each row."""

    def raw(self, name: str) -> Any:
        """A column as a sequence, converted as little as possible."""


def as_table(data: Any) -> Table | None:
    """`data` as a table, if it is one. narwhals is imported only for what looks like a frame."""
    if isinstance(data, np.ndarray):
        fields = data.dtype.names
        return Columns({name: data[name] for name in fields}) if fields else None
    if isinstance(data, Mapping) and not arrays.is_sparse(data):  # The DOK format is a dict.
        return Columns(data)
    if not any(hasattr(type(data), mark) for mark in _TABLE_MARKS):
        return None
    import narwhals as nw

    try:
        frame = nw.from_native(data, pass_through=True, allow_series=True)
    except nw.exceptions.DuplicateError:
        options.as_names(getattr(data, "column_names", data.columns), "the data")
        raise
    if isinstance(frame, nw.LazyFrame):
        raise TypeError("the data is a lazy frame; collect it first")
    if isinstance(frame, nw.Series):
        frame = frame.alias("0" if frame.name in (None, "") else frame.name).to_frame()
    elif not isinstance(frame, nw.DataFrame):
        if not hasattr(data, "__arrow_c_stream__"):
            return None
        frame = nw.from_arrow(data, backend="pyarrow")
    return Frame(frame)


def _not_numeric(name: str, kind: str) -> TypeError:
    return TypeError(
        f"column {name!r} holds {kind}, not numbers; leave it out, convert it, "
        f"or fit with categorical=[{name!r}]"
    )


def _nested(name: str) -> TypeError:
    return TypeError(
        f"column {name!r} holds several values in each row; leave it out, or spread it over "
        "several columns"
    )


def _numbers(column: Any, name: str) -> Array:
    try:
        numbers = np.asanyarray(column)
    except ValueError:
        raise _nested(name) from None
    if numbers.ndim != 1:
        raise _nested(name)
    if numbers.dtype.kind in "UST":
        raise _not_numeric(name, "text")
    if numbers.dtype.kind == "O":
        text = next((cell for cell in numbers if isinstance(cell, str)), None)
        if text is not None:
            raise _not_numeric(name, f"text such as {text!r:.40}")
    return arrays.real_array(numbers, f"column {name!r}")


class Columns:
    """A mapping from names to sequences of equal length."""

    def __init__(self, columns: Mapping[Any, Any]) -> None:
        self.names = options.as_names(columns, "the data")
        self._columns = dict(zip(self.names, columns.values(), strict=True))
        self.count = 0
        for name, column in self._columns.items():
            shaped = getattr(column, "ndim", 1) in ((1, 2) if type(column) is np.ndarray else (1,))
            if not shaped or isinstance(column, str | Mapping) or not hasattr(column, "__len__"):
                raise TypeError(f"column {name!r} must be a list or an array, with an entry a row")
            if name != self.names[0] and len(column) != self.count:
                raise ValueError(
                    f"column {name!r} has {len(column)} rows and column {self.names[0]!r} has "
                    f"{self.count}; make them equal"
                )
            self.count = len(column)

    def matrix(self, names: Sequence[str], threads: int | None) -> Array:
        return interleaved([_numbers(self._columns[name], name) for name in names], threads)

    def cells(self, name: str) -> list[Any]:
        column = self._columns[name]
        if not isinstance(column, np.ndarray) and (table := as_table(column)):
            return table.cells(table.names[0])
        return column.tolist() if isinstance(column, np.ndarray) else list(column)

    def vector_names(self) -> list[str]:
        return [name for name in self.names if vectors.holds_vectors(self.raw(name))]

    def raw(self, name: str) -> Any:
        column = self._columns[name]
        return column if isinstance(column, list | tuple) else np.asanyarray(column)


class Frame:
    """An eager narwhals frame."""

    def __init__(self, frame: Any) -> None:
        self.names, self.count = options.as_names(frame.columns, "the data"), len(frame)
        self._frame, self._keys = frame, dict(zip(self.names, frame.columns, strict=True))

    def matrix(self, names: Sequence[str], threads: int | None) -> Array:
        if self._frame.implementation.is_pandas() and tuple(names) == self.names:
            native = self._frame.to_native()
            first, *others = set(native.dtypes)
            if not others and isinstance(first, np.dtype) and first.kind in "fiub":
                # Where pandas holds the columns in one array, even two rows of it are a view.
                head = native.iloc[:2]
                if np.may_share_memory(head.to_numpy(), head.to_numpy()):
                    return native.to_numpy()
        return interleaved([self._numbers(name) for name in names], threads)

    def _numbers(self, name: str) -> Array:
        import narwhals as nw

        column = self._frame.get_column(self._keys[name])
        kind = column.dtype
        if kind.is_numeric() or kind == nw.Boolean:
            beyond_numpy = kind.is_decimal() or kind in (nw.Int128, nw.UInt128)
            plain = kind.is_float() or not (beyond_numpy or column.null_count())
            return _numbers((column if plain else column.cast(nw.Float64)).to_numpy(), name)
        if kind.is_nested():
            raise _nested(name)
        if kind in (nw.Categorical, nw.Enum) or kind.is_temporal():
            raise _not_numeric(name, f"{type(kind).__name__} values")
        return _numbers(np.fromiter(self.cells(name), object, self.count), name)

    def cells(self, name: str) -> list[Any]:
        column = self._frame.get_column(self._keys[name])
        cells = column.to_list()
        for row in np.flatnonzero(column.is_null().to_numpy()).tolist():
            cells[row] = None
        return cells

    def vector_names(self) -> list[str]:
        import narwhals as nw

        if self._frame.implementation.is_pandas():
            nested = [kind.kind == "O" for kind in self._frame.to_native().dtypes]
        else:
            nested = [kind in (nw.List, nw.Array) for kind in self._frame.schema.values()]
        names = itertools.compress(self.names, nested)
        return [name for name in names if vectors.holds_vectors(self.raw(name))]

    def raw(self, name: str) -> Any:
        return self._frame.get_column(self._keys[name]).to_numpy()


class Spread:
    """A table in which some vector columns have become a column for each element."""

    def __init__(self, table: Table, names: Mapping[str, int]) -> None:
        """With each name comes the length to assume if no row has a vector."""
        self._table, self.count = table, table.count
        self.cells, self.raw, self.vector_names = table.cells, table.raw, table.vector_names
        matrices = {name: vectors.stacked(table.raw(name), name, names[name]) for name in names}
        self._whole = {
            tuple(vectors.element_names(name, matrix.shape[1])): matrix
            for name, matrix in matrices.items()
        }
        self.elements = {
            name: column
            for names, matrix in self._whole.items()
            for name, column in zip(names, matrix.T, strict=True)
        }
        self.names = (*self.elements, *(name for name in table.names if name not in names))

    def matrix(self, names: Sequence[str], threads: int | None) -> Array:
        if (whole := self._whole.get(tuple(names))) is not None:
            return whole
        columns = [
            self.elements[name] if name in self.elements else self._table.matrix([name], 1)[:, 0]
            for name in names
        ]
        return interleaved(columns, threads)

"""Which of the caller's columns are read, and how they become a matrix of numbers."""

import itertools
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, Self

import numpy as np

from swiftcluster.data import arrays, options, vectors
from swiftcluster.data.arrays import Matrix
from swiftcluster.data.frames import Columns, Spread, Table, as_table
from swiftcluster.numeric import Array
from swiftcluster.wording import counted, listed

MOST_CATEGORIES = 1000  # Each is a column of the matrix.


class Schema(NamedTuple):
    width: int  # Of the matrix, in which each category is a column.
    names: tuple[str, ...] | None = None  # Of the caller's columns.
    categories: Mapping[str, tuple[str, ...]] | None = None

    @classmethod
    def of(cls, names: tuple[str, ...], found: Mapping[str, Iterable[str]]) -> Self:
        """`found` has the categories of each categorical column, in any order."""
        categories = {name: tuple(sorted(set(found[name]))) for name in found}
        for name, known in categories.items():
            if not known:
                raise ValueError(f"column {name!r} has no values; leave it out")
            if len(known) > MOST_CATEGORIES:
                raise ValueError(
                    f"column {name!r} has {len(known)} categories, above the limit of "
                    f"{MOST_CATEGORIES}; leave it out, merge the rare ones, or pass a sparse matrix"
                )
        width = len(names) + sum(len(known) - 1 for known in categories.values())
        schema = cls(width, names, categories or None)
        if categories:
            options.as_names(schema.columns, "the data, with a column for each category,")
        return schema

    @property
    def columns(self) -> tuple[str, ...] | None:
        """The names of the matrix's columns."""
        if not self.names or not self.categories:
            return self.names
        return tuple(
            name if category is None else f"{name}={category}"
            for name in self.names
            for category in self.categories.get(name, [None])
        )

    @property
    def origins(self) -> tuple[str, ...] | None:
        """For each column of the matrix, the caller's column that it comes from."""
        if not self.names or not self.categories:
            return self.names
        return tuple(name for name in self.names for _ in self.categories.get(name, [None]))

    @property
    def one_hot(self) -> Array:
        """Which columns of the matrix stand for a category."""
        if not self.origins or not self.categories:
            return np.zeros(self.width, bool)
        return np.array([name in self.categories for name in self.origins])

    def matrix(self, data: Any, threads: int | None = None, name: str = "the data") -> Matrix:
        """New rows. A table's columns are matched by name, and an array's by position."""
        table = as_table(data)
        if self.names and self.categories and not table:
            table = _named(data, self.names)
        if table:
            data = self._matched(table, threads, name)
        values = arrays.as_matrix(data, name)
        if values.shape[1] != self.width:
            one_row = values.shape == (self.width, 1)
            raise ValueError(
                f"{name} has {counted(values.shape[1], 'column')}, but the fit had {self.width}; "
                + ("pass one row as [row]" if one_row else "pass the same ones")
            )
        return values

    def centers(self, points: Any, name: str) -> Array:
        """Centres, given as a table like the data or as an array like `Clustering.centers`."""
        return arrays.as_centers(
            self.matrix(points, 1, name) if as_table(points) else points, self.width, name
        )

    def _matched(self, table: Table, threads: int | None, name: str) -> Array:
        """Bare numbers stand in for one another, whatever they are called."""
        columns, names = table.names, self.names or ()
        lacking = set(names) - set(columns)
        if lacking or not names:
            held, wanted = table.vector_names(), Counter(map(vectors.vector_of, lacking))
            bare = not names or (not self.categories and vectors.are_bare(names))
            found = {
                column: wanted[column]
                for column in columns
                if column in wanted and (column in held or vectors.is_blank(table.raw(column)))
            }
            if found:
                table = spread = Spread(table, found)
                lacking -= set(spread.names)
                fitted = sum(vectors.vector_of(column) in found for column in names)
                if fitted != len(spread.elements):
                    raise ValueError(
                        f"{name} has {len(spread.elements)} numbers in a row of {_listed(found)}, "
                        f"but the fit had {fitted}"
                    )
            elif bare and len(held) == 1:
                return vectors.stacked(table.raw(held[0]), held[0])
            elif bare and len(columns) == self.width and vectors.are_bare(columns):
                return table.matrix(columns, threads)
        if lacking:
            raise ValueError(
                f"{name} lacks the column{'s' * (len(lacking) > 1)} {_listed(sorted(lacking))}, "
                f"which the fit uses; its columns are {_listed(columns)}"
            )
        coded = {column: _coded(table, column) for column in self.categories or ()}
        return self._encode(table, coded, threads)

    def _encode(self, table: Table, coded: Mapping[str, "_Coded"], threads: int | None) -> Array:
        names = self.names or table.names
        if not names:
            raise ValueError("the data has no columns")
        if not self.categories:
            return table.matrix(names, threads)
        pieces = []
        for categorical, run in itertools.groupby(names, coded.__contains__):
            if categorical:
                pieces += [coded[name].one_hot(self.categories[name]) for name in run]
            else:
                pieces.append(table.matrix(list(run), threads))
        return np.concatenate(pieces, axis=1)


def read(
    data: Any, column_names: Any = None, categorical: Any = None, threads: int | None = None
) -> tuple[Schema, Matrix]:
    """The schema of data that is to be fitted, and its matrix."""
    table = as_table(data)
    names = None if column_names is None else options.as_names(column_names, "column_names")
    chosen = () if categorical is None else options.as_names(categorical, "categorical")
    if table and names is not None:
        raise ValueError("column_names is for arrays; a table's columns already have names")
    if not table and not chosen:
        values = arrays.by_rows(arrays.as_matrix(data))
        return named(values.shape[1], names), values
    table = table or _named(data, names)
    check_known(chosen, table.names, "categorical")
    if table.names and not table.count:  # Refused later, for that and not for a column's type.
        return Schema(len(table.names), table.names), np.empty((0, len(table.names)))
    coded = {name: _coded(table, name) for name in table.names if name in chosen}
    found = {name: [text for text in coded[name].texts if text is not None] for name in coded}
    names = table.names
    if held := [name for name in table.vector_names() if name not in chosen]:
        if len(held) > 1:
            raise ValueError(f"the columns {_listed(held)} all hold vectors; pass just one of them")
        table = spread = Spread(table, dict.fromkeys(held, 0))
        names = (*spread.elements, *coded)  # As in a file, what stands beside it only labels it.
    schema = Schema.of(names, found)
    return schema, arrays.by_rows(schema._encode(table, coded, threads), any_size=True)


def check_known(chosen: Iterable[str], names: tuple[str, ...], option: str) -> None:
    if unknown := [name for name in chosen if name not in names]:
        raise ValueError(f"{option} names {_listed(unknown)}, but the columns are {_listed(names)}")


def categories_in(table: Table, name: str) -> list[str]:
    return [text for text in _coded(table, name).texts if text is not None]


def named(width: int, column_names: Any) -> Schema:
    """The schema of an array."""
    names = None if column_names is None else options.as_names(column_names, "column_names")
    if names is not None:
        _check_count(names, width)
    return Schema(width, names)


def _named(data: Any, names: tuple[str, ...] | None) -> Table:
    if arrays.is_sparse(data):
        raise TypeError("categorical needs a table; a sparse matrix has no text columns")
    if names is None:
        raise TypeError("categorical needs column names; pass a table, or give column_names")
    cells = data if isinstance(data, np.ndarray) else np.array(data, object)
    cells = cells[:, None] if cells.ndim == 1 else cells
    _check_count(names, cells.shape[1] if cells.ndim == 2 else 0)
    return Columns(dict(zip(names, cells.T, strict=True)))


def _check_count(names: tuple[str, ...], columns: int) -> None:
    if len(names) != columns:
        raise ValueError(
            f"the data has {counted(columns, 'column')}, but there are {len(names)} names: "
            f"{_listed(names)}"
        )


def _listed(names: Iterable[str]) -> str:
    return listed([repr(name) for name in names], 20) or "none"


class _Coded(NamedTuple):
    """A categorical column: its distinct values as text, and each row's place among them."""

    texts: list[str | None]
    codes: Array

    def one_hot(self, categories: tuple[str, ...]) -> Array:
        """A category that is not listed is 0 in every column, and a missing one is NaN."""
        unseen, missing = len(categories), len(categories) + 1
        patterns = np.eye(missing + 1, unseen, dtype=np.float32)
        patterns[missing] = np.nan
        places = {None: missing} | {text: place for place, text in enumerate(categories)}
        return patterns[
            np.array([places.get(text, unseen) for text in self.texts], int)[self.codes]
        ]


def _coded(table: Table, name: str) -> _Coded:
    cells = table.cells(name)
    try:
        places = {cell: place for place, cell in enumerate(dict.fromkeys(cells))}
    except TypeError:
        raise TypeError(
            f"column {name!r} holds lists or the like; give one category a row"
        ) from None
    codes = np.fromiter(map(places.__getitem__, cells), np.intp, len(cells))
    return _Coded([_as_text(cell) for cell in places], codes)


def _as_text(cell: Any) -> str | None:
    if cell is None or cell != cell:
        return None
    # Whole numbers turn into floats in a column that has a gap, and must still match.
    whole = isinstance(cell, float | np.floating) and cell.is_integer()
    return str(int(cell) if whole else cell)

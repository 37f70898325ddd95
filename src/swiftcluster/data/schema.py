"""`Schema`: which of the caller's columns a fit uses, and the matrix that they become."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from swiftcluster.data import arrays, kinds, options
from swiftcluster.data.arrays import Matrix
from swiftcluster.errors import Option, about
from swiftcluster.numeric import Array
from swiftcluster.wording import counted, listed

if TYPE_CHECKING:
    from swiftcluster.sources.stored import Stored

MOST_CATEGORIES = 1000  # Each is a column of the matrix.
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d\d?)?", re.ASCII)
_ELEMENT = re.compile(r"(.*)\[\d+\]", re.S)


class Coding(NamedTuple):
    """How a survey's cells become numbers."""

    ordered: Mapping[str, tuple[str, ...]]  # For a column, the answers that count as 1, 2, 3...
    missing_values: tuple[str, ...]  # Numbers or words that stand for no answer, in any column.

    @property
    def missing_numbers(self) -> list[float]:
        return [float(code) for code in self.missing_values if _NUMBER.fullmatch(code)]


class Schema(NamedTuple):
    """A vector column appears as its elements, such as `v[0]`. It needs NumPy alone for arrays."""

    width: int  # Of the matrix, in which each category is a column.
    names: tuple[str, ...] | None = None  # Of the caller's columns.
    categories: Mapping[str, tuple[str, ...]] | None = None
    coding: Coding | None = None

    @property
    def is_encoded(self) -> bool:
        """Whether even a matrix of the caller's has to be read cell by cell."""
        return bool(self.categories or self.coding)

    @classmethod
    def of(cls, names: Sequence[str], found: Mapping[str, Iterable[str]]) -> Self:
        """`found` has the categories of each categorical column, in any order."""
        categories = {name: tuple(sorted(set(found[name]))) for name in found}
        for name, known in categories.items():
            if not known:
                raise ValueError(f"column {name!r} has no values; leave it out")
            if len(known) > MOST_CATEGORIES:
                raise ValueError(
                    f"column {name!r} has {len(known)} categories or more, above the limit of "
                    f"{MOST_CATEGORIES}; leave it out, merge the rare ones, or pass a sparse matrix"
                )
        width = len(names) + sum(len(known) - 1 for known in categories.values())
        schema = cls(width, tuple(names), categories or None)
        if categories:
            options.as_names(schema.columns, "the data, with a column for each category,")
        return schema

    @classmethod
    def of_array(cls, width: int, column_names: Any) -> Self:
        names = None if column_names is None else options.as_names(column_names, "column_names")
        if names is not None:
            _check_count(names, width)
        return cls(width, names)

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

    def matrix(
        self, data: Any, threads: int | None = None, name: str | Option = "the data"
    ) -> Matrix:
        """New rows in memory. A table's columns are matched by name, and an array's by position."""
        if type(data) is not np.ndarray or data.dtype.names or self.is_encoded:
            if self.is_encoded and not kinds.is_frame(data):
                data = named_columns(data, self.names)
            if kinds.is_frame(data):
                data = self._of_frame(data, threads, str(name))
        values = arrays.as_matrix(data, str(name))
        if values.shape[1] != self.width:
            one_row = values.shape == (self.width, 1)
            raise about(
                name,
                f" has {counted(values.shape[1], 'column')}, but the fit had {self.width}; "
                + ("pass one row as [row]" if one_row else "pass the same ones"),
            )
        return values

    def _of_frame(self, data: Any, threads: int | None, name: str) -> Array:
        from swiftcluster.data.encoding import Matcher
        from swiftcluster.formats.cleaning.cells import CleanBatch
        from swiftcluster.formats.frames import frame_batch

        clean = CleanBatch(frame_batch(data, name, self.names or ()))
        return next(Matcher(self, clean, threads=threads).matrices(clean))

    def centers(self, points: Any, option: Option) -> Array:
        """Centres, given as a table like the data or as an array like `Clustering.centers`."""
        if kinds.is_frame(points):
            points = self.matrix(points, 1, option)
        return arrays.as_centers(points, self.width, option)


class EncodedRows(NamedTuple):
    """Encoded rows, wherever they are stored. A model takes them in place of data."""

    schema: Schema
    values: "Stored"
    weights: "Stored | None" = None
    at_hand: bool = False  # The caller's frame took as much memory, so no default limit applies.


def named_columns(data: Any, column_names: Any) -> dict[str, Array]:
    """An array as a table, so that options can name its columns."""
    if arrays.is_sparse(data):
        raise TypeError("naming columns needs a table; a sparse matrix has no text columns")
    if column_names is None:
        raise TypeError("naming a column needs column names; pass a table, or give column_names")
    names = options.as_names(column_names, "column_names")
    cells = data if isinstance(data, np.ndarray) else np.array(data, object)
    cells = cells[:, None] if cells.ndim == 1 else cells
    _check_count(names, cells.shape[1] if cells.ndim == 2 else 0)
    return dict(zip(names, cells.T, strict=True))


def _check_count(names: tuple[str, ...], columns: int) -> None:
    if len(names) != columns:
        raise ValueError(
            f"the data has {counted(columns, 'column')}, but there are {len(names)} names: "
            f"{listed([repr(name) for name in names], 20)}"
        )


def element_names(name: str, width: int) -> list[str]:
    return [f"{name}[{place}]" for place in range(width)]


def vector_of(name: str) -> str | None:
    """The column of which this would be an element."""
    element = _ELEMENT.fullmatch(name)
    return element[1] if element else None


def are_bare(names: Sequence[str]) -> bool:
    """Whether the names only count: those of a table with no header, or of one vector.

    >>> are_bare(["column1", "column2"]), are_bare(["v[0]", "v[1]"]), are_bare(["v[0]", "age"])
    (True, True, False)
    """
    elements = element_names(vector_of(names[0]) or "", len(names))
    counting = list(names) in (elements, list(map(str, range(len(names)))))
    return counting or all(re.fullmatch(r"column\d+", name) for name in names)

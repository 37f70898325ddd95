"""A run of a table's rows as a reader found them."""

import contextlib
import dataclasses
import functools
import json
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from swiftcluster.formats.arrow_columns import column_of, is_text, python_values, text_of
from swiftcluster.numeric import Array
from swiftcluster.wording import listed, quoted


class ReadOptions(NamedTuple):
    """What the user has settled. None leaves it to be found out from the file."""

    delimiter: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header: bool | None = None
    skip_rows: int | None = None
    sheet: str | None = None  # Or the name of an array, in a file of several.


@dataclasses.dataclass
class Batch:
    """Arrow columns or a matrix, with what it takes to describe them and to write them back."""

    source: str  # What messages call the file.
    headers: list[str]  # As typed. `names` are tidied and distinct.
    stored: list[Any]  # Arrow columns, unless `matrix` holds the cells.
    named: bool = True
    notes: list[str] = dataclasses.field(default_factory=list)
    matrix: Array | None = None
    in_memory: bool = False  # The caller made it, so its names and types are taken as they are.
    untyped: bool = False  # Its cells were typed by hand, so that "NA" stands for a gap.
    # By name, the Python values of each column that became text because it mixes types.
    originals: dict[str, Sequence[Any]] = dataclasses.field(default_factory=dict)
    faults: dict[str, str] = dataclasses.field(default_factory=dict)  # Why a column has no values.
    metadata: dict[bytes, bytes] | None = None  # Of an Arrow schema.
    objects: Any = None  # Of JSON Lines, each row's own text.
    delimiter: str | None = None  # Of a text file, whose cells are all text.
    encoding: str | None = None  # Of a text file, unless it has been ASCII so far.
    repeats: int = 0  # Of the header, which have been skipped.
    first_row: int = 0  # How many of the file's rows lie above.

    def __post_init__(self) -> None:
        self.names = self.headers if self.in_memory else distinct_names(self.headers)
        self.count = len(self.stored[0] if self.matrix is None else self.matrix)

    @functools.cached_property
    def columns(self) -> dict[str, Any]:
        stored = self.stored
        if self.matrix is not None:
            native = self.matrix.dtype.newbyteorder("=")
            stored = [pa.chunked_array([column.astype(native)]) for column in self.matrix.T]
        return dict(zip(self.names, stored, strict=True))

    @functools.cached_property
    def places(self) -> dict[str, int]:
        return {name: place for place, name in enumerate(self.names)}

    @property
    def index(self) -> list[str]:
        """The columns in which pandas or Dask stored a frame's index."""
        with contextlib.suppress(ValueError, LookupError, TypeError):
            stored = json.loads((self.metadata or {})[b"pandas"])["index_columns"]
            return list(filter(None, (self.find(each) for each in stored if type(each) is str)))
        return []

    @functools.cached_property
    def _by_key(self) -> dict[str, str]:
        return {name.casefold(): name for name in reversed(self.names)}

    def find(self, wanted: str) -> str | None:
        """The column of this name; in a file, in another letter case if need be."""
        if (name := wanted if self.in_memory else tidied(wanted)) in self.places:
            return name
        return None if self.in_memory else self._by_key.get(name.casefold())

    def require(self, wanted: str, option: str = "columns") -> str:
        """The column of this name, or else in a file of this number, counting from 1."""
        if (name := self.find(wanted)) is not None:
            return name
        if self.in_memory:
            raise ValueError(f"{option} names {wanted!r}, but the columns are {shown(self.names)}")
        if wanted.strip().isdecimal() and 1 <= int(wanted) <= len(self.names):
            return self.names[int(wanted) - 1]
        raise self.lacks([wanted])

    def lacks(self, wanted: Sequence[str]) -> ValueError:
        import difflib

        if self.in_memory:
            return ValueError(
                f"{self.source} lacks the column{'s' * (len(wanted) > 1)} {shown(sorted(wanted))}, "
                f"which the fit uses; its columns are {shown(self.names)}"
            )
        close = difflib.get_close_matches(wanted[0], self.names, 1)
        hint = f" (did you mean {quoted(close[0])}?)" if close else ""
        return ValueError(
            f"{self.source} has no column {quoted(wanted[0])}{hint}; "
            f"its columns are {listed(self.names, 30)}"
        )

    def values(self, name: str) -> Sequence[Any]:
        """A column as Python values."""
        return self.originals.get(name) or python_values(self.columns[name])


def batch_of_values(
    source: str, headers: list[str], values: Sequence[Sequence[Any]], **rest: Any
) -> Batch:
    """From columns of Python values, in which each cell has a type of its own."""
    batch = Batch(source, headers, list(map(column_of, values)), untyped=True, **rest)
    for name, column, own in zip(batch.names, batch.stored, values, strict=True):
        if is_text(column) and set(map(type, own)) - {str, type(None)}:
            batch.originals[name] = own
    return batch


def joined(batches: Sequence[Batch]) -> Batch:
    """Batches of one file, end to end. The last has every column."""
    first, last = batches[0], batches[-1]
    if len(batches) == 1:
        return first
    if first.matrix is not None:
        return dataclasses.replace(first, matrix=np.concatenate([each.matrix for each in batches]))
    stored, originals = [], dict[str, Sequence[Any]]()
    for name in last.names:
        pieces = [b.columns.get(name, pa.chunked_array([pa.nulls(b.count)])) for b in batches]
        tables = [pa.table([piece], [name]) for piece in pieces]
        try:
            stored.append(pa.concat_tables(tables, promote_options="permissive")[0])
            if not any(name in batch.originals for batch in batches):
                continue
        except pa.ArrowException:
            stored.append(pa.chunked_array([c for each in pieces for c in text_of(each).chunks]))
        originals[name] = [
            value
            for batch, piece in zip(batches, pieces, strict=True)
            for value in batch.originals.get(name) or python_values(piece)
        ]
    objects = [chunk for each in batches if each.objects for chunk in each.objects.chunks]
    return dataclasses.replace(
        last,
        stored=stored,
        originals=originals,
        notes=[note for batch in batches for note in batch.notes],
        objects=pa.chunked_array(objects) if objects else None,
        repeats=sum(batch.repeats for batch in batches),
        first_row=first.first_row,
    )


def shown(names: Iterable[str]) -> str:
    return listed([repr(name) for name in names], 20) or "none"


def tidied(header: str) -> str:
    return " ".join(unicodedata.normalize("NFC", header).replace("\ufeff", "").split())


def unnamed(width: int) -> list[str]:
    return [f"column{place + 1}" for place in range(width)]


def free_name(name: str, taken: set[str]) -> str:
    """`name`, or the first of name_2, name_3 and so on that is free."""
    candidate, number = name, 1
    while candidate in taken:
        number += 1
        candidate = f"{name}_{number}"
    return candidate


def free_names(names: Iterable[str], columns: Iterable[str]) -> list[str]:
    """For columns to be added, names that no letter case confuses with those already there."""
    taken = {column.casefold() for column in columns}
    return [free_name(name, taken) for name in names]


def distinct_names(headers: Iterable[str]) -> list[str]:
    """
    >>> distinct_names(["", " a ", "a", "a_2"])
    ['column1', 'a', 'a_3', 'a_2']
    """
    typed = [tidied(header) for header in headers]
    names, taken, seen = [], set(typed), set()
    for name, fallback in zip(typed, unnamed(len(typed)), strict=True):
        names.append(free_name(name or fallback, taken) if not name or name in seen else name)
        seen.add(name)
        taken.add(names[-1])
    return names

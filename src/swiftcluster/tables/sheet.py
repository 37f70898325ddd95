"""One file's cells, as they were typed."""

import functools
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from swiftcluster.numeric import Array
from swiftcluster.wording import listed, quoted

_SAMPLE_ROWS = 2000


class ReadOptions(NamedTuple):
    """What the user has settled. None leaves it to be found out from the file."""

    delimiter: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header: bool | None = None
    skip_rows: int | None = None
    sheet: str | None = None


@dataclass
class Sheet:
    source: str  # What messages call the file.
    headers: list[str]  # As typed. `names` are tidied and distinct.
    stored: list[Any]  # Arrow columns, unless `matrix` holds the cells.
    named: bool = True
    notes: list[str] = field(default_factory=list)
    matrix: Array | None = None
    # Where a format lets a column mix types, each column's own Python values.
    originals: list[Sequence[Any]] | None = None
    objects: Any = None  # Of JSON Lines, each row's own text.
    delimiter: str | None = None  # Of a text file, whose cells have no types.
    needs_bom: bool = False  # Whether it came from a program that does not assume UTF-8.
    repeats: int = 0  # Of the header, which have been skipped.
    # Where this is one part of a file: the rows above it, and what their numbers add up to.
    first_row: int = 0
    sums_above: dict[str, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.names = distinct_names(self.headers)
        self.count = len(self.stored[0] if self.matrix is None else self.matrix)

    @functools.cached_property
    def columns(self) -> dict[str, Any]:
        stored = self.stored
        if self.matrix is not None:
            native = self.matrix.dtype.newbyteorder("=")
            stored = [pa.chunked_array([column.astype(native)]) for column in self.matrix.T]
        return dict(zip(self.names, stored, strict=True))

    @functools.cached_property
    def _by_key(self) -> dict[str, str]:
        return {name.casefold(): name for name in reversed(self.names)}

    def find(self, wanted: str) -> str | None:
        """The column of this name, in another letter case if need be."""
        name = tidied(wanted)
        found = self._by_key.get(name.casefold())
        return name if found not in (None, name) and name in self.names else found

    def require(self, wanted: str) -> str:
        """The column of this name, or else of this number, counting from 1."""
        if (name := self.find(wanted)) is not None:
            return name
        if wanted.strip().isdecimal() and 1 <= int(wanted) <= len(self.names):
            return self.names[int(wanted) - 1]
        raise self.lacks(wanted)

    def lacks(self, wanted: str) -> ValueError:
        import difflib

        close = difflib.get_close_matches(wanted, self.names, 1)
        hint = f" (did you mean {quoted(close[0])}?)" if close else ""
        return ValueError(
            f"{self.source} has no column {quoted(wanted)}{hint}; "
            f"its columns are {listed(self.names, 30)}"
        )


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


def is_text(column: Any) -> bool:
    return column.type in (pa.string(), pa.large_string())


def is_number(kind: Any) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)


def is_vector(column: Any) -> bool:
    lists = pa.ListType, pa.LargeListType, pa.FixedSizeListType
    return isinstance(column.type, lists) and is_number(column.type.value_type)


def sample(column: Any) -> Any:
    """Some cells from all along a column."""
    if len(column) <= _SAMPLE_ROWS:
        return column
    starts = np.linspace(0, len(column) - 50, _SAMPLE_ROWS // 50).astype(int).tolist()
    return pa.chunked_array([chunk for at in starts for chunk in column.slice(at, 50).chunks])

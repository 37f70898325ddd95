"""From the parts of a table to the rows that a model takes."""

import collections
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from swiftcluster.data.kinds import StoredRows
from swiftcluster.numeric import Array
from swiftcluster.sources.spool import Spool
from swiftcluster.sources.stored import array_files
from swiftcluster.tables.columns import Choice, still_left_out
from swiftcluster.tables.features import Categories, Features, features_for, features_of, stray_note
from swiftcluster.tables.parts import Parts
from swiftcluster.tables.table import Table
from swiftcluster.wording import counted, listed, quoted

Chooser = Callable[[Table], Choice]


class Outline:
    """What there is to say about a table of which no part is kept."""

    def __init__(self) -> None:
        self.count = self.rows_with_gaps = self._repeats = 0
        self._ends: dict[str, int] = {}
        self._notes: dict[str, None] = {}
        self._strays: collections.Counter[str] = collections.Counter()
        self._first_strays: dict[str, str] = {}

    def add(self, table: Table, features: Features) -> None:
        for sheet in table.sheets:
            self.add_rows(sheet.source, sheet.count)
            self._repeats += sheet.repeats
        self.rows_with_gaps += features.rows_with_gaps
        self._notes |= dict.fromkeys(table.notes + features.notes)
        for name, (count, first) in features.strays.items():
            self._strays[name] += count
            self._first_strays.setdefault(name, first)

    def add_rows(self, source: str, count: int) -> None:
        self._ends[source] = self.count = self.count + count

    @property
    def sources(self) -> list[str]:
        return list(self._ends)

    @property
    def notes(self) -> list[str]:
        strays = (
            stray_note(name, self._strays[name], first)
            for name, first in self._first_strays.items()
        )
        notes = list(self._notes)
        if self._repeats:
            notes.append(f"Skipped {counted(self._repeats, 'repeat')} of the header.")
        notes += strays
        if self.rows_with_gaps:
            rows = counted(self.rows_with_gaps, "row")
            notes.append(f"{rows} with gaps, measured on the values that are there.")
        return notes

    def place(self, row: int) -> str:
        starts = zip(self._ends, [0, *self._ends.values()], strict=False)
        source, start = [(source, start) for source, start in starts if start <= row][-1]
        return f"row {row - start + 1}" + f" of {source}" * (len(self._ends) > 1)


class Loaded(NamedTuple):
    table: Table  # Just the first part, if there are more.
    outline: Outline
    choice: Choice
    features: Features  # Of all parts.


def load_table(parts: Parts, choose: Chooser, gaps: bool = True, strict: bool = False) -> Loaded:
    """Parses the files once. If `strict`, text among numbers is an error and not a gap."""
    sheets = parts.sheets()
    table = parts.table(next(sheets))
    choice, outline = choose(table), Outline()
    if not parts.large:
        next(sheets, None)  # It checks that the files have not changed.
        features = _checked(features_of(table, choice, gaps), strict)
        outline.add(table, features)
        return Loaded(table, outline, choice, features)
    if choice.categorical:
        raise ValueError(
            f"the categories of {listed(choice.categorical)} can only be encoded in memory, and "
            "the data is above the memory limit; leave them out, or raise the limit"
        )
    plain = choice.used == table.names and not choice.weights
    if plain and (stored := array_files(parts.paths)):
        for path, file in zip(parts.paths, stored.parts, strict=True):
            outline.add_rows(path, file.count)
        return Loaded(
            table, outline, choice, Features(StoredRows(stored, None), table.names, None, [], 0, {})
        )
    budget, names = parts.budget, None
    values, weights = (Spool(budget.answers, budget.scratch) for _ in range(2))
    numeric = [*choice.used, *filter(None, [choice.weights])]
    for part in itertools.chain([table], (parts.table(more, numeric) for more in sheets)):
        if (revised := still_left_out(choice, table, part)) != choice:
            return load_table(parts, lambda _: revised, gaps, strict)
        features = _checked(features_of(part, choice, gaps), strict)
        if features.names != (names := names or features.names):
            raise ValueError(
                f"the vectors from {part.place(0)} on have another length than those above; "
                "make them equally long"
            )
        values.append(_compact(features.data, part, choice))
        if features.weights is not None:
            weights.append(features.weights)
        outline.add(part, features)
    pa.default_memory_pool().release_unused()
    rows = StoredRows(values.stored(), weights.stored() if weights.count else None)
    whole = Features(rows, features.names, None, [], outline.rows_with_gaps, {})
    return Loaded(table, outline, choice, whole)


def _compact(matrix: Array, table: Table, choice: Choice) -> Array:
    """Columns of float32 go back to it, which halves what each pass reads."""
    columns = table.first.columns
    narrow = not table.is_array and all(columns[name].type == pa.float32() for name in choice.used)
    return np.ascontiguousarray(matrix, np.float32 if narrow else None)


def _checked(features: Features, strict: bool) -> Features:
    for name, (_, first) in features.strays.items() if strict else ():
        raise ValueError(
            f"column {quoted(name)} must hold numbers, but has {first}; mend it, or leave the "
            "cell empty"
        )
    return features


def features_in_parts(
    parts: Parts,
    names: Sequence[str] | None,
    categorical: Categories,
    strict: bool = False,
) -> Iterator[tuple[Table, Features]]:
    """The columns that a fit used, as `features_for` finds them."""
    for sheets in parts.sheets():
        table, features = features_for(sheets, parts.table, names, categorical)
        names = names or features.names
        yield table, _checked(features, strict)

"""The chosen columns in the form that a model takes."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from swiftcluster.core.values import LARGEST_VALUE
from swiftcluster.cpu.columns import interleaved
from swiftcluster.data import arrays
from swiftcluster.data.kinds import StoredRows
from swiftcluster.data.vectors import are_bare, element_names, vector_of
from swiftcluster.numeric import Array
from swiftcluster.sources.stored import rows_from
from swiftcluster.tables.columns import Choice, Wishes, choose_columns
from swiftcluster.tables.reading import read_sheets
from swiftcluster.tables.sheet import ReadOptions, Sheet, is_vector
from swiftcluster.tables.table import Table
from swiftcluster.wording import counted, listed, quoted

Categories = Mapping[str, Collection[str]]  # For each categorical column, those that a fit saw.


class Features(NamedTuple):
    data: Any  # A matrix, or a mapping from name to column if some are categorical.
    names: list[str]  # A vector column has one for each element.
    weights: Array | None
    notes: list[str]
    rows_with_gaps: int  # Of those that have some value.
    strays: dict[str, tuple[int, str]]  # A column's cells with text among numbers, and the first.

    def rows(self, rows: Array | slice) -> Any:
        if isinstance(self.data, dict):
            return {name: column[rows] for name, column in self.data.items()}
        return self.data[rows]

    def between(self, start: int, stop: int) -> tuple[Any, Array | None]:
        """A run of rows and their weights, from memory or from a file."""
        if isinstance(self.data, StoredRows):
            values, weights = self.data
            counts = None if weights is None else rows_from(weights, start, stop)
            return rows_from(values, start, stop), counts
        run = slice(start, stop)
        return self.rows(run), None if self.weights is None else self.weights[run]

    def gaps(self, count: int) -> Array:
        """How many values each of the `count` rows lacks."""
        gaps = np.zeros(count, np.int32)
        for start, missing in _missing(self.data) if self.rows_with_gaps else ():
            gaps[start : start + len(missing)] = missing.sum(1)
        return gaps


def features_of(
    table: Table, choice: Choice, gaps: bool = True, known: Categories | None = None
) -> Features:
    """Without `gaps`, a missing value is an error."""
    strays: dict[str, tuple[int, str]] = {}
    data, names = _gather(table, choice, known or {}, strays)
    partial = 0
    for start, missing in _missing(data):
        if (
            not isinstance(data, dict)
            and (infinite := np.isinf(data[start:][: len(missing)])).any()
        ):
            raise ValueError(f"{_where(table, names, start, infinite)} is infinite; replace it")
        if not gaps:
            raise ValueError(
                f"{_where(table, names, start, missing)} has no value; "
                "fill it in, or leave out --missing error"
            )
        partial += int(np.count_nonzero(missing.any(1) & ~missing.all(1)))
    weights = None if choice.weights is None else _weights(table, choice.weights)
    return Features(data, names, weights, [], partial, strays)


def _where(table: Table, names: list[str], start: int, marked: Array) -> str:
    row, place = divmod(int(marked.argmax()), marked.shape[1])
    return f"column {quoted(names[place])} in {table.place(start + row)}"


def _gather(
    table: Table, choice: Choice, known: Categories, strays: dict[str, tuple[int, str]]
) -> tuple[Any, list[str]]:
    if table.is_array and choice.used == table.names and not choice.categorical:
        return table.array(), table.names
    columns: dict[str, Array] = {}
    for name in choice.used:
        if name in choice.categorical:
            columns[name] = table.categories(name, known.get(name, ()))
        elif table.is_vector(name):
            matrix = table.vectors(name)
            names = element_names(name, matrix.shape[1])
            if len(choice.used) == 1:
                return matrix, names
            columns.update(zip(names, matrix.T, strict=True))
        else:
            columns[name] = _numbers(table, name, strays)
    data = columns if choice.categorical else interleaved(list(columns.values()), pa.cpu_count())
    return data, list(columns)


def _missing(data: Any) -> Iterator[tuple[int, Array]]:
    """For each run of rows that has gaps or infinities, its first row and where they are."""
    if isinstance(data, dict):
        masks = [c == None if c.dtype == object else np.isnan(c) for c in data.values()]  # noqa: E711
        pieces: Iterable[tuple[int, Array]] = [(0, np.stack(masks).T)]
    else:
        pieces = ((slab.start, ~np.isfinite(data[slab])) for slab in arrays.slabs(data))
    return ((start, missing) for start, missing in pieces if missing.any())


def _numbers(table: Table, name: str, found: dict[str, tuple[int, str]]) -> Array:
    if table.is_array:
        return np.concatenate([sheet.columns[name].to_numpy() for sheet in table.sheets])
    if name not in table.numbers:
        raise ValueError(f"column {quoted(name)} does not hold numbers")
    values, strays, doubt = table.numbers[name]
    if doubt:
        raise ValueError(doubt)
    if np.fmax.reduce(values) > LARGEST_VALUE or np.fmin.reduce(values) < -LARGEST_VALUE:
        row = int((np.abs(values) > LARGEST_VALUE).argmax())
        raise ValueError(
            f"column {quoted(name)} has {quoted(table.cell(name, row))} in {table.place(row)}, "
            f"outside the range of +-{LARGEST_VALUE:g}; replace it, or leave the cell empty"
        )
    if len(strays):
        first = f"{quoted(table.cell(name, strays[0]))} in {table.place(strays[0])}"
        if np.isnan(values).all():
            raise ValueError(f"column {quoted(name)} must hold numbers, but has {first}")
        found[name] = len(strays), first
    return values


def stray_note(name: str, count: int, first: str) -> str:
    return (
        f"Column {quoted(name)} has {counted(count, 'cell')} with text in place of a "
        f"number, taken as missing: {first}{', and others' * (count > 1)}."
    )


def _weights(table: Table, name: str) -> Array:
    weights = _numbers(table, name, {}).astype(np.float64)
    weights[table.totals] = 0
    for row in np.flatnonzero(~(weights >= 0)).tolist():
        if any(table.cell(other, row).strip() for other in table.names):
            raise ValueError(
                f"column {quoted(name)} has {quoted(table.cell(name, row))} in {table.place(row)}; "
                "a weight is a number, 0 or more"
            )
        weights[row] = 0  # A blank row.
    return weights


def features_for(
    sheets: list[Sheet],
    tabled: Callable[[list[Sheet], Iterable[str]], Table],
    names: Sequence[str] | None,
    categorical: Categories,
) -> tuple[Table, Features]:
    """The columns that a fit used, by the `names` that `features_of` gave them.

    They are taken in order where the fit or the file has no names.
    """
    first = sheets[0]
    if names is None:
        table = tabled(sheets, ())
        features = features_of(table, choice := choose_columns(table, Wishes()))
        features.notes.append(f"The model has no column names; used {listed(choice.used)}.")
        return table, features
    notes = []
    if not first.named and len(first.names) == len(names):
        found = dict(zip(names, first.names, strict=True))
    elif not categorical and (stand_ins := _stand_ins(first, names)):
        found = dict(zip(names, stand_ins, strict=True))
        notes.append(
            f"Used {listed(list(dict.fromkeys(stand_ins)))} in place of the fit's columns."
        )
    else:
        found = {name: _column_for(first, name) for name in names}
    used = list(dict.fromkeys(found.values()))
    labels = {found[name]: known for name, known in categorical.items()}
    table = tabled(sheets, set(used) - set(labels))
    features = features_of(table, Choice(used, list(labels), {}), known=labels)
    features.notes.extend(notes)
    if len(features.names) != len(names):
        raise ValueError(
            f"{first.source} has {len(features.names)} numbers in a row of {listed(used)}, "
            f"but the fit had {len(names)}"
        )
    if not first.named and (unused := [name for name in first.names if name not in used]):
        features.notes.append(f"The model does not use {listed(unused)}.")
    if not categorical:
        return table, features
    data = dict(zip(names, features.data.values(), strict=True))
    for name, known in categorical.items():
        if unseen := sorted(set(data[name]) - {None, *known}):
            shown = listed([quoted(category) for category in unseen], 5)
            features.notes.append(
                f"Column {quoted(name)} has categories new to the model: {shown}."
            )
    return table, features._replace(data=data)


def _stand_ins(sheet: Sheet, names: Sequence[str]) -> list[str]:
    """For a fit on bare numbers, the sheet's own, if they go by other names."""
    own = all(sheet.find(name) or sheet.find(vector_of(name) or name) for name in names)
    if own or not sheet.named or not are_bare(names):
        return []
    vectors = [name for name, column in sheet.columns.items() if is_vector(column)]
    if len(vectors) == 1:
        return vectors * len(names)
    return sheet.names if len(sheet.names) == len(names) and are_bare(sheet.names) else []


def _column_for(sheet: Sheet, name: str) -> str:
    if (column := sheet.find(name)) is not None:
        return column
    if (vector := vector_of(name)) is not None:
        name, column = vector, sheet.find(vector)
        if column and is_vector(sheet.columns[column]):
            return column
    raise sheet.lacks(name)


def centers_from(path: str, features: Features, categorical: Collection[str]) -> Any:
    """A file with a row for each centre, and the columns that are clustered."""
    return features_for(
        read_sheets([path], ReadOptions()),
        lambda sheets, numeric: Table(sheets, None, numeric),
        features.names,
        {name: set(features.data[name]) - {None} for name in categorical},
    )[1].data

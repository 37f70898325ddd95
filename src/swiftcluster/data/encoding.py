"""From clean batches to matrices, for a fit and after it.

A batch first becomes *compact* rows, with one code in place of each category's columns. So the
categories need not be known until the last batch, and the wide matrix is never stored.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from swiftcluster.core.values import LARGEST_VALUE
from swiftcluster.cpu.columns import interleaved
from swiftcluster.data import arrays
from swiftcluster.data.coding import Recoder
from swiftcluster.data.outline import Outline
from swiftcluster.data.schema import Schema, are_bare, element_names, vector_of
from swiftcluster.errors import Option, OptionError
from swiftcluster.formats.arrow_columns import is_text
from swiftcluster.formats.cleaning.categories import GAP, UNSEEN, Categories, tidy
from swiftcluster.formats.cleaning.cells import CleanBatch
from swiftcluster.formats.cleaning.columns import ColumnSurvey, Wishes
from swiftcluster.numeric import Array
from swiftcluster.sources.stored import Stored, rows_from
from swiftcluster.wording import counted, listed, quoted


class Encoder:
    """Takes the `used` columns from each batch of one table, and keeps its `Outline`."""

    def __init__(
        self,
        used: Sequence[str],
        categorical: Sequence[str],
        strict: bool,
        gaps: bool = True,
        threads: int | None = None,
    ) -> None:
        """If `strict`, text among numbers is an error. Without `gaps`, so is a missing value."""
        self.used, self.outline = list(used), Outline()
        self.categories = {name: Categories() for name in used if name in categorical}
        self.widths: dict[str, int] = {}  # Of the vector columns.
        self._strict, self._gaps, self._threads = strict, gaps, threads

    @property
    def names(self) -> list[str]:
        """Those of the compact columns: a vector has one for each element."""
        return [
            each
            for name in self.used
            for each in (element_names(name, self.widths[name]) if name in self.widths else [name])
        ]

    def compact(self, clean: CleanBatch) -> Array:
        self.outline.add(clean)
        batch = clean.batch
        if batch.matrix is not None and self.used == batch.names and not self.categories:
            rows = batch.matrix
        else:
            pieces = [self._column(clean, name) for name in self.used]
            if len(pieces) == 1 and pieces[0].ndim == 2:
                rows = pieces[0]
            else:
                columns = [each for piece in pieces for each in np.atleast_2d(piece.T)]
                rows = interleaved(columns, self._threads)
        if not batch.in_memory:  # Those of a frame are named by whoever measures them.
            self._check_values(clean, rows)
        return rows

    def _column(self, clean: CleanBatch, name: str) -> Array:
        if name in self.categories:
            return self.categories[name].codes(clean, name)
        if name not in clean.vector_names and name not in self.widths:
            return self.numbers(clean, name)
        matrix = clean.vectors(name, self.widths.get(name, 0))
        if self.widths.setdefault(name, matrix.shape[1]) != matrix.shape[1]:
            raise ValueError(
                f"{clean.batch.source} has {matrix.shape[1]} numbers in {clean.place(0)} of column "
                f"{quoted(name)}, but the fit had {self.widths[name]}; make them equally long"
            )
        return matrix

    def numbers(self, clean: CleanBatch, name: str) -> Array:
        found, source = clean.values(name), clean.batch.source
        if found is None:
            raise not_numeric(clean, name)
        values, strays, doubt = found
        if fault := clean.batch.faults.get(name):
            raise ValueError(f"{source}: column {quoted(name)} has {fault}")
        if doubt:
            raise ValueError(f"{source}: column {quoted(name)} {doubt}")
        if len(strays):
            first = f"{quoted(clean.cell(name, strays[0]))} in {clean.place(strays[0])}"
            if self._strict and name in clean.ordered_names:
                raise OptionError(
                    f"column {quoted(name)} has {first}, which is not among the answers; "
                    "add it to ",
                    Option("ordered"),
                    " or to ",
                    Option("missing_values"),
                )
            if self._strict or (np.isnan(values).all() and not clean.batch.first_row):
                raise ValueError(
                    f"column {quoted(name)} must hold numbers, but has {first}; mend it, or leave "
                    "the cell empty"
                )
            self.outline.add_strays(name, len(strays), first)
        return values

    def weights(self, clean: CleanBatch, name: str) -> Array:
        weights = self.numbers(clean, name).astype(np.float64)
        weights[clean.totals] = 0
        for row in np.flatnonzero(~(weights >= 0)).tolist():
            if any(clean.cell(other, row).strip() for other in clean.batch.names):
                raise ValueError(
                    f"column {quoted(name)} has {quoted(clean.cell(name, row))} in "
                    f"{clean.place(row)}; a weight is a number, 0 or more"
                )
            weights[row] = 0  # A blank row.
        return weights

    def _check_values(self, clean: CleanBatch, rows: Array) -> None:
        """Counts the rows with gaps, and names the place of a value that cannot be used."""
        names = self.names
        lacking = {
            names.index(name): each.places(()) == GAP for name, each in self.categories.items()
        }

        def first(marked: Array, start: int) -> tuple[str, int]:
            row, place = divmod(int(marked.argmax()), marked.shape[1])
            return names[place], start + row

        for slab in arrays.slabs(rows, 1 << 18):
            values = rows[slab]
            if (
                not lacking
                and -LARGEST_VALUE <= float(values.min()) <= float(values.max()) <= LARGEST_VALUE
            ):
                continue
            if (wild := np.abs(values, dtype=np.float64) > LARGEST_VALUE).any():
                name, row = first(wild, slab.start)
                if name not in clean.numbers and np.isinf(values[wild][0]):
                    raise ValueError(
                        f"column {quoted(name)} in {clean.place(row)} is infinite; replace it"
                    )
                cell = clean.cell(name, row) if name in clean.numbers else str(values[wild][0])
                raise ValueError(
                    f"column {quoted(name)} has {quoted(cell)} in {clean.place(row)}, outside the "
                    f"range of +-{LARGEST_VALUE:g}; replace it, or leave the cell empty"
                )
            missing = np.isnan(values)
            for place, is_gap in lacking.items():
                missing[:, place] = is_gap[values[:, place].astype(int)]
            if not self._gaps and missing.any():
                name, row = first(missing, slab.start)
                cause = f"column {quoted(name)} in {clean.place(row)} has no value; fill it in, "
                raise OptionError(cause, "or fit with ", Option("missing", "ignore"))
            self.outline.rows_with_gaps += int(np.count_nonzero(missing.any(1) & ~missing.all(1)))

    def one_hot(self, known: Mapping[str, Sequence[str]]) -> "OneHot":
        """What expands the compact rows so far. It notes spellings that were merged, or are new."""
        names, places = self.names, {}
        for name, found in self.categories.items():
            own = found.places(known[name])
            places[names.index(name)] = own, len(known[name])
            seen = [(tidy(text), at) for text, at in zip(found.counts, own, strict=True) if text]
            usual = [tidy(text) for text in known[name]]
            merged = {
                f"{quoted(a)} as {quoted(usual[at])}": 0
                for a, at in seen
                if at >= 0 and a != usual[at]
            }
            if merged:
                self.outline.doubt(f"In column {quoted(name)}, read {listed([*merged], 3)}.")
            if unseen := sorted({quoted(text) for text, at in seen if at == UNSEEN}):
                self.outline.note(
                    f"Column {quoted(name)} has categories new to the model: {listed(unseen, 5)}."
                )
        return OneHot(places, len(names) + sum(count - 1 for _, count in places.values()))


def not_numeric(clean: CleanBatch, name: str) -> TypeError:
    batch, column = clean.batch, clean.batch.columns[name]
    if column.type.num_fields:
        return TypeError(
            f"column {name!r} holds several values in each row; leave it out, or spread it over "
            "several columns"
        )
    kind = "categories" if pa.types.is_dictionary(column.type) else f"{column.type} values"
    if is_text(column) and len(texts := column.drop_null()):
        kind = f"text such as {texts[0].as_py()!r:.40}"
    what = (
        f"holds {kind}, not numbers"
        if batch.in_memory
        else f"of {batch.source} does not hold numbers"
    )
    return TypeError(
        f"column {name!r} {what}; leave it out, convert it, or fit with categorical=[{name!r}]"
    )


class OneHot(NamedTuple):
    """Expands compact rows. A category that the fit did not see is all 0, and a gap all NaN."""

    # For each column of codes: each code's place among the categories, and how many those are.
    places: dict[int, tuple[Array, int]]
    width: int

    def expanded(self, rows: Array, out: Array | None = None) -> Array:
        if not self.places:
            return rows
        out = np.empty((len(rows), self.width), rows.dtype) if out is None else out
        taken = written = 0
        for column, (places, count) in sorted(self.places.items()):
            start = written + column - taken
            out[:, written:start] = rows[:, taken:column]
            own, block = places[rows[:, column].astype(int)], out[:, start : start + count]
            block[...] = 0
            block[np.flatnonzero(own >= 0), own[own >= 0]] = 1
            block[own == GAP] = np.nan
            taken, written = column + 1, start + count
        out[:, written:] = rows[:, taken:]
        return out


class OneHotRows:
    """Stored compact rows, which are expanded as they are read."""

    def __init__(self, compact: Stored, one_hot: OneHot) -> None:
        self._compact, self._one_hot, self.check = compact, one_hot, compact.check
        self.count, self.columns, self.dtype = compact.count, one_hot.width, compact.dtype

    def read(self, start: int, out: Array) -> None:
        self._one_hot.expanded(rows_from(self._compact, start, start + len(out)), out)


class Matcher:
    """Finds a fit's columns in a new table, and encodes its batches as the fit's were."""

    def __init__(
        self, schema: Schema, first: CleanBatch, strict: bool = True, threads: int | None = None
    ) -> None:
        found, notes = _columns_for(schema, first)
        self._known = {found[name]: known for name, known in (schema.categories or {}).items()}
        used = list(dict.fromkeys(found.values()))
        self._encoder = encoder = Encoder(used, list(self._known), strict, threads=threads)
        self._schema, self.outline = schema, encoder.outline
        self.outline.note(*notes)
        self.columns = found  # The table's column for each of the fit's names.
        self.recoder = Recoder.renamed(schema.coding, found)
        for name, column in found.items() if schema.names else ():
            if name != column and (column in first.vector_names or vector_of(name) == column):
                encoder.widths[column] = encoder.widths.get(column, 0) + 1

    def matrices(self, clean: CleanBatch, cells: int | None = None) -> Iterator[Array]:
        """The batch's matrix, in runs of about this many cells."""
        for categories in self._encoder.categories.values():
            categories.counts.clear()  # So that a column of ever new values takes no more memory.
        rows = self._encoder.compact(self.recoder.recoded(clean))
        one_hot = self._encoder.one_hot(self._known)
        if one_hot.width != self._schema.width:
            raise ValueError(
                f"{clean.batch.source} has {counted(one_hot.width, 'column')} of numbers in "
                f"{listed(self._encoder.used)}, but the fit had {self._schema.width}; "
                "pass the same ones"
            )
        step = max(1, cells // one_hot.width if cells else len(rows))
        for start in range(0, max(1, len(rows)), step):
            yield one_hot.expanded(rows[start : start + step])


def _columns_for(schema: Schema, clean: CleanBatch) -> tuple[dict[str, str], list[str]]:
    """The batch's column for each of the fit's names, and notes on any that stand in."""
    batch, names, vectors = clean.batch, schema.names, clean.vector_names
    if names is None:
        (survey := ColumnSurvey(clean)).add(clean)
        used = survey.choose(Wishes()).used
        return dict(zip(used, used, strict=True)), [
            f"The model has no column names; used {listed(used)}."
        ]
    if not batch.named and len(batch.names) == len(names):
        return dict(zip(names, batch.names, strict=True)), []

    def column_for(name: str) -> str | None:
        if (own := batch.find(name)) is not None or (vector := vector_of(name)) is None:
            return own
        own = batch.find(vector)
        blank = own is not None and batch.columns[own].null_count == batch.count
        return own if blank or own in vectors else None

    found = {name: own for name in names if (own := column_for(name)) is not None}
    if len(found) == len(names):
        unused = [] if batch.named else [each for each in batch.names if each not in found.values()]
        return found, [f"The model does not use {listed(unused)}."] * bool(unused)
    # Bare numbers stand in for one another, whatever they are called.
    alike = len(batch.names) == len(names) and are_bare(batch.names)
    if not schema.categories and are_bare(names) and (len(vectors) == 1 or alike):
        used = vectors if len(vectors) == 1 else batch.names
        note = f"Used {listed(used)} in place of the fit's columns."
        return dict(zip(names, used * len(names), strict=False)), [note]
    lacking = (vector_of(name) or name for name in names if name not in found)
    raise batch.lacks(list(dict.fromkeys(lacking)))

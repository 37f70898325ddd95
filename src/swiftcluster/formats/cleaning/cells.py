"""A batch with what its cells mean: their numbers and vectors, and which rows are only totals."""

import functools
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from swiftcluster.formats.arrow_columns import as_text, is_number, is_text, python_values
from swiftcluster.formats.batch import Batch
from swiftcluster.formats.cleaning.numbers import Numbers, Shapes, batch_numbers, floats
from swiftcluster.formats.cleaning.totals import totals_in
from swiftcluster.formats.cleaning.vectors import holds_vectors, vectors
from swiftcluster.numeric import Array
from swiftcluster.wording import listed, quoted


class CleanBatch:
    """A file's cells are read as people type them. A frame's are taken in the types they have."""

    def __init__(
        self,
        batch: Batch,
        decimal: str | None = None,
        sums_above: dict[str, float] | None = None,
        several: bool = False,
    ) -> None:
        """`several` says that the table has other files, so messages have to name this one."""
        self.batch, self.count, self._several = batch, batch.count, several
        self.notes = [f"{batch.source}: {note}" if several else note for note in batch.notes]
        self.numbers: dict[str, Numbers] = {}  # Of a file, for each column that may have some.
        self.totals: list[int] = []  # Rows that only add up others.
        self.decimal = "."
        self.gap_words: frozenset[str] = frozenset()  # The user's own, in lower case.
        self.ordered_names: frozenset[str] = frozenset()  # Whose numbers are places on a scale.
        if batch.matrix is None and not batch.in_memory:
            self.numbers, self.decimal = batch_numbers(batch, decimal)
            self.totals = totals_in(batch, self.numbers, sums_above or {})
        if batch.encoding not in (None, "utf-8", "utf-8-sig"):
            self.notes.append(f"{f'{batch.source}: ' * several}Read as {batch.encoding} text.")
        if self.decimal == ",":
            self.notes.append("Numbers have decimal commas.")
        if self.totals:
            self.notes.append(
                f"The totals in {listed([*map(self.place, self.totals)], 5)} get no group."
            )

    def place(self, row: int) -> str:
        """A row as messages name it: in a file, counting from 1 below the header."""
        number = self.batch.first_row + row + (not self.batch.in_memory)
        return f"row {number}" + f" of {self.batch.source}" * self._several

    def cell(self, name: str, row: int) -> str:
        if self.batch.matrix is not None:
            return str(self.batch.matrix[row, self.batch.places[name]])
        return as_text(python_values(self.batch.columns[name][row : row + 1])[0]) or ""

    @functools.cached_property
    def vector_names(self) -> list[str]:
        columns = self.batch.columns.items() if self.batch.matrix is None else ()
        return [name for name, cells in columns if holds_vectors(cells)]

    def is_label(self, name: str) -> bool:
        """Whether a column holds something else than numbers or vectors, in most of its cells."""
        if self.batch.matrix is not None or name in self.vector_names:
            return False
        if name not in self.numbers:
            return True
        values, strays, doubt = self.numbers[name]
        return not doubt and len(strays) > 0 and len(strays) > int((values == values).sum())

    def values(self, name: str) -> Numbers | None:
        """A column as numbers, without the totals; None if it is of a type that holds none."""
        batch = self.batch
        if batch.matrix is not None:
            return Numbers(batch.matrix[:, batch.places[name]])
        found, column = self.numbers.get(name), batch.columns[name]
        if is_number(kind := column.type) or kind in (pa.bool_(), pa.null()):
            found = found or Numbers(floats(column))
        elif is_text(column) and not batch.in_memory and self.is_label(name):
            words = pc.ascii_lower(pc.ascii_trim_whitespace(column))
            truths = pc.index_in(words, pa.array(["false", "true"], kind))
            if pc.all(pc.or_(truths.is_valid(), pc.equal(words, ""))).as_py():
                found = Numbers(floats(truths))
            found = found or Shapes(column).numbers(self.decimal)
        elif column.null_count == len(column):
            found = Numbers(np.full(len(column), np.nan))
        if found is None or not self.totals:
            return found
        values = found.values.copy()
        values[self.totals] = np.nan
        return Numbers(values, np.setdiff1d(found.strays, self.totals), found.doubt)

    def vectors(self, name: str, width: int = 0) -> Array:
        batch = self.batch
        try:
            return vectors(batch.columns[name], batch.first_row + (not batch.in_memory), width)
        except ValueError as error:
            which = "the rows of column" if str(error).startswith("differ") else "column"
            source = f"{batch.source}: " * (not batch.in_memory)
            raise ValueError(f"{source}{which} {quoted(name)} {error}") from None


def cleaned(
    batches: Iterable[Batch], decimal: str | None, several: bool, streamed: bool
) -> Iterator[CleanBatch]:
    """What the earlier batches of a file have shown holds for the later ones."""
    shown, sums = None, dict[str, float]()
    for batch in batches:
        if not batch.first_row:
            shown, sums = None, {}
        clean = CleanBatch(batch, decimal or ("," if shown == "," else None), sums, several)
        if (shown := shown or clean.decimal) != clean.decimal:
            raise ValueError(
                f"{batch.source} has decimal commas below row {batch.first_row}, but none "
                "above; say which is the decimal mark with --decimal . or --decimal ,"
            )
        yield clean
        for name, numbers in clean.numbers.items() if streamed else ():
            with np.errstate(all="ignore"):
                total = np.nansum(np.delete(numbers.values, clean.totals), dtype=float)
            sums[name] = sums.get(name, 0.0) + float(total)

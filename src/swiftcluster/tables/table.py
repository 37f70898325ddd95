"""Several sheets as one table, with the numbers that their cells hold."""

import collections
from collections.abc import Collection, Iterable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from swiftcluster.numeric import Array
from swiftcluster.tables.numbers import Numbers, sheet_numbers, vectors
from swiftcluster.tables.sheet import Sheet, is_text, is_vector, tidied
from swiftcluster.tables.spelling import MISSING
from swiftcluster.tables.totals import totals_in
from swiftcluster.tables.typed import as_text
from swiftcluster.wording import listed, quoted

# "None" or "-" is as likely to be a category as a gap.
_MISSING_CATEGORIES = MISSING - {"none", "nil", "-", "--", "---"}


class Table:
    """Sheets with the same columns. Columns named in `numeric` are converted whatever they hold."""

    def __init__(
        self,
        sheets: Sequence[Sheet],
        decimal: str | None = None,
        numeric: Iterable[str] = (),
        several: bool = False,
    ) -> None:
        """`several` says that there are other files than these, so messages have to name them."""
        self.several = several or len(sheets) > 1
        self.sheets, self.first, self.names = sheets, sheets[0], sheets[0].names
        self.starts = np.cumsum([0] + [sheet.count for sheet in sheets])
        self.count = int(self.starts[-1])
        self.notes = [
            f"{sheet.source}: {note}" if self.several else note
            for sheet in sheets
            for note in sheet.notes
        ]
        self.is_array = all(sheet.matrix is not None for sheet in sheets)
        self.numbers: dict[str, Numbers] = {}
        self.totals: list[int] = []  # Rows that only add up the others.
        self.decimal = "."
        if not self.is_array:
            self._convert(decimal, list(numeric))

    def _convert(self, decimal: str | None, numeric: list[str]) -> None:
        parts, marks = zip(*(sheet_numbers(s, decimal, numeric) for s in self.sheets), strict=True)
        self.decimal = marks[0]
        if "," in marks:
            self.notes.append("Numbers have decimal commas.")
        for name in self.names:
            if not any(name in part for part in parts):
                continue
            pieces = [
                part.get(name) or Numbers(np.full(sheet.count, np.nan), np.arange(sheet.count))
                for sheet, part in zip(self.sheets, parts, strict=True)
            ]
            doubts = (
                f"{sheet.source}: column {quoted(name)} {piece.doubt}"
                for sheet, piece in zip(self.sheets, pieces, strict=True)
                if piece.doubt
            )
            self.numbers[name] = Numbers(
                _joined([piece.values for piece in pieces]),
                _joined(
                    [piece.strays + at for piece, at in zip(pieces, self.starts, strict=False)]
                ),
                next(doubts, None),
            )
        for sheet, part, start in zip(self.sheets, parts, self.starts.tolist(), strict=False):
            self.totals += [start + row for row in totals_in(sheet, part)]
        if self.totals:
            places = listed(list(map(self.place, self.totals)), 5)
            self.notes.append(f"The totals in {places} get no group.")
            for name, (values, strays, doubt) in self.numbers.items():
                values = values.copy()
                values[self.totals] = np.nan
                self.numbers[name] = Numbers(values, np.setdiff1d(strays, self.totals), doubt)

    def _locate(self, row: int) -> tuple[Sheet, int]:
        at = int(np.searchsorted(self.starts, row, "right")) - 1
        return self.sheets[at], int(row - self.starts[at])

    def place(self, row: int) -> str:
        """A row as messages name it, counting from 1 below the header."""
        sheet, row = self._locate(row)
        return f"row {sheet.first_row + row + 1}" + f" of {sheet.source}" * self.several

    def cell(self, name: str, row: int) -> str:
        sheet, row = self._locate(row)
        if sheet.matrix is not None:
            return str(sheet.matrix[row, self.names.index(name)])
        return as_text(sheet.columns[name][row].as_py()) or ""

    def is_vector(self, name: str) -> bool:
        return not self.is_array and all(is_vector(sheet.columns[name]) for sheet in self.sheets)

    def array(self) -> Array:
        return _joined([sheet.matrix for sheet in self.sheets if sheet.matrix is not None])

    def vectors(self, name: str) -> Array:
        parts: list[Array] = []
        for sheet in self.sheets:
            try:
                parts.append(vectors(sheet.columns[name], sheet.first_row))
                if parts[-1].shape[1] != parts[0].shape[1]:
                    raise ValueError(f"has vectors of another length than in {self.first.source}")
            except ValueError as error:
                raise ValueError(f"{sheet.source}: column {quoted(name)} {error}") from None
        return _joined(parts)

    def categories(self, name: str, known: Collection[str] = ()) -> Array:
        """A column as Python strings, with None for a missing value.

        Spellings that differ only in case or spacing become the `known` one, or the commonest.
        """
        chunks = [
            chunk
            for sheet in self.sheets
            for chunk in text_of(sheet.columns[name]).cast(pa.large_string()).chunks
        ]
        coded = pa.concat_arrays(chunks).fill_null("").dictionary_encode()
        codes, typed = coded.indices.to_numpy(), coded.dictionary.to_pylist()
        texts = [text if text in known else tidied(text) for text in typed]
        counts: collections.Counter[str] = collections.Counter()
        for text, count in zip(texts, np.bincount(codes).tolist(), strict=True):
            counts[text] += count
        usual: dict[str, str | None] = dict.fromkeys(_MISSING_CATEGORIES)
        for text in [*known, *(text for text, _ in counts.most_common())]:
            usual.setdefault(tidied(text).casefold(), text)
        taken = {text: text if text in known else usual[text.casefold()] for text in counts}
        if merged := [f"{quoted(a)} as {quoted(b)}" for a, b in taken.items() if b and a != b]:
            self.notes.append(f"In column {quoted(name)}, read {listed(merged, 3)}.")
        cells = np.array([taken[text] for text in texts], object)[codes]
        cells[self.totals] = None
        return cells


def _joined(parts: list[Array]) -> Array:
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def text_of(column: Any) -> Any:
    """Any Arrow column as text."""
    if is_text(column):
        return column
    kind = column.type
    if kind.num_fields or kind in (pa.binary(), pa.large_binary()) or hasattr(kind, "storage_type"):
        return pa.chunked_array([map(as_text, column.to_pylist())], pa.string())
    try:
        return column.cast(pa.string())
    except pa.ArrowException:
        return pa.chunked_array([map(as_text, column.to_pylist())], pa.string())

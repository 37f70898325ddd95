"""CSV and its relatives. Every cell is read as text, so that nothing is changed or guessed."""

import codecs
import csv
import dataclasses
import io
import itertools
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from swiftcluster.tables.decoding import as_utf8, not_text
from swiftcluster.tables.layout import HEAD_ROWS, Layout, find_layout, is_blank, usual_width
from swiftcluster.tables.sheet import ReadOptions, Sheet, unnamed
from swiftcluster.tables.spelling import spelling
from swiftcluster.wording import counted

_DELIMITERS = "\t;|,"  # A tie goes to the first: commas also occur within names and numbers.
_BLOCK_BYTES = 1 << 22
_BATCH_ROWS = 1 << 14
_LONGEST_CELL = 1 << 30


def read_delimited(data: bytes, source: str, options: ReadOptions) -> Sheet:
    text, encoding = as_utf8(data, options.encoding, source)
    if b"\0" in text[:4]:
        raise not_text(source)
    csv.field_size_limit(_LONGEST_CELL)
    hint = re.match(rb'"?sep=([ -~\t])"?[\r\n]', text)  # Excel's way to name the delimiter.
    if hint and options.skip_rows is None:
        options = options._replace(delimiter=options.delimiter or hint[1].decode())
        text = text[hint.end() - 1 :]  # The line stays, blank, so that lines keep their numbers.
    delimiter = options.delimiter or find_delimiter(text, options.skip_rows or 0)
    head = _head(text, delimiter, options.skip_rows or 0)
    layout = find_layout(head, options, source)
    body = _Body(text, delimiter, layout, source)
    columns = body.quickly() or body.carefully()
    notes = layout.notes + [f"Read as {encoding} text."] * (encoding != "utf-8")
    return Sheet(
        source,
        layout.headers or unnamed(layout.width),
        columns,
        named=layout.headers is not None,
        notes=notes,
        delimiter=delimiter,
        needs_bom=encoding != "utf-8" or data.startswith(codecs.BOM_UTF8),
    )


def read_more(data: bytes, first: Sheet, encoding: str | None, lines_above: int) -> Sheet:
    """A later part of the file that began with `first`."""
    text, delimiter = as_utf8(data, encoding, first.source)[0], first.delimiter or ","
    body = _Body(
        text, delimiter, Layout(len(first.headers), 0, None, []), first.source, lines_above
    )
    return dataclasses.replace(first, stored=body.quickly() or body.carefully(), notes=[])


def _lines(text: bytes) -> Iterator[str]:
    return io.TextIOWrapper(io.BytesIO(text), "utf-8", newline="")


def _records(text: bytes, delimiter: str, **dialect: Any) -> Any:
    padded = delimiter == " " or _has_padded_quotes(text, delimiter)
    return csv.reader(_lines(text), delimiter=delimiter, skipinitialspace=padded, **dialect)


def _has_padded_quotes(text: bytes, delimiter: str) -> bool:
    """Whether quotes open after a space, which Arrow would take for part of the cell."""
    if b'"' not in text or f'{delimiter} "'.encode() not in text:
        return False
    lines = itertools.islice(_lines(text), 100_000)
    return any(
        cell.startswith(' "') for row in csv.reader(lines, delimiter=delimiter) for cell in row
    )


def _head(text: bytes, delimiter: str, skipped: int) -> list[list[str]]:
    return list(itertools.islice(_records(text, delimiter), skipped + HEAD_ROWS))


def find_delimiter(text: bytes, skipped: int) -> str:
    """The one that splits the most rows into equally many fields."""
    start = "".join(itertools.islice(_lines(text), skipped, skipped + HEAD_ROWS)).encode()

    def agreement(delimiter: str) -> int:
        if delimiter.encode() not in start:
            return 0
        width, rows = usual_width(_head(start, delimiter, 0))
        return rows if width > 1 else 0

    scores = {delimiter: agreement(delimiter) for delimiter in _DELIMITERS}
    best = max(scores, key=scores.__getitem__)
    if scores[best]:
        return best
    # Spaces separate fields only in a table of numbers, and not where they may mark thousands.
    lines = [line for line in start.decode().splitlines() if line.strip()][1:]
    numeric = all(spelling(piece) for line in lines[-5:] for piece in line.split())
    return " " if numeric and not all(map(spelling, lines)) else ","


class _Body:
    """The rows below the header."""

    def __init__(
        self, text: bytes, delimiter: str, layout: Layout, source: str, above: int = 0
    ) -> None:
        self._above = above  # Lines of the file that come before `text`.
        self._text, self._delimiter, self._layout, self._source = text, delimiter, layout, source

    def quickly(self) -> list[Any] | None:
        """Arrow's reading, or None if the file needs a closer look."""
        text, delimiter, width = self._text, self._delimiter, self._layout.width
        if delimiter == " " or _has_padded_quotes(text, delimiter):
            return None
        records = _records(text, delimiter)
        for _ in itertools.islice(records, self._layout.first_data_row):
            pass
        above = "".join(itertools.islice(_lines(text), records.line_num)).encode()
        names, has_quotes = unnamed(width), b'"' in text
        try:
            table = pyarrow.csv.read_csv(
                pa.BufferReader(pa.py_buffer(text)[len(above) :]),
                pyarrow.csv.ReadOptions(column_names=names, block_size=_BLOCK_BYTES),
                pyarrow.csv.ParseOptions(
                    delimiter=delimiter, newlines_in_values=has_quotes, ignore_empty_lines=width > 1
                ),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.string()), check_utf8=False
                ),
            )
        except pa.ArrowInvalid:
            return None
        # Arrow lets a quote that is never closed swallow the rows below it.
        if has_quotes and any(holds(column, b"\r\n") for column in table.columns):
            for _ in self._rows():
                pass
        return table.columns

    def carefully(self) -> list[Any]:
        """Python's reading, which is slower, but knows which line it is on."""
        rows, batches = self._rows(), []
        while batch := list(itertools.islice(rows, _BATCH_ROWS)):
            batches.append([pa.array(cells, pa.string()) for cells in zip(*batch, strict=True)])
        return [
            pa.chunked_array([batch[place] for batch in batches], pa.string())
            for place in range(self._layout.width)
        ]

    def _rows(self) -> Iterator[list[str]]:
        records = _records(self._text, self._delimiter, strict=True)
        width, line = self._layout.width, self._above + 1
        try:
            for number, row in enumerate(records):
                if number < self._layout.first_data_row:
                    pass
                elif len(row) == width:
                    yield row
                elif not is_blank(row):
                    raise ValueError(
                        f"{self._source}: line {line} has {counted(len(row), 'field')}, but the "
                        f"table has {counted(width, 'column')}; mend or remove that line"
                    )
                elif width == 1:
                    yield [""]
                line = self._above + records.line_num + 1
        except csv.Error:
            raise ValueError(
                f"{self._source}: line {line} opens a quote that is not closed where its cell "
                "ends; mend that line"
            ) from None


def holds(column: Any, characters: bytes) -> bool:
    """False if no cell of a text column has any of these characters. Far faster than a pattern."""
    for chunk in column.chunks:
        _, offsets, data = chunk.buffers()
        if len(chunk) and data:
            kind = np.int64 if chunk.type == pa.large_string() else np.int32
            ends = np.frombuffer(offsets, kind, chunk.offset + len(chunk) + 1)
            text = data[ends[chunk.offset] : ends[-1]].to_pybytes()
            if any(character in text for character in characters):
                return True
    return False

"""Writing a table back, cell for cell, with each row's group and distance added."""

import codecs
import contextlib
import gzip
import io
import json
from collections.abc import Iterable, Iterator, Sequence
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from swiftcluster.kernels.machine.language import Array
from swiftcluster.tables import workbook
from swiftcluster.tables.column_types import typed
from swiftcluster.tables.delimited import holds
from swiftcluster.tables.formats import SUPPORTED, Format, format_of
from swiftcluster.tables.numbers import in_parallel
from swiftcluster.tables.sheet import Sheet, free_name
from swiftcluster.tables.table import Table, text_of
from swiftcluster.tables.typed import as_text
from swiftcluster.tables.wording import quoted

_CELLS_AT_ONCE = 1 << 19

Grouped = tuple[Table, Array, Array]  # A table or a part of one, with its groups and distances.


def output_format(path: str) -> Format:
    form = format_of(path)
    if form.kind is None or (form.gzipped and form.kind not in ("csv", "tsv", "jsonl")):
        raise ValueError(f"cannot tell which format to write from {path}; end it in {SUPPORTED}")
    return form


def check_writable(table: Table, form: Format) -> None:
    """Refuses, before any long work, a table that the format cannot hold."""
    if form.kind == "xlsx":
        workbook.check_fits(table)
    if form.kind == "npy" and not table.is_array:
        for name in table.names:
            numbers = table.numbers.get(name)
            if not table.is_vector(name) and (not numbers or len(numbers.strays) or numbers.doubt):
                raise ValueError(
                    f"a .npy file holds only numbers, and column {quoted(name)} has something "
                    "else; write another format"
                )


def added_names(table: Table) -> list[str]:
    taken = {name.casefold() for name in table.names}
    return [free_name("group", taken), free_name("distance", taken)]


def write_table(parts: Iterable[Grouped], stream: Any, form: Format) -> Iterator[int]:
    """Yields the rows done as it goes. A row whose group is negative gets empty cells."""
    done, parquet = 0, None
    with contextlib.ExitStack() as stack:
        if form.gzipped:
            stream = stack.enter_context(gzip.GzipFile("", "wb", 1, stream, mtime=0))
        for table, groups, distances in parts:
            check_writable(table, form)
            added = [
                pa.chunked_array([pa.array(each, mask=groups < 0)]) for each in (groups, distances)
            ]
            counts: Iterable[int] = ()
            if form.kind == "npy":
                _write_array(table, added, stream, done)
            elif form.kind == "parquet":
                from pyarrow.parquet import ParquetWriter

                rows = _arrow_table(table, added)
                parquet = parquet or stack.enter_context(ParquetWriter(stream, rows.schema))
                parquet.write_table(rows)
            elif form.kind == "jsonl":
                counts = _write_json_lines(table, added, stream)
            elif form.kind == "xlsx":
                headers = table.first.headers + added_names(table)
                counts = workbook.write_workbook(
                    headers, _rows(table, added, workbook.cells), stream
                )
            else:
                if not done:
                    style = _Style(table, form)
                    stream.write(style.header)
                counts = _write_delimited(table, added, stream, style)
            yield from (done + count for count in counts)
            yield (done := done + table.count)


def _batches(table: Table, added: list[Any]) -> Iterator[tuple[Sheet, slice, list[Any]]]:
    """Runs of rows, each with its part of the added columns."""
    size = max(256, _CELLS_AT_ONCE // len(table.names))
    for sheet, offset in zip(table.sheets, table.starts.tolist(), strict=False):
        for start in range(0, sheet.count, size):
            stop = min(start + size, sheet.count)
            yield (
                sheet,
                slice(start, stop),
                [each[offset + start : offset + stop] for each in added],
            )


class _Style:
    """That of a table's first file, or of its first part."""

    def __init__(self, table: Table, form: Format) -> None:
        own, self.decimal = table.first.delimiter, table.decimal
        self.delimiter = "\t" if form.kind == "tsv" else own if own in (";", "|") else ","
        names = [pa.chunked_array([[name]]) for name in table.first.headers + added_names(table)]
        self.header = codecs.BOM_UTF8 * table.first.needs_bom + _lines(names, self.delimiter)


def _write_delimited(
    table: Table, added: list[Any], stream: IO[bytes], style: _Style
) -> Iterator[int]:
    def lines(batch: tuple[Sheet, slice, list[Any]]) -> Any:
        sheet, rows, (groups, distances) = batch
        distances = text_of(distances)
        if style.decimal == ",":
            distances = pc.replace_substring(distances, ".", ",")
        cells = [column[rows] for column in sheet.columns.values()]
        return _lines([*cells, groups, distances], style.delimiter)

    batches, step = list(_batches(table, added)), 4 * pa.cpu_count()
    for start in range(0, len(batches), step):
        for text in in_parallel(lines, batches[start : start + step], table.count):
            stream.write(text)
        yield table.count * start // len(batches)


def _lines(columns: list[Any], delimiter: str) -> Any:
    """Quotes only the cells that need it, whereas Arrow's writer quotes all text or none."""
    special, fields = f'{delimiter}"\r\n', []
    for column in columns:
        cells = text_of(column)
        cells = cells if cells.type == pa.string() else cells.cast(pa.string())
        cells = cells.fill_null("") if cells.null_count else cells
        if holds(cells, special.encode()):
            wrapped = pc.binary_join_element_wise(
                '"', pc.replace_substring(cells, '"', '""'), '"', ""
            )
            cells = pc.if_else(pc.match_substring_regex(cells, f"[{special}]"), wrapped, cells)
        fields.append(cells)
    fields[-1] = pc.binary_join_element_wise(fields[-1], "\n", "")
    lines = pc.binary_join_element_wise(*fields, delimiter).combine_chunks()
    _, offsets, data = lines.buffers()
    return data[: np.frombuffer(offsets, np.int32, len(lines) + 1)[-1]]


def _whole_column(table: Table, name: str) -> Any:
    parts = [sheet.columns[name] for sheet in table.sheets]
    untyped = all(sheet.delimiter for sheet in table.sheets)
    if len({part.type for part in parts}) > 1:
        with contextlib.suppress(pa.ArrowException):
            tables = [pa.table({name: part}) for part in parts]
            return pa.concat_tables(tables, promote_options="permissive")[name]
        parts, untyped = [text_of(part).cast(pa.string()) for part in parts], True
    column = pa.chunked_array([chunk for part in parts for chunk in part.chunks], parts[0].type)
    return typed(column) if untyped else column


def _keys(table: Table) -> list[str]:
    """Names for a format that cannot have two alike."""
    headers = table.first.headers
    return (headers if len(set(headers)) == len(headers) else table.names) + added_names(table)


def _arrow_table(table: Table, added: list[Any]) -> Any:
    columns = in_parallel(lambda name: _whole_column(table, name), table.names, table.count)
    return pa.table(columns + added, _keys(table))


def _rows(table: Table, added: list[Any], untyped: Any) -> Iterator[Sequence[Any]]:
    """Rows of Python values. `untyped` makes them of a text file's column."""
    for sheet, rows, extra in _batches(table, added):
        if sheet.originals:
            values = [each[rows] for each in sheet.originals]
        elif sheet.delimiter:
            values = [untyped(sheet, name, rows) for name in sheet.names]
        else:
            values = [column[rows].to_pylist() for column in sheet.columns.values()]
        yield from zip(*values, *(each.to_pylist() for each in extra), strict=True)


def _write_json_lines(table: Table, added: list[Any], stream: IO[bytes]) -> Iterator[int]:
    by_sheet = {
        id(s): {n: typed(c) for n, c in s.columns.items()} for s in table.sheets if s.delimiter
    }
    keys = _keys(table)
    encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False, default=as_text).encode
    rows = _rows(table, added, lambda s, name, rows: by_sheet[id(s)][name][rows].to_pylist())
    for count, row in enumerate(rows):
        record = dict(zip(keys, row, strict=True))
        try:
            line = encode(record)
        except ValueError:  # JSON has no NaN or infinity.
            line = encode(json.loads(json.dumps(record, default=as_text), parse_constant=_constant))
        stream.write(f"{line}\n".encode())
        yield count


def _constant(word: str) -> str | None:
    return None if word == "NaN" else word


def _write_array(table: Table, added: list[Any], stream: IO[bytes], above: int) -> None:
    if table.is_array:
        columns = [table.array()]
    else:
        columns = [
            table.vectors(name) if table.is_vector(name) else table.numbers[name].values
            for name in table.names
        ]
    columns += [each.cast(pa.float64()).to_numpy() for each in added]
    rows = np.ascontiguousarray(np.column_stack(columns), "<f8")
    header = {"descr": "<f8", "fortran_order": False, "shape": (above + len(rows), rows.shape[1])}
    stream.seek(0)  # NumPy pads a header so that its length does not change as rows are added.
    np.lib.format.write_array_header_1_0(stream, header)
    stream.seek(0, io.SEEK_END)
    stream.write(rows.data)

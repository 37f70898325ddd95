"""Writing a table back, cell for cell, with each row's group and distance added."""

import codecs
import contextlib
import gzip
import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import IO, Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from swiftcluster.numeric import Array
from swiftcluster.tables import workbook
from swiftcluster.tables.column_types import typed
from swiftcluster.tables.formats import SUPPORTED, format_of
from swiftcluster.tables.lines import delimited_lines, inert, json_lines
from swiftcluster.tables.numbers import in_parallel
from swiftcluster.tables.sheet import Sheet, free_name
from swiftcluster.tables.table import Table, text_of
from swiftcluster.wording import quoted

_CELLS_AT_ONCE = 1 << 18

Grouped = tuple[Table, Array, Array]  # A table or a part of one, with its groups and distances.
_Batch = tuple[Sheet, slice, list[Any]]  # A run of rows, with its part of the added columns.


class Form(NamedTuple):
    kind: str
    gzipped: bool
    groups_only: bool  # Without the table's own columns.


def output_format(path: str, groups_only: bool = False) -> Form:
    kind, gzipped = format_of(path)
    if kind is None or (gzipped and kind not in ("csv", "tsv", "jsonl")):
        raise ValueError(f"cannot tell which format to write from {path}; end it in {SUPPORTED}")
    return Form(kind, gzipped, groups_only)


def check_writable(table: Table, form: Form) -> None:
    """Refuses, before any long work, a table that the format cannot hold."""
    table = _without_columns(table) if form.groups_only else table
    if form.kind == "xlsx":
        workbook.check_fits(table)
    if form.kind == "npy" and not table.is_array:
        for name in table.names:
            numbers = table.numbers.get(name)
            if not table.is_vector(name) and (not numbers or len(numbers.strays) or numbers.doubt):
                raise ValueError(
                    f"a .npy file holds only numbers, and column {quoted(name)} has something "
                    "else; write another format, or add --groups-only"
                )


def _without_columns(table: Table) -> Table:
    return Table([Sheet(table.first.source, [], [], matrix=np.empty((table.count, 0)))])


def added_names(table: Table) -> list[str]:
    taken = {name.casefold() for name in table.names}
    return [free_name("group", taken), free_name("distance", taken)]


def write_table(parts: Iterable[Grouped], stream: Any, form: Form) -> Iterator[int]:
    """Yields the rows done as it goes. A row whose group is negative gets empty cells."""
    done, parquet = 0, None
    with contextlib.ExitStack() as stack:
        for table, groups, distances in parts:
            check_writable(table, form)
            table = _without_columns(table) if form.groups_only else table
            added = [
                pa.chunked_array([pa.array(each, mask=groups < 0)]) for each in (groups, distances)
            ]
            counts: Iterable[int] = ()
            if form.kind == "npy":
                array = groups.astype("<i4") if form.groups_only else _floats(table, added)
                _append_array(array, stream, done)
            elif form.kind == "parquet":
                from pyarrow.parquet import ParquetWriter

                rows = _arrow_table(table, added)
                parquet = parquet or stack.enter_context(ParquetWriter(stream, rows.schema))
                parquet.write_table(rows)
            elif form.kind == "jsonl":
                counts = _write_lines(table, added, _json_writer(table), stream, form)
            elif form.kind == "xlsx":
                headers = table.first.headers + added_names(table)
                counts = workbook.write_workbook(headers, _rows(table, added), stream)
            else:
                if not done:
                    style = _Style(table, form)
                    stream.write(_packed(style.header, form))
                counts = _write_lines(table, added, style.lines, stream, form)
            yield from (done + count for count in counts)
            yield (done := done + table.count)


def _batches(table: Table, added: list[Any]) -> Iterator[_Batch]:
    vectors = (table.first.columns[name][:100] for name in table.names if table.is_vector(name))
    width = len(table.names) + sum(len(pc.list_flatten(each)) // len(each) for each in vectors)
    size = max(256, _CELLS_AT_ONCE // (width + len(added)))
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

    def __init__(self, table: Table, form: Form) -> None:
        own, self.decimal = table.first.delimiter, table.decimal
        self.delimiter = "\t" if form.kind == "tsv" else own if own in (";", "|") else ","
        names = [pa.chunked_array([[name]]) for name in table.first.headers + added_names(table)]
        header = delimited_lines(names if own else list(map(inert, names)), self.delimiter)
        self.header = codecs.BOM_UTF8 * table.first.needs_bom + header

    def lines(self, batch: _Batch) -> Any:
        sheet, rows, (groups, distances) = batch
        if self.decimal == ",":
            distances = pc.replace_substring(text_of(distances), ".", ",")
        cells = [column[rows] for column in sheet.columns.values()]
        # Text that had a type was never a formula. A text file's cells stay what they were.
        cells = cells if sheet.delimiter else list(map(inert, cells))
        return delimited_lines([*cells, groups, distances], self.delimiter)


def _json_writer(table: Table) -> Callable[[_Batch], Any]:
    keys, columns = _keys(table), {}
    for sheet in table.sheets:
        own = sheet.originals or list(sheet.columns.values())
        columns[id(sheet)] = in_parallel(typed, own, sheet.count) if sheet.delimiter else own

    def lines(batch: _Batch) -> Any:
        sheet, rows, added = batch
        if sheet.objects is not None:
            return json_lines(dict(zip(keys[-2:], added, strict=True)), sheet.objects[rows])
        cells = [column[rows] for column in columns[id(sheet)]]
        return json_lines(dict(zip(keys, cells + added, strict=True)))

    return lines


def _write_lines(
    table: Table, added: list[Any], lines: Callable[[_Batch], Any], stream: IO[bytes], form: Form
) -> Iterator[int]:
    batches, step = list(_batches(table, added)), 4 * pa.cpu_count()
    for start in range(0, len(batches), step):
        some = batches[start : start + step]
        stream.writelines(in_parallel(lambda each: _packed(lines(each), form), some, table.count))
        yield table.count * start // len(batches)


def _packed(text: Any, form: Form) -> Any:
    """A gzip file may have several members, so threads can each compress their own."""
    return gzip.compress(text, 1, mtime=0) if form.gzipped else text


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


def _rows(table: Table, added: list[Any]) -> Iterator[Sequence[Any]]:
    """Rows of Python values, for a workbook."""
    for sheet, rows, extra in _batches(table, added):
        if sheet.originals:
            values = [each[rows] for each in sheet.originals]
        elif sheet.delimiter:
            values = [workbook.cells(sheet, name, rows) for name in sheet.names]
        else:
            values = [column[rows].to_pylist() for column in sheet.columns.values()]
        yield from zip(*values, *(each.to_pylist() for each in extra), strict=True)


def _floats(table: Table, added: list[Any]) -> Array:
    if table.is_array:
        columns = [table.array()]
    else:
        columns = [
            table.vectors(name) if table.is_vector(name) else table.numbers[name].values
            for name in table.names
        ]
    columns += [each.cast(pa.float64()).to_numpy() for each in added]
    return np.ascontiguousarray(np.column_stack(columns), "<f8")


def _append_array(rows: Array, stream: IO[bytes], above: int) -> None:
    shape = above + len(rows), *rows.shape[1:]
    header = {"descr": rows.dtype.str, "fortran_order": False, "shape": shape}
    stream.seek(0)  # NumPy pads a header so that its length does not change as rows are added.
    np.lib.format.write_array_header_1_0(stream, header)
    stream.seek(0, io.SEEK_END)
    stream.write(rows.data)

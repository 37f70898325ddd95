"""From the names of files to their sheets."""

import contextlib
import dataclasses
import gzip
import io
import sys
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from swiftcluster.tables.delimited import read_delimited
from swiftcluster.tables.formats import STANDARD_STREAM, SUPPORTED, format_of
from swiftcluster.tables.json_lines import read_json_lines
from swiftcluster.tables.sheet import ReadOptions, Sheet, is_text, unnamed
from swiftcluster.tables.typed import read_workbook
from swiftcluster.wording import listed

GZIP = b"\x1f\x8b"
_SIGNATURES = {
    b"PAR1": "parquet",
    b"\x93NUMPY": "npy",
    b"PK\x03\x04": "xlsx",
    b"\xd0\xcf\x11\xe0": "xlsx",
    b'{"': "jsonl",
}


def read_sheets(paths: Sequence[str], options: ReadOptions) -> list[Sheet]:
    """The files, which must have the same columns, in any order."""
    sheets = [read_sheet(path, options) for path in paths]
    first = sheets[0]
    for sheet in sheets[1:]:
        check_same_columns(first, sheet)
    if not any(sheet.count for sheet in sheets):
        raise ValueError(f"{first.source} has {'a header but ' * first.named}no rows")
    return [in_order_of(first, sheet) for sheet in sheets if sheet.count]


def check_same_columns(first: Sheet, sheet: Sheet) -> None:
    lacking = [name for name in first.names if sheet.find(name) is None]
    extra = [name for name in sheet.names if first.find(name) is None]
    if lacking or extra or len(sheet.names) != len(first.names):
        raise ValueError(
            f"{sheet.source} and {first.source} differ in the columns "
            f"{listed(lacking + extra or sheet.names)}; files of one table need the same ones"
        )


def in_order_of(first: Sheet, sheet: Sheet) -> Sheet:
    if sheet.names == first.names:
        return sheet
    order = [sheet.names.index(sheet.require(name)) for name in first.names]
    return dataclasses.replace(
        sheet,
        headers=first.headers,
        stored=[sheet.columns[sheet.names[at]] for at in order],
        matrix=None,
        originals=sheet.originals and [sheet.originals[at] for at in order],
    )


def read_sheet(path: str, options: ReadOptions) -> Sheet:
    source = "standard input" if path == STANDARD_STREAM else path
    kind, gzipped = format_of(path)
    with named_errors(source):
        if kind in ("parquet", "npy") and not gzipped and Path(path).is_file():
            return _read_parquet(path, source) if kind == "parquet" else _read_array(path, source)
        data = sys.stdin.buffer.read() if path == STANDARD_STREAM else Path(path).read_bytes()
        if data.startswith(GZIP):
            data = gzip.decompress(data)
    if not data:
        raise ValueError(f"{source} is empty")
    if kind is None or path == STANDARD_STREAM:
        kind = next((kind for start, kind in _SIGNATURES.items() if data.startswith(start)), None)
    if kind == "parquet":
        return _read_parquet(pa.BufferReader(data), source)
    if kind == "npy":
        return _read_array(io.BytesIO(data), source)
    if kind == "jsonl":
        return read_json_lines(data, source, options)
    if kind == "xlsx":
        return without_repeated_headers(read_workbook(data, source, options))
    try:
        return without_repeated_headers(read_delimited(data, source, options))
    except ValueError as error:
        if kind or path == STANDARD_STREAM:
            raise
        raise ValueError(f"{error} (it was read as CSV; the formats are {SUPPORTED})") from None


@contextlib.contextmanager
def named_errors(source: str) -> Iterator[None]:
    try:
        yield
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise ValueError(f"{source} is a damaged gzip file ({error})") from None
    except OSError as error:
        raise OSError(f"cannot read {source}: {error.strerror or error}") from None


@contextlib.contextmanager
def parquet_file(file: Any, source: str, **options: Any) -> Iterator[Any]:
    import pyarrow.parquet

    try:
        # Given a name, Arrow would take one such as s3://a/b.parquet for an address.
        with pa.OSFile(file) if isinstance(file, str) else file as stream:
            yield pyarrow.parquet.ParquetFile(stream, **options)
    except pa.ArrowException as error:
        raise ValueError(f"{source} is not a readable Parquet file ({error})") from None


def _read_parquet(file: Any, source: str) -> Sheet:
    with parquet_file(file, source) as opened:
        return arrow_sheet(opened.read(), source)


def arrow_sheet(table: Any, source: str) -> Sheet:
    if not table.num_columns:
        raise ValueError(f"{source} is empty")
    columns = [
        c.cast(pa.large_string()) if c.type == pa.string_view() else c for c in table.columns
    ]
    return Sheet(source, table.column_names, columns)


def _read_array(file: str | io.BytesIO, source: str) -> Sheet:
    try:
        if isinstance(file, str):
            # Mapping checks the size first; copying spares a crash if the file shrinks later.
            array = np.array(np.lib.format.open_memmap(file, "r"))
        else:
            array = np.lib.format.read_array(file, allow_pickle=False)
    except (ValueError, EOFError) as error:
        raise ValueError(f"{source} is not a readable .npy file of numbers ({error})") from None
    return array_sheet(array, source)


def array_sheet(array: Any, source: str) -> Sheet:
    if array.dtype.names and array.ndim == 1:
        fields = [pa.chunked_array([array[name].tolist()]) for name in array.dtype.names]
        return Sheet(source, list(array.dtype.names), fields)
    if array.dtype.kind not in "fiub" or array.ndim not in (1, 2) or array.shape[1:] == (0,):
        raise ValueError(
            f"{source} holds {array.dtype} values in the shape {array.shape}; "
            "save real numbers in the shape (rows, columns)"
        )
    matrix = array[:, None] if array.ndim == 1 else array
    matrix = matrix.view(np.uint8) if matrix.dtype == bool else matrix
    return Sheet(source, unnamed(matrix.shape[1]), [], named=False, matrix=matrix)


def without_repeated_headers(sheet: Sheet) -> Sheet:
    """Files that were joined end to end, and printed reports, have their header more than once."""
    if not sheet.named or not all(map(is_text, sheet.stored)):
        return sheet
    repeats = None
    for header, column in zip(sheet.headers, sheet.stored, strict=True):
        same = pc.equal(column, header)
        if repeats is None:
            same = pc.or_(same, pc.equal(column, f"\ufeff{header}"))
        repeats = (same if repeats is None else pc.and_(repeats, same)).fill_null(False)
        if not pc.any(repeats).as_py():
            return sheet
    kept = pc.invert(repeats)
    rows = np.flatnonzero(kept.to_numpy()).tolist()
    return dataclasses.replace(
        sheet,
        stored=[column.filter(kept) for column in sheet.stored],
        originals=sheet.originals and [[each[row] for row in rows] for each in sheet.originals],
        repeats=sheet.count - len(rows),
    )

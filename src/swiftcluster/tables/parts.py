"""Table files that are too large to read at once, a part at a time."""

import dataclasses
import gzip
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa

from swiftcluster.sources.budget import Budget
from swiftcluster.sources.stored import ArrayFile, Stamp, expanded, rows_from
from swiftcluster.tables import reading
from swiftcluster.tables.cutting import delimited_parts, json_parts
from swiftcluster.tables.decoding import cuttable
from swiftcluster.tables.formats import STANDARD_STREAM, format_of
from swiftcluster.tables.sheet import ReadOptions, Sheet
from swiftcluster.tables.table import Table

# Roughly how much more memory a table takes, by the time it is clustered, than its file or cells.
_GROWTH, _GZIP_GROWTH, _ARRAY_GROWTH = 10, 5, 5


class Parts:
    """Files of one table. Unless they are `large`, their one part is all of it."""

    def __init__(self, paths: Sequence[str], options: ReadOptions, budget: Budget) -> None:
        self.paths, self.options, self.budget = expanded(paths), options, budget
        self._stamps = {path: Stamp(path) for path in self.paths if _is_file(path)}
        self.large = sum(map(self._memory_for, self._stamps)) > budget.usable
        self._decimals: dict[str, str] = {}

    def _memory_for(self, path: str) -> int:
        """0 for a format that can only be read whole."""
        (kind, gzipped), size = format_of(path), self._stamps[path].size
        if kind in ("csv", "tsv", "jsonl"):
            return size * _GROWTH * (_GZIP_GROWTH if gzipped else 1)
        if kind == "parquet" and not gzipped:
            with reading.parquet_file(path, path) as file:
                return _parquet_bytes(file.metadata) * _ARRAY_GROWTH
        return size * _ARRAY_GROWTH if kind == "npy" and not gzipped else 0

    def check(self) -> None:
        for stamp in self._stamps.values():
            stamp.check()

    def sheets(self) -> Iterator[list[Sheet]]:
        try:
            if self.large:
                yield from ([sheet] for sheet in self._large_sheets())
            else:
                yield reading.read_sheets(self.paths, self.options)
        except (ValueError, OSError):
            self.check()  # A file that is being rewritten looks damaged.
            raise
        self.check()

    def table(self, sheets: list[Sheet], numeric: Iterable[str] = ()) -> Table:
        """What earlier parts of a file have shown holds for the later ones."""
        sheet = sheets[0]
        shown = self._decimals.get(sheet.source)
        decimal = self.options.decimal or ("," if shown == "," else None)
        table = Table(sheets, decimal, numeric, len(self.paths) > 1)
        if self.large:
            if self._decimals.setdefault(sheet.source, table.decimal) != table.decimal:
                raise ValueError(
                    f"{sheet.source} has decimal commas below row {sheet.first_row}, but none "
                    "above; say which is the decimal mark with --decimal . or --decimal ,"
                )
            for name, numbers in table.numbers.items():
                with np.errstate(all="ignore"):
                    above = sheet.sums_above.get(name, 0.0)
                    sheet.sums_above[name] = above + float(np.nansum(numbers.values))
        return table

    def _large_sheets(self) -> Iterator[Sheet]:
        first, rows = None, 0
        for path in self.paths:
            above = 0
            sums: dict[str, float] = {}
            for part in self._parts_of(path):
                sheet = reading.without_repeated_headers(part) if part.delimiter else part
                first = first or dataclasses.replace(sheet)
                reading.check_same_columns(first, sheet)
                if sheet.count:
                    ordered = reading.in_order_of(first, sheet)
                    yield dataclasses.replace(ordered, first_row=above, sums_above=sums)
                above += sheet.count
            rows += above
        if not rows:
            raise ValueError(f"{self.paths[0]} has no rows")

    def _parts_of(self, path: str) -> Iterator[Sheet]:
        kind, size = format_of(path).kind, self.budget.text
        if path not in self._stamps or not self._memory_for(path):
            yield reading.read_sheet(path, self.options)
        elif kind == "parquet":
            yield from _parquet_parts(path, size)
        elif kind == "npy":
            file = ArrayFile(path)
            if not file.is_matrix:
                yield reading.read_sheet(path, self.options)
                return
            step = max(1, size // (8 * file.columns))
            for start in range(0, file.count, step):
                yield reading.array_sheet(rows_from(file, start, start + step), path)
        else:
            yield from _text_parts(path, self.options, size)


def _is_file(path: str) -> bool:
    return path != STANDARD_STREAM and Path(path).is_file()


def _text_parts(path: str, options: ReadOptions, size: int) -> Iterator[Sheet]:
    with reading.named_errors(path), Path(path).open("rb") as file:
        unzipped = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(reading.GZIP) else file
        with cuttable(unzipped, options.encoding, path) as (stream, encoding):
            options = options._replace(encoding=encoding and "utf-8")
            if format_of(path).kind == "jsonl":
                yield from json_parts(stream, path, options, size // 4)
                return
            for sheet in delimited_parts(stream, path, options, size):
                if encoding not in (None, "utf-8"):
                    sheet.needs_bom, sheet.notes = True, [*sheet.notes, f"Read as {encoding} text."]
                yield sheet


def _parquet_bytes(metadata: "pa.parquet.FileMetaData") -> int:
    """Of the cells once they are decoded, which a well-packed file's size says little about."""
    groups = (metadata.row_group(at) for at in range(metadata.num_row_groups))
    columns = (group.column(at) for group in groups for at in range(group.num_columns))
    return sum(max(column.total_uncompressed_size, 8 * column.num_values) for column in columns)


def _parquet_parts(path: str, size: int) -> Iterator[Sheet]:
    with reading.parquet_file(path, path, buffer_size=1 << 16, pre_buffer=False) as file:
        rows = max(1, size * file.metadata.num_rows // max(1, _parquet_bytes(file.metadata)))
        for batch in file.iter_batches(rows):
            yield reading.arrow_sheet(pa.Table.from_batches([batch]), path)

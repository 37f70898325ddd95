"""Writing a table back, cell for cell, with each row's group and distance added."""

# ruff: noqa: B023 (Each closure is done with before its loop goes on.)

import codecs
import contextlib
import functools
import gzip
import io
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import IO, Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from swiftcluster.formats.arrow_columns import decoded_bytes, text_of
from swiftcluster.formats.batch import Batch, free_names
from swiftcluster.formats.cleaning.cells import CleanBatch
from swiftcluster.formats.cleaning.numbers import in_parallel
from swiftcluster.formats.column_types import common_types, with_types
from swiftcluster.formats.lines import delimited_lines, extended_objects, inert, json_lines
from swiftcluster.formats.names import STANDARD_STREAM, WRITABLE, format_of
from swiftcluster.numeric import Array
from swiftcluster.wording import quoted

_BYTES_AT_ONCE = 1 << 21

_GROUP_AND_DISTANCE = "group", "distance"

Grouped = tuple[CleanBatch, Array, Array]  # With each row's group and distance.
Answered = tuple[CleanBatch, *tuple[Array, ...]]  # With any columns that `Form.added` names.
_Extended = tuple[CleanBatch, list[Any]]  # With those as Arrow columns.


class Form(NamedTuple):
    kind: str
    gzipped: bool
    groups_only: bool  # Without the table's own columns.
    encoding: str | None = None  # Of delimited text. By default, the input's.
    added: tuple[str, ...] = _GROUP_AND_DISTANCE
    group_names: tuple[str, ...] | None = None  # For a column after those.
    # Gives the columns of a workbook's second sheet, once the rows are written.
    summary: Callable[[], dict[str, list[Any]]] | None = None

    def with_names(self, names: tuple[str, ...] | None) -> "Form":
        """An array holds no text, and so no names."""
        if names is None or self.kind == "npy":
            return self
        return self._replace(added=(*self.added, "name"), group_names=names)


def output_format(path: str, groups_only: bool = False) -> Form:
    if path.lower().endswith(".geojson"):  # It is only written, so `format_of` does not know it.
        return Form("geojson", False, groups_only)
    kind, gzipped = ("csv", False) if path == STANDARD_STREAM else format_of(path)
    if kind not in ("csv", "tsv", "jsonl", *["parquet", "xlsx", "npy"] * (not gzipped)):
        raise ValueError(f"cannot tell which format to write from {path}; end it in {WRITABLE}")
    return Form(kind or "", gzipped, groups_only)


def check_writable(batches: Sequence[CleanBatch], form: Form) -> None:
    """Refuses, before any long work, batches that the format cannot hold."""
    batches = list(map(_without_columns, batches)) if form.groups_only else batches
    if form.kind == "xlsx":
        from swiftcluster.formats.excel_writing import check_fits

        check_fits([clean.batch for clean in batches])
    for clean in batches if form.kind == "npy" else ():
        for name in clean.batch.names if clean.batch.matrix is None else ():
            numbers = clean.numbers.get(name)
            if (
                not numbers or len(numbers.strays) or numbers.doubt
            ) and name not in clean.vector_names:
                raise ValueError(
                    f"a .npy file holds only numbers, and column {quoted(name)} has something "
                    "else; write another format, or add --groups-only"
                )


def _without_columns(clean: CleanBatch) -> CleanBatch:
    return CleanBatch(Batch(clean.batch.source, [], [], matrix=np.empty((clean.count, 0))))


def added_names(batch: Batch, form: Form) -> list[str]:
    return free_names(form.added, batch.names)


def write_table(
    grouped: Iterable[Answered], stream: Any, form: Form, batches: Callable[[], Iterable[Batch]]
) -> Iterator[int]:
    """Yields the rows done as it goes. A row whose group is negative gets empty cells.

    `batches` reads the table once more, for a format in which a column has one type.
    """

    def extended() -> Iterator[_Extended]:
        for clean, *columns in grouped:
            added = [pa.chunked_array([pa.array(each, mask=columns[0] < 0)]) for each in columns]
            if form.group_names:
                added.append(pa.chunked_array([form.group_names]).take(added[0]))
            yield _without_columns(clean) if form.groups_only else clean, added

    first = next(parts := extended())
    batch, parts = first[0].batch, itertools.chain([first], parts)
    del first
    if form.kind == "npy":
        return _write_array(parts, stream, form)
    if form.kind == "xlsx":
        return _write_excel(parts, stream, batch.headers + added_names(batch, form), form)
    if form.kind in ("csv", "tsv"):
        return _write_delimited(parts, stream, form)
    # These formats cannot have two names alike.
    keys = batch.headers if len(set(batch.headers)) == len(batch.headers) else batch.names
    keys = keys + added_names(batch, form)
    kinds = functools.cache(lambda: common_types(batches()) if batch.names else [])
    if form.kind == "jsonl":
        return _write_json(parts, stream, form, keys, kinds)
    return _write_parquet(parts, stream, keys, kinds())


def _runs(batch: Batch) -> list[slice]:
    size = decoded_bytes(batch.columns.values()) + 16 * batch.count
    step = max(16, batch.count * _BYTES_AT_ONCE // size)
    return [slice(start, start + step) for start in range(0, batch.count, step)]


def _in_runs(batch: Batch, lines: Callable[[slice], Any]) -> Iterator[tuple[list[Any], int]]:
    """The text of a few runs of rows at a time, and the rows done."""
    runs, step = _runs(batch), 4 * pa.cpu_count()
    for start in range(0, len(runs), step):
        some = runs[start : start + step]
        yield in_parallel(lines, some, batch.count), min(some[-1].stop, batch.count)


def _packed(text: Any, form: Form) -> Any:
    """A gzip file may have several members, so threads can each compress their own."""
    return gzip.compress(text, 1, mtime=0) if form.gzipped else text


def _encoded(text: Any, encoding: str | None, first: bool = False) -> Any:
    """UTF-8 in another encoding, with that one's byte-order mark if it comes `first`."""
    if encoding is None or (encoding.startswith("utf-8") and not first):
        return text
    encoder = codecs.getincrementalencoder(encoding)()
    mark = encoder.encode("")
    try:
        return mark * first + encoder.encode(str(text, "utf-8"), True)
    except UnicodeError as error:
        raise ValueError(
            f"the files differ in their encodings ({error}); save them alike, or write Parquet"
        ) from None


def _write_delimited(parts: Iterable[_Extended], stream: IO[bytes], form: Form) -> Iterator[int]:
    """In the style of the first file: its delimiter, its decimal mark and its encoding."""
    done, encoding = 0, form.encoding
    for clean, added in parts:
        batch, encoding = clean.batch, encoding or clean.batch.encoding
        if not done:
            own, comma = batch.delimiter, clean.decimal == ","
            delimiter = "\t" if form.kind == "tsv" else own if own in (";", "|") else ","
            names = [
                pa.chunked_array([[name]]) for name in batch.headers + added_names(batch, form)
            ]
            header = delimited_lines(names if own else list(map(inert, names)), delimiter)
            stream.write(_packed(_encoded(header, encoding, first=True), form))

        def lines(rows: slice) -> Any:
            cells = [column[rows] for column in batch.columns.values()]
            # Text that had a type was never a formula. A text file's cells stay what they were.
            cells = cells if batch.delimiter else list(map(inert, cells))
            for column in added:
                fraction = comma and pa.types.is_floating(column.type)
                cells.append(
                    pc.replace_substring(text_of(column[rows]), ".", ",")
                    if fraction
                    else inert(column[rows])
                )
            text = delimited_lines(cells, delimiter)
            return _packed(_encoded(text, encoding), form)

        for texts, count in _in_runs(batch, lines):
            stream.writelines(texts)
            yield done + count
        done += batch.count


def _write_json(
    parts: Iterable[_Extended],
    stream: IO[bytes],
    form: Form,
    keys: list[str],
    kinds: Callable[[], list[Any]],
) -> Iterator[int]:
    done = 0
    for clean, added in parts:
        batch = clean.batch
        own = with_types(batch, kinds()) if batch.delimiter else batch.columns.values()
        columns = [batch.originals.get(name, c) for name, c in zip(batch.names, own, strict=True)]

        def lines(rows: slice) -> Any:
            extra = [each[rows] for each in added]
            if batch.objects is not None:
                return _packed(
                    extended_objects(batch.objects[rows], keys[-len(extra) :], extra), form
                )
            return _packed(json_lines(keys, [each[rows] for each in columns] + extra), form)

        for texts, count in _in_runs(batch, lines):
            stream.writelines(texts)
            yield done + count
        done += batch.count


def _write_parquet(
    parts: Iterable[_Extended], stream: IO[bytes], keys: list[str], kinds: list[Any]
) -> Iterator[int]:
    from pyarrow.parquet import ParquetWriter

    done, writer = 0, None
    with contextlib.ExitStack() as stack:
        for clean, added in parts:
            rows = pa.table(
                with_types(clean.batch, kinds) + added, keys, metadata=clean.batch.metadata
            )
            writer = writer or stack.enter_context(ParquetWriter(stream, rows.schema))
            writer.write_table(rows)
            yield (done := done + clean.count)


def _write_excel(
    parts: Iterable[_Extended], stream: IO[bytes], headers: list[str], form: Form
) -> Iterator[int]:
    from swiftcluster.formats.excel_writing import excel_cells, write_workbook

    def rows() -> Iterator[Sequence[Any]]:
        for clean, added in parts:
            columns = [excel_cells(clean, name) for name in clean.batch.names]
            yield from zip(*columns, *(each.to_pylist() for each in added), strict=True)

    return write_workbook(headers, rows(), stream, form.summary)


def _write_array(parts: Iterable[_Extended], stream: IO[bytes], form: Form) -> Iterator[int]:
    done = 0
    for clean, added in parts:
        check_writable([clean], form)
        if form.groups_only and form.added == _GROUP_AND_DISTANCE:
            rows = added[0].fill_null(-1).to_numpy().astype("<i4")
        elif form.groups_only:
            rows = np.ascontiguousarray(np.column_stack([each.to_numpy() for each in added]))
        else:
            columns = (
                [clean.batch.matrix]
                if clean.batch.matrix is not None
                else [
                    clean.vectors(name)
                    if name in clean.vector_names
                    else clean.numbers[name].values
                    for name in clean.batch.names
                ]
            )
            columns += [each.cast(pa.float64()).to_numpy() for each in added]
            rows = np.ascontiguousarray(np.column_stack(columns), "<f8")
        done += len(rows)
        header = {"descr": rows.dtype.str, "fortran_order": False, "shape": (done, *rows.shape[1:])}
        stream.seek(0)  # NumPy pads a header so that its length does not change as rows are added.
        np.lib.format.write_array_header_1_0(stream, header)
        stream.seek(0, io.SEEK_END)
        stream.write(rows.data)
        yield done

"""JSON Lines and JSON arrays.

Python's parser defines what is read. Arrow's, several times faster, takes over the lines that have
the keys and types of those above them.
"""

import contextlib
import json
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from swiftcluster.formats.batch import Batch, ReadOptions, batch_of_values
from swiftcluster.formats.limits import check_shape
from swiftcluster.formats.text import TextReader
from swiftcluster.sources.budget import Budget

_BLOCK_BYTES, _HEAD_BYTES = 1 << 21, 1 << 17
_EXACT = 2.0**53  # Above it, a float may stand for a whole number that has lost digits.
_SPACE = re.compile(r"\s*")


def read_json(stream: Any, source: str, options: ReadOptions, budget: Budget) -> Iterator[Batch]:
    """Each batch has the keys of those before it, and then any new ones."""
    reader = TextReader(stream, source, options.encoding, budget.text // 4)
    text, keys = reader.read(whole_lines=False), list[str]()
    reader.put_back(text)
    if re.match(rb"\s*\[\s*[{[]", text):
        for records in _elements(reader, text):
            yield (batch := _batch_of(records, source, keys, budget))
            keys = batch.headers
        return
    text = text if reader.at_end else reader.read()
    while True:
        if text and not text.isspace():
            batch = _by_arrow(text, reader, keys, budget) or _by_line(text, reader, keys, budget)
            keys = batch.headers
            yield batch
        if reader.at_end:
            return
        text = reader.read()


def _batch_of(records: list[Any], source: str, known: list[str], budget: Budget) -> Batch:
    if isinstance(records[0], list):
        return batch_of_values(source, ["vector"], [records])
    keys = list(dict.fromkeys(known) | {key: None for record in records for key in record})
    if not keys:
        raise ValueError(f"{source} is empty")
    check_shape(source, len(records), len(keys), budget)
    return batch_of_values(source, keys, [[each.get(key) for each in records] for key in keys])


def _by_line(text: bytes, reader: TextReader, known: list[str], budget: Budget) -> Batch:
    records: list[Any] = []
    lines, source = [], reader.source
    for number, line in enumerate(text.splitlines(), reader.lines + 1):
        if not line.strip():
            continue
        try:
            records.append(json.loads(line.decode()))
        except (ValueError, RecursionError) as error:
            raise ValueError(
                f"{source}: line {number} is not JSON ({getattr(error, 'msg', error)}); "
                "give one object on each line, or one array of objects"
            ) from None
        if not isinstance(records[-1], dict | list) or type(records[-1]) is not type(records[0]):
            raise ValueError(f"{source}: line {number} is not an object; give one on each line")
        lines.append(line)
    batch = _batch_of(records, source, known, budget)
    if isinstance(records[0], dict):
        batch.objects = pa.chunked_array([lines], pa.large_string())
    return batch


def _by_arrow(text: bytes, reader: TextReader, known: list[str], budget: Budget) -> Batch | None:
    """None unless it gives what `_by_line` would."""
    import pyarrow.json

    head = text[: text.find(b"\n", _HEAD_BYTES) + 1]
    if (
        not head.strip()
        or (top := _by_line(head, reader, known, budget)).originals
        or not top.objects
    ):
        return None
    lines = _lines(text)
    check_shape(reader.source, len(lines), len(top.headers), budget)
    # With a schema, Arrow neither takes text for a date nor makes a column of every new key.
    schema = pa.schema(zip(top.headers, (column.type for column in top.stored), strict=True))
    with contextlib.suppress(pa.ArrowException):
        table = pyarrow.json.read_json(
            pa.BufferReader(text),
            pyarrow.json.ReadOptions(block_size=_BLOCK_BYTES),
            pyarrow.json.ParseOptions(schema, unexpected_field_behavior="error"),
        )
        table.validate()
        # Some versions of Arrow take a line of null for an object with no keys.
        gappy = all(column.null_count for column in table.columns)
        nulls = gappy and pc.any(pc.match_substring_regex(lines, r"^\s*null")).as_py()
        if len(table) == len(lines) and not nulls and all(map(_is_exact, table.columns)):
            return Batch(reader.source, top.headers, table.columns, untyped=True, objects=lines)
    return None


def _lines(text: bytes) -> Any:
    """Those that are not empty, with their ends."""
    edges = np.flatnonzero(np.frombuffer(text, np.uint8) == ord("\n")) + 1
    edges = np.concatenate([[0], edges, [len(text)]])
    # An empty line is taken as the start of the next.
    starts = np.append(0, edges[1:][np.diff(edges) > len(b"\r\n")])
    buffers = pa.py_buffer(starts), pa.py_buffer(text)
    return pa.chunked_array([pa.LargeStringArray.from_buffers(len(starts) - 1, *buffers)])


def _is_exact(column: Any) -> bool:
    if pa.types.is_list(column.type):
        return _is_exact(pc.list_flatten(column))
    if pa.types.is_struct(column.type):  # Arrow gives every object all the keys.
        fields = column.flatten()
        return all(each.null_count == column.null_count and _is_exact(each) for each in fields)
    ends = pc.min_max(column).as_py().values() if column.type == pa.float64() else ()
    return all(abs(end or 0) < _EXACT for end in ends)


def _elements(reader: TextReader, first: bytes) -> Iterator[list[Any]]:
    """The objects or lists in one array, a piece of the text at a time."""
    decode, expected, count, kind = json.JSONDecoder().raw_decode, "[", 0, None
    text = (first if reader.at_end else reader.read(whole_lines=False)).decode()

    def skip(place: int) -> int:
        return _SPACE.match(text, place).end()  # type: ignore[union-attr]

    while True:
        records, place, cause = [], skip(0), "the array does not end there"
        with contextlib.suppress(RecursionError):
            while text.startswith(expected, place):
                try:
                    record, end = decode(text, skip(place + 1))
                except json.JSONDecodeError as error:
                    cause = error.msg
                    break
                if type(record) is not (kind := kind or type(record)):
                    cause = "it is of another kind than the first"
                    break
                records.append(record)
                place, expected = skip(end), ","
        count += len(records)
        if reader.at_end and text[place:].strip() != "]":
            raise ValueError(f"{reader.source}: element {count + 1} is not readable JSON ({cause})")
        if records:
            yield records
        if reader.at_end:
            return
        reader.put_back(text[place:].encode())
        text = reader.read(whole_lines=False).decode()

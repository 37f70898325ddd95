"""Reading JSON Lines: by Arrow where that changes no value, and else line by line."""

import json
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from swiftcluster.tables.decoding import as_utf8
from swiftcluster.tables.sheet import ReadOptions, Sheet
from swiftcluster.tables.typed import sheet_of
from swiftcluster.wording import quoted

_BLOCK_BYTES = 1 << 21
_EXACT = 2.0**53  # Above it, a float may stand for a whole number that has lost digits.
_PLAIN = pa.null(), pa.bool_(), pa.int64(), pa.float64(), pa.string()


def read_json_lines(
    data: bytes, source: str, options: ReadOptions, above: int = 0, known: list[str] | None = None
) -> Sheet:
    """For a later part of a file, `above` counts the earlier lines, with their `known` keys."""
    text = as_utf8(data, options.encoding, source)[0]
    sheet = _quickly(text, source, known or []) or _carefully(text, source, above, known or [])
    if known and (late := sheet.headers[len(known) :]):
        raise ValueError(
            f"{source} first has the key {quoted(late[0])} below line {above}, and is too large to "
            "read at once; give that key on the first line too, or raise the memory limit"
        )
    return sheet


def _lines(text: bytes) -> Any:
    """Those that are not empty, with their ends."""
    view, step = np.frombuffer(text, np.uint8), _BLOCK_BYTES
    ends = [np.flatnonzero(view[at : at + step] == 10) + at + 1 for at in range(0, len(text), step)]
    edges = np.concatenate([[0], *ends, [len(text)]])
    # An empty line is taken as the start of the next.
    starts = np.append(0, edges[1:][np.diff(edges) > len(b"\r\n")])
    return pa.LargeStringArray.from_buffers(
        len(starts) - 1, pa.py_buffer(starts), pa.py_buffer(text)
    )


def _quickly(text: bytes, source: str, known: list[str]) -> Sheet | None:
    import pyarrow.json

    lines = _lines(text)
    try:
        first = json.loads(lines[0].as_py())
        # Arrow would take text such as 2024-01-02 for a time.
        texts = pa.schema([(key, pa.string()) for key in first if isinstance(first[key], str)])
        table = pyarrow.json.read_json(
            pa.BufferReader(text),
            pyarrow.json.ReadOptions(block_size=_BLOCK_BYTES),
            pyarrow.json.ParseOptions(explicit_schema=texts),
        )
        table.validate()
    except (ValueError, TypeError, IndexError, RecursionError, pa.ArrowException):
        return None
    if len(table) != len(lines) or not table.num_columns or not all(map(_is_exact, table.columns)):
        return None
    gappy = all(column.null_count for column in table.columns)
    if gappy and pc.any(pc.match_substring_regex(lines, r"^\s*null")).as_py():
        return None  # Some versions of Arrow take such a line for an object with no keys.
    columns = dict.fromkeys([*known, *first], pa.chunked_array([pa.nulls(len(table))]))
    columns.update(zip(table.column_names, table.columns, strict=True))
    return Sheet(source, list(columns), list(columns.values()), objects=lines)


def _is_exact(column: Any) -> bool:
    if pa.types.is_list(column.type):
        return _is_exact(pc.list_flatten(column))
    if pa.types.is_struct(column.type):  # Arrow gives every object all the keys.
        fields = column.flatten()
        return bool(fields) and all(
            field.null_count == column.null_count and _is_exact(field) for field in fields
        )
    if column.type != pa.float64():
        return column.type in _PLAIN
    return all(abs(end or 0) < _EXACT for end in pc.min_max(column).as_py().values())


def _carefully(text: bytes, source: str, above: int, known: list[str]) -> Sheet:
    records: list[Any] = []
    lines = []
    for number, line in enumerate(text.splitlines(), above + 1):
        if not line.strip():
            continue
        try:
            records.append(json.loads(line.decode()))
        except (ValueError, RecursionError) as error:
            cause = "it opens an array" if line.strip() == b"[" else getattr(error, "msg", error)
            raise ValueError(
                f"{source}: line {number} is not JSON ({cause}); give one object on each line"
            ) from None
        if not isinstance(records[-1], dict | list) or type(records[-1]) is not type(records[0]):
            raise ValueError(f"{source}: line {number} is not an object; give one on each line")
        lines.append(line)
    if not any(records):
        raise ValueError(f"{source} is empty")
    if isinstance(records[0], list):
        if any(isinstance(item, dict) for item in records[0]):
            raise ValueError(f"{source} has a list of objects; give one object on each line")
        return sheet_of(source, ["vector"], [records])
    keys = list(dict.fromkeys(known) | {key: None for record in records for key in record})
    values: list[Any] = [[record.get(key) for record in records] for key in keys]
    return sheet_of(source, keys, values, objects=pa.array(lines, pa.large_string()))

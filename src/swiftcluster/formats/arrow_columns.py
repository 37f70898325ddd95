"""Helpers for single Arrow columns."""

import contextlib
import datetime
import json
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_SAMPLE_ROWS = 2000


def is_text(column: Any) -> bool:
    return column.type in (pa.string(), pa.large_string())


def is_number(kind: Any) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)


def is_vector(column: Any) -> bool:
    lists = pa.ListType, pa.LargeListType, pa.FixedSizeListType
    return isinstance(column.type, lists) and is_number(column.type.value_type)


def sample(column: Any) -> Any:
    """Some cells from all along a column."""
    if len(column) <= _SAMPLE_ROWS:
        return column
    starts = np.linspace(0, len(column) - 50, _SAMPLE_ROWS // 50).astype(int).tolist()
    return pa.chunked_array([chunk for at in starts for chunk in column.slice(at, 50).chunks])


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


def decoded_bytes(columns: Iterable[Any]) -> int:
    """What Arrow columns take with repeated text spelled out, and each number as a float64."""
    size = 0
    for chunk in (chunk for column in columns for chunk in column.chunks):
        if pa.types.is_dictionary(chunk.type) and is_text(chunk.dictionary):
            size += pc.sum(pc.binary_length(chunk.dictionary).take(chunk.indices)).as_py() or 0
        size += max(chunk.nbytes, 8 * len(chunk.flatten() if is_vector(chunk) else chunk))
    return size


def column_of(values: Sequence[Any]) -> Any:
    """An Arrow column of the values' one type, or of text if that would change a value."""
    kinds = set(map(type, values)) - {type(None)}
    alike = dict not in kinds or len({tuple(each) for each in values if type(each) is dict}) == 1
    if alike and (len(kinds) <= 1 or kinds == {int, float}):
        with contextlib.suppress(pa.ArrowException, OverflowError):
            column = pa.chunked_array([pa.array(values)])
            if is_vector(column) or not kinds & {list, dict} or _is_unchanged(column, values):
                return column
    return pa.chunked_array([pa.array(map(as_text, values), pa.string())])


def _is_unchanged(column: Any, values: Sequence[Any]) -> bool:
    """Arrow gives every object all the keys, and Parquet has no type for one without any."""
    return "struct<>" not in str(column.type) and column.to_pylist() == list(values)


def as_text(value: Any) -> str | None:
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, bool | list | tuple | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    if isinstance(value, bytes):
        return value.hex()
    return value.isoformat() if isinstance(value, datetime.date) else str(value)


def text_of(column: Any) -> Any:
    """Any Arrow column as text."""
    kind = column.type
    binary = kind in (pa.binary(), pa.large_binary())
    if not (kind.num_fields or binary or hasattr(kind, "storage_type")):
        with contextlib.suppress(pa.ArrowException):
            return column.cast(pa.string())
    return pa.chunked_array([map(as_text, python_values(column))], pa.string())


def python_values(column: Any) -> list[Any]:
    """Python has no nanoseconds, so times that need them are text."""
    if "[ns" not in str(column.type):
        return column.to_pylist()
    try:
        return column.cast(_without_nanoseconds(column.type, False)).to_pylist()
    except pa.ArrowInvalid:
        return column.cast(_without_nanoseconds(column.type, True)).to_pylist()


def _without_nanoseconds(kind: Any, as_text: bool) -> Any:
    if pa.types.is_struct(kind):
        return pa.struct([(each.name, _without_nanoseconds(each.type, as_text)) for each in kind])
    if hasattr(kind, "value_field"):
        return pa.large_list(_without_nanoseconds(kind.value_type, as_text))
    if getattr(kind, "unit", None) != "ns":
        return kind
    if as_text:
        return pa.string()
    if pa.types.is_timestamp(kind):
        return pa.timestamp("us", kind.tz)
    return pa.duration("us") if pa.types.is_duration(kind) else pa.time64("us")

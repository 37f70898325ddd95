"""Runs of rows as lines of CSV or of JSON, a column at a time."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from swiftcluster.tables.delimited import holds
from swiftcluster.tables.sheet import is_number, is_text, is_vector
from swiftcluster.tables.spelling import is_infinity, is_missing, spelling
from swiftcluster.tables.table import text_of
from swiftcluster.tables.typed import as_text

_FORMULA, _PLAIN_NUMBER = r"^\s*[-+=@]", r"^[-+]?[0-9.,]+$"
_ESCAPED = bytes(range(32)) + b'"\\'
_encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False, default=as_text).encode


def _strings(column: Any) -> Any:
    return text_of(column).cast(pa.string())


def _joined(*pieces: Any) -> Any:
    return pc.binary_join_element_wise(*pieces, "")


def _bytes_of(lines: Any) -> Any:
    _, offsets, data = lines.combine_chunks().buffers()
    return data[: np.frombuffer(offsets, np.int32, len(lines) + 1)[-1]]


def inert(column: Any) -> Any:
    """With an apostrophe before any text that a spreadsheet would run as a formula."""
    if is_number(column.type) or not holds(cells := _strings(column), b"-+=@"):
        return column
    suspects = cells.filter(pc.match_substring_regex(cells, _FORMULA))
    suspects = suspects.filter(pc.invert(pc.match_substring_regex(suspects, _PLAIN_NUMBER)))
    live = [
        cell
        for cell in suspects.unique().to_pylist()
        if not (spelling(cell) or is_missing(cell) or is_infinity(cell))
    ]
    return (
        pc.if_else(pc.is_in(cells, pa.array(live)), _joined("'", cells), cells) if live else cells
    )


def delimited_lines(columns: list[Any], delimiter: str) -> Any:
    """Quotes only the cells that need it, whereas Arrow's writer quotes all text or none."""
    special, fields = f'{delimiter}"\r\n', []
    for cells in map(_strings, columns):
        cells = cells.fill_null("") if cells.null_count else cells
        if holds(cells, special.encode()):
            wrapped = _joined('"', pc.replace_substring(cells, '"', '""'), '"')
            cells = pc.if_else(pc.match_substring_regex(cells, f"[{special}]"), wrapped, cells)
        fields.append(cells)
    fields[-1] = _joined(fields[-1], "\n")
    return _bytes_of(pc.binary_join_element_wise(*fields, delimiter))


def json_lines(columns: Mapping[str, Any], objects: Any = None) -> Any:
    """Columns are Arrow's or lists. They are added to any `objects`, which stay as typed."""
    pieces: list[Any] = []
    for key, column in columns.items():
        pieces += [f"{', ' * bool(pieces)}{_encode(key)}: ", _json_values(column)]
    if objects is None:
        return _bytes_of(_joined("{", *pieces, "}\n"))
    closed = pc.ascii_trim_whitespace(objects).view(pa.large_binary())
    opened = pc.ascii_rtrim_whitespace(pc.binary_slice(closed, 0, -1).view(pa.large_string()))
    comma = pc.if_else(pc.equal(opened, "{"), "", ", ")
    return _bytes_of(_joined(opened.cast(pa.string()), comma, *pieces, "}\n"))


def _json_values(column: Any) -> Any:
    if isinstance(column, list):
        return pa.chunked_array([map(_json_value, column)], pa.string())
    kind = column.type
    if pa.types.is_integer(kind) or pa.types.is_boolean(kind):
        texts = _strings(column)
    elif kind in (pa.float32(), pa.float64()) and not pc.any(pc.is_inf(column)).as_py():
        texts = _json_floats(column)
    elif is_text(column) and not holds(column, _ESCAPED):
        texts = _joined('"', _strings(column), '"')
    elif is_vector(column):
        lists = column.cast(pa.list_(kind.value_type)).combine_chunks()
        values = _json_values(pa.chunked_array([lists.flatten()])).combine_chunks()
        offsets = np.append(0, lists.value_lengths().fill_null(0).to_numpy().cumsum())
        lists = pa.ListArray.from_arrays(offsets, values, mask=lists.is_null())
        texts = pa.chunked_array([_joined("[", pc.binary_join(lists, ", "), "]")])
    else:
        return _json_values(column.to_pylist())
    return texts.fill_null("null") if texts.null_count else texts


def _json_floats(column: Any) -> Any:
    """Arrow writes 2.0 as 2, which would be read back as another type."""
    texts, gaps = _strings(column), pc.is_nan(column)
    if pc.any(whole := pc.equal(column, pc.floor(column))).as_py():
        bare = pc.and_not(whole, pc.match_substring(texts, "e"))
        texts = _joined(texts, pc.if_else(bare, ".0", ""))
    return pc.if_else(gaps, None, texts) if pc.any(gaps).as_py() else texts


def _json_value(value: Any) -> str:
    try:
        return _encode(value)
    except ValueError:  # JSON has no NaN or infinity.
        words = {"NaN": None, "Infinity": "Infinity", "-Infinity": "-Infinity"}
        return _encode(json.loads(json.dumps(value, default=as_text), parse_constant=words.get))

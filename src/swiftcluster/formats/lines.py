"""Runs of rows as lines of CSV or of JSON."""

import itertools
import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from swiftcluster.formats.arrow_columns import as_text, holds, is_number, python_values, text_of
from swiftcluster.formats.cleaning.spelling import is_infinity, is_missing, spelling

_FORMULA, _PLAIN_NUMBER = r"^\s*[-+=@]", r"^[-+]?[0-9.,]+$"


def _joined(*pieces: Any) -> Any:
    return pc.binary_join_element_wise(*pieces, "")


def _bytes_of(lines: Any) -> Any:
    _, offsets, data = lines.combine_chunks().buffers()
    return data[: np.frombuffer(offsets, np.int32, len(lines) + 1)[-1]]


def inert(column: Any) -> Any:
    """With an apostrophe before any text that a spreadsheet would run as a formula."""
    if is_number(column.type) or not holds(cells := text_of(column), b"-+=@"):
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
    for cells in map(text_of, columns):
        cells = cells.fill_null("") if cells.null_count else cells
        if holds(cells, special.encode()):
            wrapped = _joined('"', pc.replace_substring(cells, '"', '""'), '"')
            cells = pc.if_else(pc.match_substring_regex(cells, f"[{special}]"), wrapped, cells)
        fields.append(cells)
    fields[-1] = _joined(fields[-1], "\n")
    return _bytes_of(pc.binary_join_element_wise(*fields, delimiter))


def json_lines(keys: Sequence[str], columns: Sequence[Any]) -> bytes:
    """An object for each row. Columns are Arrow's, or lists."""
    import msgspec

    values = [each if isinstance(each, list | tuple) else _json_values(each) for each in columns]
    encoder = msgspec.json.Encoder(
        enc_hook=lambda value: str(as_text(value)), decimal_format="number"
    )
    return encoder.encode_lines(
        list(map(dict, map(zip, itertools.repeat(keys), zip(*values, strict=True))))
    )


def _json_values(column: Any) -> list[Any]:
    if column.type == pa.float32():  # With the digits that it needs, and not those of a float64.
        column = column.cast(pa.string()).cast(pa.float64())
    values = python_values(column)
    if column.type == pa.float64() and pc.any(pc.is_inf(column)).as_py():  # JSON has no infinity.
        return [{np.inf: "Infinity", -np.inf: "-Infinity"}.get(each, each) for each in values]
    return values


def extended_objects(objects: Any, keys: Sequence[str], columns: Sequence[Any]) -> Any:
    """Lines of JSON just as they were typed, with these values added before the closing brace."""
    closed = pc.ascii_trim_whitespace(objects).cast(pa.binary())
    opened = pc.binary_slice(closed, 0, -1).combine_chunks().view(pa.string())
    pieces = [
        opened := pc.ascii_rtrim_whitespace(opened),
        pc.if_else(pc.equal(opened, "{"), "", ", "),
    ]
    for key, column in zip(keys, columns, strict=True):
        if not is_number(column.type):
            words = column.unique()
            spelled = pa.array([json.dumps(word) for word in words.to_pylist()], pa.string())
            column = spelled.take(pc.index_in(column, words))
        pieces += [f'"{key}": ', text_of(column).fill_null("null"), ", "]
    return _bytes_of(_joined(*pieces[:-1], "}\n"))

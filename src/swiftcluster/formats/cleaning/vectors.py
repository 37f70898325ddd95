"""Columns that hold a list of numbers in each row, as Arrow lists or spelled out as text."""

import itertools
import re
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from swiftcluster.formats.arrow_columns import is_text, is_vector
from swiftcluster.formats.cleaning.numbers import floats
from swiftcluster.formats.cleaning.spelling import MISSING, is_missing
from swiftcluster.numeric import Array

_NUMBER = r"[-+]?(?:\d++\.?+\d*+(?:[eE][-+]?\d+)?|\.\d++|nan|NaN|null|None)"
_SPELLED = re.compile(rf"\s*\[\s*{_NUMBER}(?:[,\s]++(?:{_NUMBER}|\.\.\.))++\s*\]\s*")
_JUDGED = 20  # Cells.


def holds_vectors(column: Any) -> bool:
    """Text is judged by its first cells, which are like [0.9, 0.1] or [0.9 0.1].

    Whole numbers in pairs, or in lists of several lengths, are ranges or keys and no vectors.
    """
    if not is_text(column):
        return is_vector(column)
    cells = (scalar.as_py() for scalar in column[: 50 * _JUDGED])
    filled = (cell for cell in cells if cell and not is_missing(cell) and cell != "[]")
    lengths, fractions = set(), False
    for cell in itertools.islice(filled, _JUDGED):
        if not _SPELLED.fullmatch(cell):
            return False
        lengths.add(len(cell.replace(",", " ").strip("[] \n").split()))
        fractions = fractions or "." in cell
    return fractions or (len(lengths) == 1 and lengths != {2})


def _as_lists(column: Any, above: int) -> Any:
    if (row := pc.index(pc.match_substring(column, "..."), True).as_py()) >= 0:
        raise ValueError(f"has a vector cut short by ... in row {above + row}; save it in full")
    cells = pc.ascii_trim(pc.replace_substring(column, ",", " "), "[] \t\r\n").combine_chunks()
    gaps = pc.is_in(pc.ascii_lower(cells), pa.array(MISSING, cells.type))
    words = pc.ascii_split_whitespace(pc.if_else(gaps, None, cells))
    items = words.values
    items = pc.if_else(pc.is_in(items, pa.array(["null", "None"], items.type)), None, items)
    try:
        return pa.chunked_array([pa.ListArray.from_arrays(words.offsets, items.cast(pa.float64()))])
    except pa.ArrowInvalid as error:
        raise ValueError(f"has a vector that is not all numbers ({error})") from None


def vectors(column: Any, above: int = 1, width: int = 0) -> Array:
    """The column as a matrix, whose first row messages call `above`.

    A missing vector is a row of gaps; if all are missing, of this `width`.
    """
    if column.null_count == len(column) and width:
        return np.full((len(column), width), np.nan)
    column = _as_lists(column, above) if is_text(column) else column
    lengths = pc.list_value_length(column).fill_null(0).to_numpy()
    present = lengths > 0
    if not present.any():
        if not width:
            raise ValueError("has no values")
        return np.full((len(column), width), np.nan)
    if (uneven := present & (lengths != lengths[first := present.argmax()])).any():
        other = uneven.argmax()
        raise ValueError(
            f"differ in length: {lengths[first]} numbers in row {above + first} but "
            f"{lengths[other]} in row {above + other}; make them equally long"
        )
    flat = pc.list_flatten(column)
    values = floats(flat) if pa.types.is_decimal(flat.type) else flat.to_numpy()
    values = values.reshape(-1, lengths[first])
    if present.all():
        return values
    matrix = np.full((len(column), values.shape[1]), np.nan, np.result_type(values, np.float32))
    matrix[present] = values
    return matrix

"""The values of `by`, and which of them each row has."""

import re
from typing import Any

import numpy as np
import pyarrow as pa

from swiftcluster.data.table import Table
from swiftcluster.formats.arrow_columns import python_values
from swiftcluster.formats.cleaning.categories import Categories
from swiftcluster.numeric import Array

_WHOLE = re.compile(r"0|-?[1-9][0-9]{0,17}")


def keys_of(table: Table, name: str) -> tuple[list[Any], Array]:
    """A column's distinct values in order, and each row's place among them, or -1 for a blank."""
    values, codes = _typed(table, name) if table.first.batch.untyped else _stored(table, name)
    keys = sorted({value for value in values if value is not None and value == value})
    places = {key: place for place, key in enumerate(keys)}
    return keys, np.array([places.get(value, -1) for value in values], np.int32)[codes]


def _stored(table: Table, name: str) -> tuple[list[Any], Array]:
    """Values that have a type of their own are taken as they are."""
    values: list[Any] = []
    codes = []
    for batch in table.batches():
        column = batch.columns[name]
        if column.type.num_fields:
            raise TypeError("by holds lists or the like; give one value a row")
        if pa.types.is_dictionary(column.type):
            column = column.cast(column.type.value_type)
        coded = column.combine_chunks().dictionary_encode("encode")
        codes.append(coded.indices.to_numpy() + len(values))
        values += python_values(pa.chunked_array([coded.dictionary]))
    return values, np.concatenate(codes)


def _typed(table: Table, name: str) -> tuple[list[Any], Array]:
    """In cells that were typed by hand, letter case and spacing do not count."""
    found = Categories()
    codes = np.concatenate([found.codes(clean, name) for clean in table]).astype(np.intp)
    texts = found.usual()
    keys: list[Any] = list(map(int, texts)) if all(map(_WHOLE.fullmatch, texts)) else texts
    return [keys[place] if place >= 0 else None for place in found.places(texts)], codes

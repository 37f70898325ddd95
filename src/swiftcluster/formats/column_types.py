"""The types that columns get in a format that has types."""

import contextlib
from collections.abc import Iterable
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from swiftcluster.formats.arrow_columns import is_text, text_of
from swiftcluster.formats.batch import Batch

_NUMBERS = pa.int64(), pa.float64()


def _as_numbers(column: Any, kind: Any) -> Any:
    """Text as numbers, or None unless each would be written back exactly as it was typed."""
    cells = pc.if_else(pc.equal(column, ""), None, column)
    with contextlib.suppress(pa.ArrowInvalid):
        cells[:1000].cast(kind)
        numbers = cells.cast(kind)
        texts = numbers.cast(pa.string())
        other = pc.not_equal(texts, cells)
        same = pc.equal(
            pc.binary_join_element_wise(texts.filter(other), ".0", ""), cells.filter(other)
        )
        if all(pc.all(each, min_count=0).as_py() for each in (same, pc.is_finite(numbers))):
            return numbers
    return None


def common_types(batches: Iterable[Batch]) -> list[Any]:
    """For each column, a type that suits it in all batches: numbers, if text loses nothing so."""
    numbers: dict[int, list[Any]] = {}  # Of text files, the types that have lost nothing so far.
    own: dict[int, set[Any]] = {}
    for batch in batches:
        for at, column in enumerate(batch.columns.values()):
            own.setdefault(at, set())
            if batch.delimiter:
                left = numbers.get(at, _NUMBERS)
                numbers[at] = [kind for kind in left if _as_numbers(column, kind) is not None]
            else:
                own[at].add(column.type)
    for at, kinds in numbers.items():
        own[at].add(kinds[0] if kinds else pa.string())
    return [_unified(kinds) for kinds in own.values()]


def _unified(kinds: set[Any]) -> Any:
    if len(kinds) == 1:
        return next(iter(kinds))
    with contextlib.suppress(pa.ArrowException):
        schemas = [pa.schema([("column", kind)]) for kind in kinds]
        return pa.unify_schemas(schemas, promote_options="permissive")[0].type
    return pa.string()


def with_types(batch: Batch, kinds: list[Any]) -> list[Any]:
    def cast(column: Any, kind: Any) -> Any:
        if kind == pa.string():
            return text_of(column)
        if is_text(column) and kind in _NUMBERS:
            column = pc.if_else(pc.equal(column, ""), None, column)
        return column.cast(kind)

    return list(map(cast, batch.columns.values(), kinds))

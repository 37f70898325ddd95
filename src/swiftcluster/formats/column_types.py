"""The types that columns get in a format that has types."""

import collections
import contextlib
from collections.abc import Iterable
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from swiftcluster.formats.arrow_columns import is_text, text_of
from swiftcluster.formats.batch import Batch
from swiftcluster.formats.cleaning.numbers import in_parallel

_NUMBERS = pa.int64(), pa.float64()


def _are_numbers(column: Any, kind: Any) -> bool:
    """Whether text, as numbers of this type, would be written back exactly as it was typed."""
    cells = pc.if_else(pc.equal(column, ""), None, column)
    with contextlib.suppress(pa.ArrowInvalid):
        cells[:1000].cast(kind)
        numbers = cells.cast(kind)
        texts = numbers.cast(pa.string())
        other = pc.not_equal(texts, cells)
        same = pc.equal(
            pc.binary_join_element_wise(texts.filter(other), ".0", ""), cells.filter(other)
        )
        return all(pc.all(each, min_count=0).as_py() for each in (same, pc.is_finite(numbers)))
    return False


def common_types(batches: Iterable[Batch]) -> list[Any]:
    """For each column, a type that suits it in all batches: numbers, if text loses nothing so."""
    own: dict[int, set[Any]] = collections.defaultdict(set)
    numbers: dict[int, list[Any]] = {}  # Of text files, the types that have lost nothing so far.

    def judge(place: tuple[int, Any]) -> None:
        at, column = place
        numbers[at] = [kind for kind in numbers.get(at, _NUMBERS) if _are_numbers(column, kind)]

    for batch in batches:
        for at, column in enumerate(batch.columns.values()):
            own[at].update([] if batch.delimiter else [column.type])
        in_parallel(judge, enumerate(batch.stored if batch.delimiter else ()), batch.count)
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

    return in_parallel(
        lambda pair: cast(*pair), zip(batch.columns.values(), kinds, strict=True), batch.count
    )

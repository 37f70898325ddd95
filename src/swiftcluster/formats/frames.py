"""Tables in memory as batches: pandas, Polars, Arrow streams, mappings and structured arrays."""

import collections
import contextlib
import dataclasses
from collections.abc import Collection, Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from swiftcluster.formats.arrow_columns import column_of, decoded_bytes
from swiftcluster.formats.batch import Batch

_LATER = object()  # A pandas column, which is dear to take out of its frame.


def frame_batch(data: Any, source: str = "the data", wanted: Collection[str] = ()) -> Batch:
    """A whole table. If it has all the `wanted` columns, no other is converted."""
    columns, metadata = _columns_of(data)
    names = [str(name) for name, _ in columns]
    if not names:
        raise ValueError(f"{source} has no columns")
    if len(set(names)) < len(names):
        twice = collections.Counter(names).most_common(1)[0][0]
        raise ValueError(f"{source} has the name {twice!r} more than once; make the names differ")
    if (matrix := _one_array(data)) is not None:
        return Batch(source, names, [], matrix=matrix, in_memory=True)
    kept = set(wanted) if wanted and set(wanted) <= set(names) else set(names)
    stored = {
        name: _arrow_column(data.iloc[:, at] if column is _LATER else column, name)
        for at, (name, (_, column)) in enumerate(zip(names, columns, strict=True))
        if name in kept
    }
    first, count = next((name, len(column)) for name, column in stored.items())
    for name, column in stored.items():
        if len(column) != count:
            raise ValueError(
                f"column {name!r} has {len(column)} rows and column {first!r} has {count}; "
                "make them equal"
            )
    return Batch(source, list(stored), list(stored.values()), in_memory=True, metadata=metadata)


def frame_batches(data: Any, size: int | None) -> Iterator[Batch]:
    """A table whole, or in batches of about `size` bytes."""
    batch = frame_batch(data)
    if size is None or not batch.count:
        yield batch
    elif batch.matrix is not None:
        yield batch  # It is used where it lies.
    else:
        step = max(1, batch.count * size // decoded_bytes(batch.stored))
        for start in range(0, batch.count, step):
            yield dataclasses.replace(batch, stored=[c[start : start + step] for c in batch.stored])


def _columns_of(data: Any) -> tuple[list[tuple[Any, Any]], Any]:
    """Each name with its column, and the metadata of any Arrow schema."""
    kind = type(data)
    if isinstance(data, np.ndarray):
        return [(name, data[name]) for name in data.dtype.names or ()], None
    if isinstance(data, Mapping):
        indexes = [each.index for each in data.values() if hasattr(type(each), "iloc")]
        if not all(index.equals(indexes[0]) for index in indexes):
            raise ValueError("the Series differ in their index; join them into one frame first")
        return list(data.items()), None
    if hasattr(kind, "to_frame"):
        return [("0" if data.name in (None, "") else data.name, data)], None
    if hasattr(kind, "iloc"):
        return [(name, _LATER) for name in data.columns], None
    if hasattr(kind, "get_columns"):
        return [(column.name, column) for column in data.get_columns()], None
    if not isinstance(data, pa.Table | pa.RecordBatch):
        if not pa.types.is_struct((data := pa.chunked_array(data)).type):
            return [("0", data)], None
        data = pa.Table.from_struct_array(data)
    return list(zip(data.column_names, data.columns, strict=True)), data.schema.metadata


def _one_array(data: Any) -> Any:
    """The array in which pandas holds all the columns, if it has one."""
    if not hasattr(type(data), "iloc") or data.ndim != 2:
        return None
    first, *others = set(data.dtypes)
    if others or not isinstance(first, np.dtype) or first.kind not in "fiub":
        return None
    head = data.iloc[:2]  # Even two rows of such an array are a view.
    return data.to_numpy() if np.may_share_memory(head.to_numpy(), head.to_numpy()) else None


def _arrow_column(values: Any, name: str) -> Any:
    if hasattr(values, "detach"):  # A Torch tensor.
        values = values.detach().cpu().double().numpy()
    sized = hasattr(values, "__len__") and not isinstance(values, str | Mapping)
    if not sized or getattr(values, "ndim", 1) not in (
        (1, 2) if type(values) is np.ndarray else (1,)
    ):
        raise TypeError(f"column {name!r} must be a list or an array, with an entry a row")
    if isinstance(values, np.ndarray) and values.dtype.kind in "fiub":
        values = values.astype(
            np.float64 if values.itemsize > 8 else values.dtype.newbyteorder("="), copy=False
        )
        if values.ndim == 2:
            values = pa.FixedSizeListArray.from_arrays(values.ravel(), values.shape[1])
    given = values
    try:
        if hasattr(values, "to_arrow"):
            values = values.to_arrow() if str(values.dtype) != "Object" else values.to_list()
        if not isinstance(values, pa.Array | pa.ChunkedArray):
            floats = (
                isinstance(kind := getattr(values, "dtype", None), np.dtype) and kind.kind == "f"
            )
            values = pa.array(values, from_pandas=not floats)  # NaN among floats stays in place.
    except (pa.ArrowException, OverflowError, TypeError, ValueError):
        return _of_objects(given)
    if "extension<pandas." in str(values.type) and hasattr(given, "iloc"):  # Intervals, periods.
        return _of_objects(given)
    column = values if isinstance(values, pa.ChunkedArray) else pa.chunked_array([values])
    return column.cast(pa.large_string()) if column.type == pa.string_view() else column


def _of_objects(cells: Any) -> Any:
    """A column that has no one Arrow type: numbers of several kinds, or else text."""
    cells = [
        None if str(cell) in ("None", "nan", "<NA>", "NaT") and type(cell) is not str else cell
        for cell in cells
    ]
    if not any(isinstance(cell, str | bytes) for cell in cells):
        with contextlib.suppress(TypeError, ValueError, OverflowError):
            return column_of([None if c is None else np.asarray(c, float).tolist() for c in cells])
    return column_of([None if cell is None else str(cell) for cell in cells])

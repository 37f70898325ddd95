"""A table with each row's group, distance and name added."""

import copy
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import narwhals as nw
import numpy as np
import pyarrow as pa

from swiftcluster.data import arrays, kinds
from swiftcluster.data.schema import named_columns
from swiftcluster.explain.prediction import Prediction
from swiftcluster.formats.batch import free_names, unnamed
from swiftcluster.formats.column_types import common_types, with_types
from swiftcluster.numeric import Array

if TYPE_CHECKING:
    from swiftcluster.clustering import Clustering


def labelled(clustering: "Clustering", data: Any, balanced: bool) -> Any:
    if kinds.is_dask(data):
        return _lazily(clustering, data, balanced)
    if kinds.paths_in(data) or kinds.is_batches(data):
        return _as_arrow(clustering, data, balanced)
    answers = clustering._measured(
        data, "own_distances", clustering.balanced_predictor if balanced else None
    )
    if not kinds.is_frame(data):
        data = data if isinstance(data, list | tuple) else np.asarray(arrays.as_dense(data))
        names = clustering.input_columns or unnamed(clustering.centers.shape[1])
        columns = named_columns(data, names)
        return _structured(columns | _added(clustering, columns, *answers))
    if isinstance(data, np.ndarray):
        columns = {name: data[name] for name in data.dtype.names or ()}
        return _structured(columns | _added(clustering, columns, *answers))
    if isinstance(data, Mapping):
        return {**data, **_added(clustering, data, *answers)}
    data = data.to_frame() if hasattr(type(data), "to_frame") else data
    if isinstance(data, pa.Table | pa.RecordBatch):
        for name, column in _added(clustering, data.column_names, *answers).items():
            data = data.append_column(name, pa.array(column))
        return data
    added = _added(clustering, data.columns, *answers)
    if hasattr(type(data), "iloc"):
        return data.assign(**added)
    frame = nw.from_native(data, eager_only=True)
    extra = nw.from_arrow(pa.table(added), backend=frame.implementation)
    return nw.concat([frame, extra], how="horizontal").to_native()


def _added(clustering: "Clustering", taken: Any, groups: Array, distances: Array) -> dict[str, Any]:
    columns = [groups, distances]
    if clustering.names:
        columns.append(np.array([*clustering.names, None], object)[groups])
    names = free_names(("group", "distance", "name"), map(str, taken))
    return dict(zip(names, columns, strict=False))


def _structured(columns: dict[str, Array]) -> Array:
    kinds = [(name, column.dtype, column.shape[1:]) for name, column in columns.items()]
    table = np.empty(len(next(iter(columns.values()))), kinds)
    for name, column in columns.items():
        table[name] = column
    return table


def _as_arrow(clustering: "Clustering", data: Any, balanced: bool) -> Any:
    grouped = list(Prediction.of(clustering, data, balanced=balanced))
    batches = [clean.batch for clean, _, _ in grouped]
    types, names = common_types(batches), batches[0].names
    table = pa.concat_tables(pa.table(with_types(batch, types), names) for batch in batches)
    groups, distances = (np.concatenate([each[part] for each in grouped]) for part in (1, 2))
    for name, column in _added(clustering, names, groups, distances).items():
        table = table.append_column(name, pa.array(column))
    return table


def _lazily(clustering: "Clustering", data: Any, balanced: bool) -> Any:
    if not hasattr(data, "map_partitions"):
        raise TypeError("a Dask array has no named columns to add to; use own_distances")
    empty = data._meta.to_frame() if data.ndim == 1 else data._meta
    added = _added(clustering, empty.columns, np.zeros(0, np.int32), np.zeros(0))
    model = copy.copy(clustering)
    model._group_ids = None  # They would be sent with every partition.
    return data.map_partitions(_of_partition, model, balanced, meta=empty.assign(**added))


def _of_partition(part: Any, clustering: "Clustering", balanced: bool) -> Any:
    return labelled(clustering, part, balanced)

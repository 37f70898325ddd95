"""Dask arrays and frames."""

import functools
import itertools
import sys
import uuid
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import dask
import dask.array as da
import numpy as np

from swiftcluster.compiler.team import usable_cpus
from swiftcluster.data import arrays, kinds, options
from swiftcluster.data.chunked import ChunkedDataset, ChunkJobs
from swiftcluster.data.opening import Request, rows_of_table
from swiftcluster.data.predictor import Predictor
from swiftcluster.data.schema import Schema, vector_of
from swiftcluster.data.streamed import StreamedDataset
from swiftcluster.formats.cleaning.categories import Categories, category_key
from swiftcluster.formats.cleaning.cells import CleanBatch
from swiftcluster.formats.frames import frame_batch
from swiftcluster.numeric import Array
from swiftcluster.sources.chunks import Chunk, Store
from swiftcluster.sources.spool import Spool

_TOP_ROWS = 1000


def dask_dataset(data: Any, request: Request) -> ChunkedDataset:
    request.refuse_size_limits("Dask data")
    client = request.client or _active_client()
    with dask.config.set({"scheduler": client} if client else {}):  # It may not be the default one.
        return _dataset(_with_whole_rows(data), request, client)


def _dataset(data: Any, request: Request, client: Any) -> ChunkedDataset:
    weights = request.weights
    if isinstance(data, da.Array):
        if request.names_columns:
            raise TypeError("naming columns, as categorical does, needs a table; pass a Dask frame")
        columns = Schema.of_array(data.shape[1], request.column_names)
    else:
        columns, keys = _schema_of(data, request), {str(key): key for key in data.columns}
        weights = data[keys[weights]] if isinstance(weights, str) else weights
        if request.columns is not None:  # So that Dask reads no others.
            used = {*(columns.names or ()), *map(vector_of, columns.names or ())}
            data = data[[key for name, key in keys.items() if name in used]]
    parts = _parts(data)
    pieces = [
        dask.delayed(_matrix)(part, columns, dask_key_name=f"swiftcluster-rows-{uuid.uuid4().hex}")
        for part in parts
    ]
    if client is None:
        return _Local(data, columns, pieces, weights, request)
    if request.room != kinds.NO_LIMIT:
        raise ValueError(
            "memory_limit and scratch do not reach Dask workers; set them where they are started"
        )
    return _OnCluster(data, columns, pieces, weights, client, request.threads)


def _parts(data: Any) -> list[Any]:
    """Dask may join a frame's partitions, and differently for each choice of columns."""
    parts = data.to_delayed()
    return list(parts.ravel() if isinstance(parts, np.ndarray) else parts)


def _active_client() -> Any:
    try:
        return sys.modules["distributed"].get_client()
    except (KeyError, ValueError):
        return None


def _with_whole_rows(data: Any) -> Any:
    """A frame, or a matrix in which no row is split between chunks."""
    if not isinstance(data, da.Array):
        if not hasattr(data, "map_partitions") or not hasattr(data, "ndim"):
            raise TypeError(
                f"a Dask {type(data).__name__} is not a table; pass an array or a frame"
            )
        return data.to_frame() if data.ndim == 1 else data
    if not isinstance(data._meta, np.ndarray):
        raise TypeError("the Dask array's chunks are not NumPy arrays; make them dense")
    if data.ndim not in (1, 2) or data.shape[1:] == (0,):
        raise ValueError(
            f"the data must be a table of rows and columns, but has shape {data.shape}; "
            "reshape it to (rows, columns)"
        )
    data = data[:, None] if data.ndim == 1 else data
    if np.isnan(data.shape[1]) or (data.numblocks[1] > 1 and np.isnan(data.shape[0])):
        data = data.copy().compute_chunk_sizes()
    return data if data.numblocks[1] == 1 else data.rechunk({0: "auto", 1: -1})


def _schema_of(data: Any, request: Request) -> Schema:
    """As for a frame in memory: the first rows show the columns, and all rows the categories."""
    parts, plain = _parts(data), request._replace(room=kinds.NO_LIMIT)
    tops = (part.head(_TOP_ROWS).compute() for part in parts)
    top = next(filter(len, tops), data._meta)
    labels = [name for name in map(str, data.columns) if name in request.wishes().categorical]
    found = {name: Categories() for name in labels}
    for counts in dask.compute(
        *(dask.delayed(_categories)(part, labels) for part in parts if labels)
    ):
        for name, own in zip(labels, counts, strict=True):
            found[name].counts.update(own)
    options.as_names(data.columns, "the data")
    top = top.rename(columns=str).assign(
        **dict.fromkeys(labels, "any")
    )  # They may all be gaps here.
    _, names, _, coding = rows_of_table(top, plain).schema
    gaps = set(map(category_key, coding.missing_values if coding else ()))
    known = {
        name: [text for text in each.usual() if category_key(text) not in gaps]
        for name, each in found.items()
    }
    return Schema.of(names or (), known)._replace(coding=coding)


def _categories(frame: Any, names: list[str]) -> list[Any]:
    clean, found = CleanBatch(frame_batch(frame, wanted=names)), [Categories() for _ in names]
    for name, categories in zip(names, found, strict=True):
        categories.codes(clean, name)
    return [categories.counts for categories in found]


def _matrix(piece: Any, columns: Schema) -> Array:
    if not len(piece):
        return np.empty((0, columns.width))
    return arrays.by_rows(columns.matrix(piece, 1), any_size=True)


def _series_values(piece: Any, _: int) -> Array:
    return _floats(piece)


def _as_vector(weights: Any, rows: int, chunks: tuple[int, ...]) -> Any:
    if hasattr(weights, "to_dask_array"):
        weights = _mapped(weights, _series_values, np.float64)
    if not isinstance(weights, da.Array):
        return da.from_array(arrays.as_weights(weights, rows), (chunks,), name=False)
    if np.isnan(weights.size):
        weights = weights.copy().compute_chunk_sizes()
    arrays.check_weights_shape(weights.shape, rows)
    return weights.rechunk((chunks,))


class _Local(StreamedDataset):
    """Without a cluster, the pieces are computed once, a few at a time, and then streamed."""

    def __init__(
        self, data: Any, columns: Schema, pieces: list[Any], weights: Any, request: Request
    ) -> None:
        budget, lengths = request.budget, []
        values = Spool(budget.answers, budget.scratch)
        for matrix in _computed(pieces, request.threads):
            lengths.append(len(matrix))
            if len(matrix):
                values.append(matrix)
        _check_count(values.count, request.groups)
        stored = None
        if weights is not None:
            numbers, filled = Spool(budget.answers, budget.scratch), tuple(filter(None, lengths))
            for some in _computed(
                _as_vector(weights, values.count, filled).to_delayed(), request.threads
            ):
                numbers.append(arrays.real_array(some, "weights"))
            stored = numbers.stored()
        super().__init__(columns, values.stored(), stored, request)
        self._data, self._lengths = data, tuple(lengths)

    def group_ids(self, store: Store, rows: ChunkJobs, predictor: Predictor) -> Any:
        return _group_ids(self._data, self._lengths, predictor)


def computed_parts(data: Any) -> Iterator[Any]:
    """The partitions in order, a few in memory at a time."""
    return _computed(_parts(_with_whole_rows(data)), None)


def _computed(pieces: Sequence[Any], threads: int | None) -> Iterator[Array]:
    step = min(4, threads or usable_cpus())
    for start in range(0, len(pieces), step):
        yield from dask.compute(*pieces[start : start + step])


def _check_count(rows: int, groups: int) -> None:
    if not rows:
        raise ValueError(f"the data has 0 rows, too few for {groups} groups")


class _OnCluster(ChunkedDataset):
    """The workers hold the rows for as long as the model lives, and can compute them again."""

    def __init__(
        self,
        data: Any,
        columns: Schema,
        pieces: list[Any],
        weights: Any,
        client: Any,
        threads: int | None,
    ) -> None:
        self.schema, self._data, self._client, self._threads = columns, data, client, threads
        matrices = client.compute(pieces, optimize_graph=False)
        self._lengths = tuple(client.gather(client.map(len, matrices)))
        self._matrices = list(itertools.compress(matrices, self._lengths))
        filled = tuple(filter(None, self._lengths))
        *self._starts, self.count = itertools.accumulate(filled, initial=0)
        self._weights, self.weight = [None] * len(filled), self.count
        if weights is not None and self.count:
            some = _as_vector(weights, self.count, filled).to_delayed()
            self._weights = client.compute([dask.delayed(_floats)(each) for each in some])
            weighed = client.gather(client.map(_weighed, self._weights, self._starts))
            arrays.check_heaviest(max(heaviest for heaviest, _ in weighed))
            self.weight = sum(total for _, total in weighed)

    def store(self, threads: int, passes: bool = True) -> Store:
        from swiftcluster.sources.cluster import ClusterStore

        def supply(numbers: list[int]) -> list[Any]:
            parts = (
                [each[at] for at in numbers]
                for each in (self._matrices, self._weights, self._starts)
            )
            return self._client.map(
                Chunk, *parts, once=not passes, pure=False, key="swiftcluster-chunk"
            )

        return ClusterStore(
            self._client, supply, len(self._matrices), 8 * self.schema.width, self._threads
        )

    def group_ids(self, store: Store, rows: ChunkJobs, predictor: Predictor) -> Any:
        return _group_ids(self._data, self._lengths, predictor)


def _floats(weights: Any) -> Array:
    return np.array(arrays.real_array(weights, "weights"), np.float64)


def _weighed(weights: Array, start: int) -> tuple[float, float]:
    return arrays.heaviest_of(weights, start), float(weights.sum())


def _group_ids(data: Any, lengths: tuple[int, ...], predictor: Predictor) -> Any:
    ids = lazily(data, predictor, "labels")
    return da.Array(ids.dask, ids.name, (lengths,), meta=ids._meta)


def lazily(data: Any, predictor: Any, measure: str) -> Any:
    """A `Predictor`'s answers as Dask arrays, with the chunks that the rows have."""
    data, predictor = _with_whole_rows(data), predictor.on_threads(1)
    columns = predictor.preparation.schema
    if not any(map(vector_of, columns.names or ())):  # Only rows show a vector's length.
        columns.matrix(_no_rows(data))  # Wrong columns are refused at once.
    if measure == "labels":
        return _mapped(data, predictor.labels, np.int32)
    if measure == "codes":
        return _mapped(data, predictor.codes, predictor.code_type.type, len(predictor.stages))
    if measure == "distances":
        return _mapped(data, predictor.distances, np.float64, len(predictor.centers))
    count, side_by_side = predictor.count, functools.partial(_side_by_side, predictor, measure)
    both = _mapped(data, side_by_side, np.float64, 2 * count)
    if measure == "nearest":
        return both[:, :count].astype(np.int32), both[:, count:]
    return both[:, 0].astype(np.int32), both[:, 1]


def _no_rows(data: Any) -> Any:
    return np.empty((0, data.shape[1]), data.dtype) if isinstance(data, da.Array) else data._meta


def _side_by_side(predictor: Predictor, measure: str, piece: Any, start: int) -> Array:
    return np.column_stack(getattr(predictor, measure)(piece, start))


def _mapped(data: Any, measure: Callable[[Any, int], Array], dtype: type, *width: int) -> Any:
    pieces = _parts(data)
    lengths = data.chunks[0] if isinstance(data, da.Array) else (np.nan,) * len(pieces)
    starts = np.nan_to_num(np.cumsum([0, *lengths[:-1]])).astype(int).tolist()
    name, graph = f"swiftcluster-{uuid.uuid4().hex}", dict(pieces[0].dask)
    blank: Array = np.empty((0, *width), dtype)
    for at, (piece, start) in enumerate(zip(pieces, starts, strict=True)):
        graph[(name, at, *[0] * len(width))] = (
            functools.partial(_measure, measure, start, blank),
            piece.key,
        )
    return da.Array(graph, name, (lengths, *((size,) for size in width)), meta=blank)


def _measure(measure: Callable[[Any, int], Array], start: int, blank: Array, piece: Any) -> Array:
    return measure(piece, start) if len(piece) else blank

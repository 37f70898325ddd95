"""Dask arrays and frames."""

import functools
import itertools
import sys
import uuid
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import dask
import dask.array as da
import numpy as np

from swiftcluster.compiler.team import usable_cpus
from swiftcluster.data import arrays, kinds, options, schema, vectors
from swiftcluster.data.chunked import ChunkedDataset, Rows
from swiftcluster.data.frames import as_table
from swiftcluster.data.predictor import Predictor
from swiftcluster.data.schema import Schema
from swiftcluster.data.streamed import StreamedDataset
from swiftcluster.numeric import Array
from swiftcluster.sources.chunks import Chunk, Store
from swiftcluster.sources.spool import Spool

if TYPE_CHECKING:
    from swiftcluster.data.opening import Request

_TOP_ROWS = 100


def dask_dataset(data: Any, request: "Request") -> ChunkedDataset:
    request.refuse_size_limits("Dask data")
    client, weights = request.client or _active_client(), request.weights
    data = _with_whole_rows(data)
    if isinstance(weights, str) and not isinstance(data, da.Array):
        schema.check_known([weights], options.as_names(data.columns, "the data"), "weights")
        key = next(key for key in data.columns if str(key) == weights)
        data, weights = data.drop(columns=[key]), data[key]
    parts = _parts(data)
    columns = _schema_of(data, parts, request, client)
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


def _schema_of(data: Any, parts: list[Any], request: "Request", client: Any) -> Schema:
    if isinstance(data, da.Array):
        if request.categorical is not None:
            raise TypeError("categorical needs a table; pass a Dask frame")
        return schema.named(data.shape[1], request.column_names)
    if request.column_names is not None:
        raise ValueError("column_names is for arrays; a table's columns already have names")
    names = options.as_names(data.columns, "the data")
    chosen = (
        () if request.categorical is None else options.as_names(request.categorical, "categorical")
    )
    schema.check_known(chosen, names, "categorical")
    found: Sequence[list[list[str]]] = ()
    if chosen:
        searches = [dask.delayed(_categories)(piece, chosen) for piece in parts]
        found = dask.compute(*searches, scheduler=client)
    each = {
        name: [text for piece in found for text in piece[chosen.index(name)]]
        for name in names
        if name in chosen
    }
    plain = [key for key, name in zip(data.columns, names, strict=True) if name not in chosen]
    if any(data.dtypes[key].kind not in "fiub" for key in plain):
        # A few rows show what they are: vectors, or text that every task would fail on.
        tops = (part[plain].head(_TOP_ROWS).compute(scheduler=client) for part in parts)
        if (top := next(filter(len, tops), None)) is not None:
            read = schema.read(top, threads=1)[0].names or ()
            names = names if set(read) <= set(names) else (*read, *each)
    return Schema.of(names, each)


def _categories(frame: Any, names: tuple[str, ...]) -> list[list[str]]:
    table = as_table(frame)
    assert table
    return [schema.categories_in(table, name) for name in names]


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
        self, data: Any, columns: Schema, pieces: list[Any], weights: Any, request: "Request"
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
        super().__init__(columns, request.stream(values.stored(), stored), None, request.threads)
        self._data, self._lengths = data, tuple(lengths)

    def group_ids(self, store: Store, rows: Rows, predictor: Predictor) -> Any:
        return _group_ids(self._data, self._lengths, predictor)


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

    def group_ids(self, store: Store, rows: Rows, predictor: Predictor) -> Any:
        return _group_ids(self._data, self._lengths, predictor)


def _floats(weights: Any) -> Array:
    return np.array(arrays.real_array(weights, "weights"), np.float64)


def _weighed(weights: Array, start: int) -> tuple[float, float]:
    return arrays.heaviest_of(weights, start), float(weights.sum())


def _group_ids(data: Any, lengths: tuple[int, ...], predictor: Predictor) -> Any:
    ids = lazily(data, predictor, "labels")
    return da.Array(ids.dask, ids.name, (lengths,), meta=ids._meta)


def lazily(data: Any, predictor: Predictor, measure: str) -> Any:
    """A `Predictor`'s answers as Dask arrays, with the chunks that the rows have."""
    data, predictor = _with_whole_rows(data), predictor.on_threads(1)
    columns = predictor.preparation.schema
    if not any(map(vectors.vector_of, columns.names or ())):  # Only rows show a vector's length.
        columns.matrix(_no_rows(data))  # Wrong columns are refused at once.
    if measure == "labels":
        return _mapped(data, predictor.labels, np.int32)
    if measure == "distances":
        return _mapped(data, predictor.distances, np.float64, len(predictor.centers))
    both = _mapped(data, functools.partial(_side_by_side, predictor), np.float64, 2)
    return both[:, 0].astype(np.int32), both[:, 1]


def _no_rows(data: Any) -> Any:
    return np.empty((0, data.shape[1]), data.dtype) if isinstance(data, da.Array) else data._meta


def _side_by_side(predictor: Predictor, piece: Any, start: int) -> Array:
    return np.column_stack(predictor.own_distances(piece, start))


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

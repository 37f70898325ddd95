"""Files of arrays: .npy, .npz and safetensors. None can make the reader run code."""

import contextlib
import json
import math
import zipfile
import zlib
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from swiftcluster.formats.batch import Batch, ReadOptions, unnamed
from swiftcluster.formats.limits import GROWTH, LONGEST_LINE
from swiftcluster.numeric import Array
from swiftcluster.sources.budget import Budget
from swiftcluster.wording import listed, quoted

_TENSOR_TYPES = {"BOOL": "?", "BF16": "<u2"} | {
    f"{kind}{8 * size}": f"<{kind.lower()}{size}" for kind in "FIU" for size in (1, 2, 4, 8)
}


class _Tensor(NamedTuple):
    read: Callable[[int], bytes]  # Gives the next bytes of its values.
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    by_columns: bool = False
    bfloat16: bool = False

    def rows(self, count: int) -> Array:
        shape = count, *self.shape[1:]
        size = math.prod(shape) * self.dtype.itemsize
        if len(data := self.read(size)) < size:
            raise EOFError("it is truncated")
        values = np.frombuffer(data, self.dtype).reshape(shape, order="CF"[self.by_columns])  # type: ignore[call-overload]
        return (values.astype(np.uint32) << 16).view(np.float32) if self.bfloat16 else values


@contextlib.contextmanager
def _readable(source: str, kind: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, EOFError, LookupError, TypeError, zipfile.BadZipFile, zlib.error) as error:
        raise ValueError(f"{source} is not a readable {kind} file of numbers ({error})") from None


def _npy(stream: Any) -> _Tensor:
    old = np.lib.format.read_magic(stream) == (1, 0)
    read = np.lib.format.read_array_header_1_0 if old else np.lib.format.read_array_header_2_0
    shape, by_columns, dtype = read(stream)
    return _Tensor(stream.read, shape, dtype, by_columns)


def read_npy(stream: Any, source: str, _: ReadOptions, budget: Budget) -> Iterator[Batch]:
    with _readable(source, ".npy"):
        tensor = _npy(stream)
    return _batches(tensor, source, ".npy", budget, [])


def read_npz(stream: Any, source: str, options: ReadOptions, budget: Budget) -> Iterator[Batch]:
    with _readable(source, ".npz"):
        archive = zipfile.ZipFile(stream)
        names = [name for name in archive.namelist() if name.endswith(".npy")]
        tensors = {name.removesuffix(".npy"): _npy(archive.open(name)) for name in names}
    name, notes = _chosen({name: each.shape for name, each in tensors.items()}, source, options)
    return _batches(tensors[name], source, ".npz", budget, notes)


def read_safetensors(
    stream: Any, source: str, options: ReadOptions, budget: Budget
) -> Iterator[Batch]:
    """The format is a length, a JSON header and raw values. Its library gives NumPy no bfloat16."""
    with _readable(source, "safetensors"):
        length = int.from_bytes(stream.read(8), "little")
        header = json.loads(stream.read(min(length, LONGEST_LINE)))
        shapes = {name: tuple(header[name]["shape"]) for name in header if name != "__metadata__"}
    name, notes = _chosen(shapes, source, options)
    with _readable(source, "safetensors"):
        stream.seek(8 + length + header[name]["data_offsets"][0])
        kind = header[name]["dtype"]
        tensor = _Tensor(
            stream.read, shapes[name], np.dtype(_TENSOR_TYPES[kind]), False, kind == "BF16"
        )
    return _batches(tensor, source, "safetensors", budget, notes)


def _chosen(
    shapes: dict[str, tuple[int, ...]], source: str, options: ReadOptions
) -> tuple[str, list[str]]:
    """The array that was named, or the only matrix, or the only array; and a note on the others."""
    fitting = [name for name, shape in shapes.items() if len(shape) == 2] or list(shapes)
    fitting = (
        fitting if options.sheet is None else [name for name in shapes if name == options.sheet]
    )
    if len(fitting) != 1:
        arrays = listed([f"{name} {shape}" for name, shape in shapes.items()]) or "no arrays"
        raise ValueError(f"{source} has {arrays}; choose one with --sheet, or load it yourself")
    others = listed([name for name in shapes if name not in fitting])
    return fitting[0], [f"Read the array {quoted(fitting[0])}, not {others} (see --sheet)."] * bool(
        others
    )


def _batches(
    tensor: _Tensor, source: str, kind: str, budget: Budget, notes: list[str]
) -> Iterator[Batch]:
    shape, dtype = tensor.shape, tensor.dtype
    records = dtype.names and len(shape) == 1 and not dtype.hasobject
    if not records and (dtype.kind not in "fiub" or len(shape) not in (1, 2) or shape[1:] == (0,)):
        raise ValueError(
            f"{source} is not a readable {kind} file of numbers: it holds {dtype} values in the "
            f"shape {shape}; save real numbers in the shape (rows, columns)"
        )
    width = math.prod(shape[1:])
    row_bytes = width * max(8, dtype.itemsize)
    step = max(1, shape[0] if tensor.by_columns else budget.text // row_bytes)
    budget.require(GROWTH * min(step, shape[0]) * row_bytes + 200 * width, source)
    for start in range(0, max(1, shape[0]), step):
        with _readable(source, kind):
            rows = tensor.rows(min(step, shape[0] - start))
        if dtype.names:
            fields = [pa.chunked_array([pa.array(rows[name].tolist())]) for name in dtype.names]
            yield Batch(source, list(dtype.names), fields, notes=notes)
        else:
            yield matrix_batch(rows.reshape(-1, width), source, notes=notes)
        notes = []


def matrix_batch(matrix: Array, source: str, **rest: Any) -> Batch:
    matrix = matrix.view(np.uint8) if matrix.dtype == bool else matrix
    return Batch(source, unnamed(matrix.shape[1]), [], named=False, matrix=matrix, **rest)

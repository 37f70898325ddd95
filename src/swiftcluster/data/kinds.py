"""Telling what kind of data a caller passed, without importing the library that it comes from."""

import os
import re
import sys
from collections.abc import Iterable, Mapping, Set
from typing import Any, NamedTuple

import numpy as np

from swiftcluster.data import arrays
from swiftcluster.formats.names import format_of

_FRAME_MARKS = ("iloc", "get_columns", "to_frame", "column_names", "num_chunks")


class Room(NamedTuple):
    """A memory limit and a scratch folder, as the caller gave them. None is the default."""

    memory_limit: int | str | None = None
    scratch: str | os.PathLike[str] | None = None


NO_LIMIT = Room()


def paths_in(data: Any) -> list[str] | None:
    """A list of text is data, unless it begins with the name of a file."""
    if isinstance(data, str | os.PathLike):
        return [os.fsdecode(data)]
    first = data[0] if isinstance(data, list | tuple) and data else None
    named = isinstance(first, str) and (any(format_of(first)) or re.match(r"\w\w+://", first))
    return [os.fsdecode(path) for path in data] if named or isinstance(first, os.PathLike) else None


def is_dask(data: Any) -> bool:
    return (
        "dask" in sys.modules
        and hasattr(type(data), "__dask_graph__")
        and not hasattr(type(data), "dims")
    )


def is_frame(data: Any) -> bool:
    """A table in memory: from pandas, Polars or Arrow, a mapping or a structured array."""
    if isinstance(data, np.ndarray):
        return data.dtype.names is not None
    if isinstance(data, Mapping):
        return not arrays.is_sparse(data)  # The DOK format is a dict.
    if hasattr(type(data), "collect"):
        raise TypeError("the data is a lazy frame; collect it first")
    return any(hasattr(type(data), mark) for mark in _FRAME_MARKS) and not is_dask(data)


def is_batches(data: Any) -> bool:
    """An Arrow stream, or any iterable of tables or matrices."""
    kind = type(data)
    if isinstance(data, list | tuple):
        return bool(data) and hasattr(type(data[0]), "columns") and is_frame(data[0])
    if is_frame(data) or is_dask(data) or arrays.is_sparse(data):
        return False
    indexed = hasattr(kind, "__getitem__") or hasattr(kind, "__array__") or isinstance(data, Set)
    return hasattr(kind, "__arrow_c_stream__") or (isinstance(data, Iterable) and not indexed)


def is_sliced(data: Any) -> bool:
    """Numbers that are read a run of rows at a time: a memory map, or h5py's or Zarr's array."""
    if isinstance(data, np.ndarray) and not isinstance(data, np.memmap):
        return False
    dtype = getattr(data, "dtype", None) if hasattr(type(data), "__getitem__") else None
    numeric = isinstance(dtype, np.dtype) and dtype.kind in "fiub"
    if not numeric or is_frame(data) or is_dask(data) or arrays.is_sparse(data):
        return False
    return len(shape := getattr(data, "shape", ())) in (1, 2) and all(shape)


def is_at_hand(data: Any) -> bool:
    """Whether the rows are all in memory: an array, a list of rows or a frame."""
    if type(data) is np.ndarray:
        return True
    return not (paths_in(data) or is_dask(data) or is_batches(data) or is_sliced(data))

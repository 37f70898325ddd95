"""Telling, without importing anything, whether data is somewhere else than in memory."""

import os
import re
import sys
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from swiftcluster.sources.stored import Stored

_FILE_NAME = re.compile(r"\.(npy|parquet|pq|csv|tsv|tab|txt|jsonl|ndjson|xlsx|gz)/?$", re.I)


class Room(NamedTuple):
    """As the caller gave them. None is the default."""

    memory_limit: int | str | None = None
    scratch: str | os.PathLike[str] | None = None


NO_LIMIT = Room()


class StoredRows(NamedTuple):
    """Files that have been opened, or parsed into a scratch file."""

    values: "Stored"
    weights: "Stored | None"


def paths_in(data: Any) -> list[str] | None:
    """A list of text is data, unless it begins with the name of a file."""
    if isinstance(data, str | os.PathLike):
        return [os.fsdecode(data)]
    first = data[0] if isinstance(data, list | tuple) and data else None
    if isinstance(first, os.PathLike) or (isinstance(first, str) and _FILE_NAME.search(first)):
        return [os.fsdecode(path) for path in data]
    return None


def is_dask(data: Any) -> bool:
    return "dask" in sys.modules and hasattr(type(data), "__dask_graph__")


def may_be_large(data: Any, room: Room) -> bool:
    if room != NO_LIMIT:
        return True
    if type(data) is np.ndarray:
        return False
    return isinstance(data, np.memmap | StoredRows) or is_dask(data) or bool(paths_in(data))

"""Matrices that are read a run of rows at a time.

Files are read, not mapped: a map of a file that someone truncates kills the process.
"""

import contextlib
import mmap
import os
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Any, Protocol

import numpy as np

from swiftcluster.numeric import Array

_SEEKING = threading.Lock()
_LARGEST_READ = 1 << 30  # macOS refuses one of 2 GiB.


class Stored(Protocol):
    count: int
    columns: int
    dtype: np.dtype[Any]

    def read(self, start: int, out: Array) -> None:
        """Fills a C-ordered array of this type with the rows from `start` on. Thread-safe."""

    def check(self) -> None:
        """Raises an error if the rows are no longer what they were."""


def rows_from(stored: Stored, start: int, stop: int) -> Array:
    out = np.empty((min(stop, stored.count) - start, stored.columns), stored.dtype)
    stored.read(start, out)
    return out


def rows_in(stored: Stored, start: int = 0, stop: int | None = None) -> Array:
    """As `rows_from`, but a view where the rows are an array already. By default, all of them."""
    if isinstance(stored, HeldArray) and isinstance(stored.values, np.ndarray):
        return stored.values[start:stop]
    return rows_from(stored, start, stored.count if stop is None else stop)


class ChangedError(OSError):
    """An input is not what it was when it was first looked at."""


class Stamp:
    """Tells whether a file has been written to, replaced or removed."""

    def __init__(self, path: str) -> None:
        self.name, self.path = path, Path(path).absolute()
        try:
            self._state = self._look()
        except OSError as error:
            raise type(error)(f"cannot read {path}: {error.strerror}") from None
        self.size = self._state[0]

    def _look(self) -> tuple[int, int, int]:
        status = self.path.stat()
        return status.st_size, status.st_mtime_ns, status.st_ino

    def check(self) -> None:
        with contextlib.suppress(OSError):
            if self._look() == self._state:
                return
        raise self.error()

    def error(self) -> ChangedError:
        return ChangedError(
            f"{self.name} changed while it was in use; start again once nothing is writing to it"
        )


def fill(file: IO[bytes], offset: int, out: Array) -> bool:
    """Whether the file had enough bytes. Threads and forked processes may share the file."""
    room = bytes_of(out)
    while len(room) and (got := _read_at(file, offset, room[:_LARGEST_READ])):
        room, offset = room[got:], offset + got
    return not len(room)


def _read_at(file: IO[bytes], offset: int, room: memoryview) -> int:
    if hasattr(os, "preadv"):
        return os.preadv(file.fileno(), [room], offset)
    with _SEEKING:
        file.seek(offset)
        return file.readinto(room)  # type: ignore[attr-defined]


def bytes_of(values: Array) -> memoryview:
    """Those of a C-ordered array."""
    return values.reshape(-1).view(np.uint8).data


class ArrayFile:
    """A .npy file of real numbers."""

    def __init__(self, path: str) -> None:
        self._stamp = Stamp(path)
        try:
            mapped = np.lib.format.open_memmap(path, "r")
        except (ValueError, EOFError) as error:
            cause = "it is truncated" if "greater than file size" in str(error) else error
            raise ValueError(f"{path} is not a readable .npy file of numbers ({cause})") from None
        self.dtype, self._offset, self._by_rows = (
            mapped.dtype,
            mapped.offset,
            not np.isfortran(mapped),
        )
        self.is_matrix = self.dtype.kind in "fiub" and mapped.ndim in (1, 2) and mapped.size > 0
        self.count, self.columns = (*mapped.shape, 1, 1)[:2]

    def read(self, start: int, out: Array) -> None:
        size = self.dtype.itemsize
        try:
            with self._stamp.path.open("rb", buffering=0) as file:
                if self._by_rows:
                    whole = fill(file, self._offset + start * self.columns * size, out)
                else:
                    lines = np.empty(out.shape[::-1], self.dtype)
                    whole = all(
                        fill(file, self._offset + (column * self.count + start) * size, line)
                        for column, line in enumerate(lines)
                    )
                    out[...] = lines.T
        finally:
            self.check()
        if not whole:
            raise self._stamp.error()

    def check(self) -> None:
        self._stamp.check()


class HeldArray:
    """Anything with a shape and row slices. The pages of a memory map are let go once read."""

    def __init__(self, values: Any) -> None:
        self.values = (
            values[:, None] if isinstance(values, np.ndarray) and values.ndim == 1 else values
        )
        (self.count, self.columns), self.dtype = (*values.shape, 1)[:2], values.dtype
        self._stamp, self._map = None, None
        owner: Any = values
        while isinstance(owner, np.ndarray) and isinstance(owner.base, np.ndarray):
            owner = owner.base
        if isinstance(owner, np.memmap) and isinstance(owner.base, mmap.mmap):
            if owner.filename and Path(owner.filename).is_file():
                self._stamp = Stamp(str(owner.filename))
            # The pages of a copy-on-write map may hold the only copy of the caller's changes.
            if owner.mode != "c" and hasattr(mmap, "MADV_DONTNEED"):
                self._map = owner.base

    def read(self, start: int, out: Array) -> None:
        self.check()
        out[...] = np.asarray(self.values[start : start + len(out)]).reshape(out.shape)
        if self._map is not None:
            origin = np.frombuffer(self._map, np.uint8).ctypes.data
            first, last = np.lib.array_utils.byte_bounds(self.values[start : start + len(out)])
            first -= (first - origin) % mmap.PAGESIZE
            with contextlib.suppress(OSError):  # Locked pages stay.
                self._map.madvise(mmap.MADV_DONTNEED, first - origin, last - first)

    def check(self) -> None:
        if self._stamp:
            self._stamp.check()


class Joined:
    """Matrices of one width, end to end."""

    def __init__(self, parts: Sequence[Stored]) -> None:
        self.parts, self._ends = parts, np.cumsum([part.count for part in parts])
        self.count, self.columns = int(self._ends[-1]), parts[0].columns
        self.dtype = np.result_type(*{part.dtype for part in parts})

    def read(self, start: int, out: Array) -> None:
        while len(out):
            at = int(np.searchsorted(self._ends, start, "right"))
            part, left = self.parts[at], int(self._ends[at]) - start
            first, piece = part.count - left, out[:left]
            if part.dtype == self.dtype:
                part.read(first, piece)
            else:
                piece[...] = rows_from(part, first, first + len(piece))
            start, out = start + left, out[left:]

    def check(self) -> None:
        for part in self.parts:
            part.check()

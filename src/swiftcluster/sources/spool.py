"""Rows that are collected in memory, and move to a scratch file if they outgrow it."""

import contextlib
import os
import tempfile
import threading
import weakref
from collections.abc import Iterator
from typing import IO, Any

import numpy as np

from swiftcluster.kernels.machine.language import Array
from swiftcluster.sources.stored import HeldArray, Joined, Stored, fill


class Spool:
    """The file is private and has no name, so the system removes it however the process ends."""

    def __init__(self, room: int, folder: str | None) -> None:
        self._room, self._folder = room, folder
        self._held: list[Array] = []
        self._runs: list[_Run] = []
        self._file: _Scratch | None = None
        self.count = self._bytes = 0

    def append(self, rows: Array) -> None:
        self.count, self._bytes = self.count + len(rows), self._bytes + rows.nbytes
        self._held.append(rows)
        if self._bytes > self._room:
            self._file = self._file or _Scratch(self._folder)
            while self._held:
                self._write(self._file, self._held.pop(0))

    def _write(self, file: "_Scratch", rows: Array) -> None:
        if not self._runs or self._runs[-1].dtype != rows.dtype:
            self._runs.append(_Run(file, rows))
        file.append(rows)
        self._runs[-1].count += len(rows)

    def stored(self) -> Stored:
        return Joined(self._runs or [HeldArray(rows) for rows in self._held])

    def array(self) -> Array:
        """Rows of one type as an array, which is a map of the file if there is one."""
        if not self._runs:
            return self._held[0] if len(self._held) == 1 else np.concatenate(self._held)
        (run,) = self._runs
        return np.memmap(run.scratch.file, run.dtype, "r+", shape=(run.count, *run.row_shape))


class _Scratch:
    def __init__(self, folder: str | None) -> None:
        self._folder, self._lock, self.size = folder, threading.Lock(), 0
        with self._named_errors():
            self.file: IO[bytes] = tempfile.TemporaryFile(buffering=0, dir=folder)  # noqa: SIM115
        weakref.finalize(self, self.file.close)

    @contextlib.contextmanager
    def _named_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise OSError(
                f"cannot write a scratch file in {self._folder or tempfile.gettempdir()} after "
                f"{self.size:,} bytes: {error.strerror}; free some space there, or name another "
                "scratch folder"
            ) from None

    def append(self, rows: Array) -> None:
        data = np.ascontiguousarray(rows).reshape(-1).view(np.uint8).data
        with self._named_errors():
            while len(data):
                written = self.file.write(data)
                data, self.size = data[written:], self.size + written

    def read(self, offset: int, out: Array) -> None:
        if hasattr(os, "preadv"):  # It leaves alone the position, which threads and forks share.
            room = out.reshape(-1).view(np.uint8).data
            while len(room) and (got := os.preadv(self.file.fileno(), [room], offset)):
                room, offset = room[got:], offset + got
        else:
            with self._lock:
                fill(self.file, offset, out)


class _Run:
    """The rows of one type that follow each other in a scratch file."""

    def __init__(self, scratch: _Scratch, like: Array) -> None:
        self.scratch, self._offset, self.row_shape = scratch, scratch.size, like.shape[1:]
        self.count, self.columns = 0, (*like.shape, 1)[1]
        self.dtype: np.dtype[Any] = like.dtype

    def read(self, start: int, out: Array) -> None:
        self.scratch.read(self._offset + start * self.columns * self.dtype.itemsize, out)

    def check(self) -> None:
        """Nobody else can reach the file."""

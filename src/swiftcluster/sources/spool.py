"""Rows that are collected in memory, and move to a scratch file if they outgrow it."""

import contextlib
import tempfile
import weakref
from collections.abc import Iterable, Iterator
from typing import IO, Any

import numpy as np

from swiftcluster.numeric import Array
from swiftcluster.sources.budget import Budget
from swiftcluster.sources.stored import HeldArray, Joined, Stored, bytes_of, fill


class Spool:
    """The file is private and has no name, so the system removes it however the process ends."""

    def __init__(self, room: float, folder: str | None) -> None:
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
        parts: list[Any] = self._runs or [HeldArray(rows) for rows in self._held]
        return parts[0] if len(parts) == 1 else Joined(parts)

    def array(self) -> Array:
        """Rows of one type as an array, which is a map of the file if there is one."""
        if not self._runs:
            return self._held[0] if len(self._held) == 1 else np.concatenate(self._held)
        (run,) = self._runs
        return np.memmap(run.scratch.file, run.dtype, "r+", shape=(run.count, *run.row_shape))


def collected(pieces: Iterable[Any], budget: Budget) -> Any:
    """Arrays, or tuples of them, end to end: in memory, or else as maps of scratch files."""
    spools: list[Spool] = []
    for piece in pieces:
        parts = piece if isinstance(piece, tuple) else (piece,)
        spools = spools or [Spool(budget.answers, budget.scratch) for _ in parts]
        for spool, part in zip(spools, parts, strict=True):
            spool.append(part)
    return spools[0].array() if len(spools) == 1 else tuple(spool.array() for spool in spools)


class _Scratch:
    def __init__(self, folder: str | None) -> None:
        self._folder, self.size = folder, 0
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
        data = bytes_of(np.ascontiguousarray(rows))
        with self._named_errors():
            while len(data):
                written = self.file.write(data)
                data, self.size = data[written:], self.size + written


class _Run:
    """The rows of one type that follow each other in a scratch file."""

    def __init__(self, scratch: _Scratch, like: Array) -> None:
        self.scratch, self._offset, self.row_shape = scratch, scratch.size, like.shape[1:]
        self.count, self.columns = 0, (*like.shape, 1)[1]
        self.dtype: np.dtype[Any] = like.dtype

    def read(self, start: int, out: Array) -> None:
        fill(self.scratch.file, self._offset + start * self.columns * self.dtype.itemsize, out)

    def check(self) -> None:
        """Nobody else can reach the file."""

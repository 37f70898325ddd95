"""From paths, folders, patterns and URLs to files that can be read more than once."""

import glob
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, Any

from swiftcluster.formats.names import STANDARD_STREAM, format_of
from swiftcluster.sources.stored import ArrayFile, Joined, Stamp

_URL = re.compile(r"[a-zA-Z][\w+.:-]+://")


class InputFile:
    """A local file, one on an fsspec file system, or a pipe, which is copied when first read."""

    def __init__(self, path: str, system: Any = None) -> None:
        self.path, self._system = path, system
        self.name = "standard input" if path == STANDARD_STREAM else path
        ordinary = system is None and path != STANDARD_STREAM and Path(path).is_file()
        self.stamp = Stamp(path) if ordinary else None
        self._copy: IO[bytes] | None = None

    def open(self, scratch: str | None) -> IO[bytes]:
        if self._system:
            return self._system.open(self.path, "rb")
        if self.stamp:
            return self.stamp.path.open("rb")
        if self._copy is None and self.path == STANDARD_STREAM:
            self._copy = copied(sys.stdin.buffer, scratch)
        elif self._copy is None:
            with Path(self.path).open("rb") as pipe:
                self._copy = copied(pipe, scratch)
        self._copy.seek(0)
        return open(self._copy.fileno(), "rb", closefd=False)


def copied(stream: Any, scratch: str | None) -> IO[bytes]:
    """The rest of a stream, in a private scratch file that has no name."""
    copy = tempfile.TemporaryFile(buffering=0, dir=scratch)  # noqa: SIM115
    with open(copy.fileno(), "wb", closefd=False) as buffered:
        shutil.copyfileobj(stream, buffered)
    copy.seek(0)
    return copy


def find_files(names: Sequence[str]) -> list[InputFile]:
    """A folder or a pattern gives its files in the order of the numbers in their names."""
    files = []
    for name in names:
        found = list(_remote(name) if _URL.match(name) else _local(name))
        if not found:
            raise ValueError(f"there are no files in {name}")
        files += sorted(found, key=lambda file: re.sub(r"\d+", lambda n: n[0].zfill(20), file.path))
    return files


def _is_data(name: str) -> bool:
    """Hidden files, and markers such as _SUCCESS, are not."""
    return not name.startswith((".", "_"))


def _local(name: str) -> Iterator[InputFile]:
    is_pattern = glob.escape(name) != name and not os.path.lexists(name)
    matches = glob.glob(name, recursive=True) if is_pattern else []  # noqa: PTH207
    seen: set[str] = set()
    for path in [each for each in matches if _is_data(Path(each).name)] or [name]:
        if path == STANDARD_STREAM or not Path(path).is_dir():
            yield InputFile(path)
        elif "**" not in name:  # Which already lists what is inside.
            for folder, below, inside in os.walk(path, followlinks=True):
                again = (real := os.path.realpath(folder)) in seen  # A link may lead back up.
                seen.add(real)
                below[:] = [] if again else sorted(filter(_is_data, below))
                paths = (Path(folder, each) for each in inside if _is_data(each) and not again)
                yield from (InputFile(str(each)) for each in paths if each.is_file())


def _remote(url: str) -> Iterator[InputFile]:
    try:
        from fsspec.core import url_to_fs
    except ImportError:
        raise ImportError(f"reading {url} needs fsspec: pip install fsspec") from None
    system, path = url_to_fs(url)
    if url.startswith(("file://", "local://")):  # So that it is known to be an input.
        yield from _local(path)
        return
    for top in system.glob(path) if "*" in path else [path]:
        folder = "**" not in path and not format_of(top).kind and system.isdir(top)
        for each in system.find(top) if folder else [top]:
            inner = each.removeprefix(top).split("/") if folder else [each.rpartition("/")[2]]
            if each == path or (all(map(_is_data, inner)) and system.isfile(each)):
                yield InputFile(system.unstrip_protocol(each), system)


def array_files(files: Sequence[InputFile]) -> Joined | None:
    """The files as one matrix that is read in place, if all are local .npy files of numbers."""
    if not all(file.stamp and format_of(file.path) == ("npy", False) for file in files):
        return None
    arrays = [ArrayFile(file.path) for file in files]
    if not all(array.is_matrix for array in arrays):
        return None
    for file, array in zip(files, arrays, strict=True):
        if array.columns != arrays[0].columns:
            raise ValueError(
                f"{file.name} has {array.columns} columns and {files[0].name} has "
                f"{arrays[0].columns}; files of one table need the same ones"
            )
    return Joined(arrays)

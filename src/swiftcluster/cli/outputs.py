"""The files that a command writes: all of them, whole, or none."""

import contextlib
import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO

from swiftcluster.atomic import replacing
from swiftcluster.tables.formats import STANDARD_STREAM


@contextlib.contextmanager
def drafts(outputs: Sequence[str | None], inputs: Sequence[str]) -> Iterator[dict[str, Path]]:
    """A draft for each output. They are made at once, so that a bad name stops no long work."""
    names = [name for name in outputs if name is not None and name != STANDARD_STREAM]
    for place, name in enumerate(names):
        if any(_same_file(name, source) for source in inputs):
            raise ValueError(f"{name} is an input, and is never overwritten; choose another name")
        if Path(name).exists() and not os.access(name, os.W_OK):
            raise PermissionError(f"cannot write {name}: it is read-only")
        if any(Path(name).resolve() == Path(other).resolve() for other in names[:place]):
            raise ValueError(f"{name} is named for two outputs; give each its own file")
    with contextlib.ExitStack() as stack:
        yield {name: stack.enter_context(replacing(name)) for name in names}


def _same_file(output: str, source: str) -> bool:
    try:
        read = os.fstat(sys.stdin.fileno()) if source == STANDARD_STREAM else Path(source).stat()
        return os.path.samestat(Path(output).stat(), read)
    except (OSError, ValueError):
        return False


@contextlib.contextmanager
def opened(name: str, drafted: dict[str, Path]) -> Iterator[IO[bytes]]:
    if name == STANDARD_STREAM:
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    try:
        with drafted[name].open("wb") as stream:
            yield stream
    except OSError as error:
        if error.errno is None:  # It already has a message, about an input that was being read.
            raise
        raise OSError(f"cannot write {name}: {error.strerror or error}") from None

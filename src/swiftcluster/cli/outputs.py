"""The files that a command writes: all of them, whole, or none."""

import contextlib
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO

from swiftcluster.atomic import check_outputs, replacing
from swiftcluster.tables.formats import STANDARD_STREAM

_STANDARD_INPUT = 0


@contextlib.contextmanager
def drafts(outputs: Sequence[str | None], inputs: Sequence[str]) -> Iterator[dict[str, Path]]:
    """A draft for each output. They are made at once, so that a bad name stops no long work."""
    names = [name for name in outputs if name is not None and name != STANDARD_STREAM]
    check_outputs(names, (_STANDARD_INPUT if name == STANDARD_STREAM else name for name in inputs))
    with contextlib.ExitStack() as stack:
        yield {name: stack.enter_context(replacing(name)) for name in names}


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

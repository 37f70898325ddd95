"""Writing a file so that it appears whole or not at all, and nothing is lost."""

import contextlib
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

_drafts: set[Path] = set()


def check_outputs(outputs: Iterable[str | Path], inputs: Iterable[str | Path | int]) -> None:
    """Refuses, before any work, a name that must not be written. An input may be a descriptor."""
    originals, taken = set(map(_identity, inputs)) - {None}, set()
    for output in outputs:
        if _identity(output) in originals:
            raise ValueError(f"{output} is an input, and is never overwritten; choose another name")
        if Path(output).exists() and not os.access(output, os.W_OK):
            raise PermissionError(f"cannot write {output}: it is read-only")
        if Path(output).is_file():
            try:
                Path(output).open("ab").close()
            except PermissionError:  # Windows locks what Excel has open.
                raise PermissionError(
                    f"cannot write {output}: it is open in another program; close it"
                ) from None
        if (final := os.path.realpath(output)) in taken:
            raise ValueError(f"two outputs would both be written to {output}; rename one")
        taken.add(final)


def _identity(file: str | Path | int) -> tuple[int, int] | None:
    try:
        status = os.stat(file)  # noqa: PTH116
    except (OSError, ValueError):
        return None
    return status.st_dev, status.st_ino


@contextlib.contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yields an empty draft beside `path`, which takes its place if the block ends without error.

    A link is followed, and a file that is replaced keeps its permissions.
    """
    final = Path(os.path.realpath(path))
    if final.is_dir():
        raise IsADirectoryError(f"cannot write {path}: it is a folder")
    if final.exists() and not final.is_file():
        raise OSError(f"cannot write {path}: it is not an ordinary file")
    draft = final.with_name(f".draft-{os.urandom(6).hex()}{final.suffix}")
    try:
        _drafts.add(draft)
        try:
            draft.touch(final.stat().st_mode & 0o777 | 0o600 if final.exists() else 0o666, False)
        except OSError as error:
            raise type(error)(f"cannot write {path}: {error.strerror}") from None
        yield draft
        draft.replace(final)
    finally:
        _remove(draft)


def remove_drafts() -> None:
    """Removes every unfinished draft, for a process that ends without leaving its blocks."""
    for draft in _drafts.copy():
        _remove(draft)


def _remove(draft: Path) -> None:
    with contextlib.suppress(OSError):
        draft.unlink()
    _drafts.discard(draft)


@contextlib.contextmanager
def writing(draft: Path, name: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    """Opens a draft. A failure to write it names the file that it is to become."""
    try:
        with draft.open("wb") as stream:
            yield stream
    except OSError as error:
        if error.errno is None:  # It already has a message, about an input that was being read.
            raise
        raise OSError(f"cannot write {name}: {error.strerror or error}") from None

"""Writing a file so that it appears whole or not at all."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path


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
        try:
            draft.touch(final.stat().st_mode & 0o777 | 0o600 if final.exists() else 0o666, False)
        except OSError as error:
            raise type(error)(f"cannot write {path}: {error.strerror}") from None
        yield draft
        draft.replace(final)
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()

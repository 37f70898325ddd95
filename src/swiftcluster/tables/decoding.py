"""From bytes in any encoding to UTF-8."""

import codecs
import contextlib
import math
from collections.abc import Iterator
from typing import Any

_SPREADSHEETS = ["utf_8", "utf_16", "utf_32", "cp1252"]


def _recognised(data: bytes) -> Any:
    """By which encodings can decode all of it, with next to no sample of its language.

    Numbers and a few names have no language: by that, "5 €" in UTF-8 looks like Windows-1252.
    """
    from charset_normalizer import from_bytes

    return from_bytes(
        data,
        steps=1,
        chunk_size=1,
        threshold=math.inf,
        cp_isolation=_SPREADSHEETS,
        preemptive_behaviour=False,
    ).best()


def as_utf8(data: bytes, encoding: str | None, source: str) -> tuple[bytes, str]:
    """The text without a byte-order mark, and the encoding that it had."""
    if encoding:
        with _named_errors(encoding, source):
            text = data.decode(encoding).removeprefix("\ufeff").encode()
    elif (match := _recognised(data)) is not None:
        encoding = match.encoding
        text = data if encoding == "utf_8" and not match.bom else str(match).encode()
    else:
        raise not_text(source)
    return text, codecs.lookup(encoding).name


def not_text(source: str) -> ValueError:
    return ValueError(
        f"{source} is not text in UTF-8, Windows-1252, or UTF-16 with a byte-order mark; "
        "if it is text, name its encoding with --encoding"
    )


@contextlib.contextmanager
def cuttable(stream: Any, encoding: str | None, source: str) -> Iterator[tuple[Any, str | None]]:
    """A stream in which a byte that looks like a line end is one.

    If an encoding is named or marked, that comes with it, and the stream is in UTF-8.
    """
    if not encoding and (match := _recognised(stream.peek(4)[:4])) is not None and match.bom:
        encoding = match.encoding
    if not encoding:
        yield stream, None
        return
    with _named_errors(encoding, source):
        yield codecs.EncodedFile(stream, "utf-8", encoding), codecs.lookup(encoding).name


@contextlib.contextmanager
def _named_errors(encoding: str, source: str) -> Iterator[None]:
    try:
        b" ".decode(encoding, "ignore")
    except LookupError:
        raise ValueError(f"there is no encoding called {encoding!r}") from None
    try:
        yield
    except UnicodeError as error:
        raise ValueError(f"cannot read {source} ({error}); use another --encoding") from None

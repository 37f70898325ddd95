"""A clock that stands still while its thread waits for a checkout to build a kernel."""

import contextlib
import threading
import time
from collections.abc import Iterator


class _Pauses(threading.local):
    seconds = 0.0


_pauses = _Pauses()


def now() -> float:
    return time.perf_counter() - _pauses.seconds


@contextlib.contextmanager
def paused() -> Iterator[None]:
    start = time.perf_counter()
    try:
        yield
    finally:
        _pauses.seconds += time.perf_counter() - start

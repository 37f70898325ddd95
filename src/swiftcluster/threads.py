"""Running jobs that spend their time outside Python, a job to a thread."""

import contextlib
import queue
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Job = TypeVar("Job")


def side_by_side(work: Callable[[Job], None], jobs: Sequence[Job], threads: int) -> None:
    """Does the jobs on several threads. The caller's is one of them, and so notices Ctrl-C."""
    waiting: queue.SimpleQueue[Job] = queue.SimpleQueue()
    for job in jobs:
        waiting.put(job)

    def drain(work: Callable[[Job], None]) -> None:
        with contextlib.suppress(queue.Empty):
            while True:
                work(waiting.get_nowait())

    pool, helpers = ThreadPoolExecutor(threads, "swiftcluster"), []
    try:
        # No thread starts at interpreter exit or past a quota; the caller then does the rest.
        with contextlib.suppress(RuntimeError):
            for _ in range(min(threads, len(jobs)) - 1):
                helpers.append(pool.submit(drain, work))
        drain(work)
        for helper in helpers:
            helper.result()
    finally:
        drain(lambda _: None)
        pool.shutdown(wait=False)

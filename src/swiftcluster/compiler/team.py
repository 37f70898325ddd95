"""Running the parts of a kernel on several threads.

Helpers come from one ordinary pool. Between calls they wait a moment inside a kernel, without the
GIL, so handing out work takes a microsecond, and even a short pass gains from them. The caller
works too and never waits for a helper to arrive.
"""

import contextlib
import functools
import os
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from swiftcluster.compiler.language import Call, Kernel, inline
from swiftcluster.compiler.simd import atomic_add, atomic_load, atomic_swap, pause, run_entry
from swiftcluster.numeric import Array, parts_of, rounded_up

if TYPE_CHECKING:
    from concurrent.futures import Future, ThreadPoolExecutor

MOST_THREADS = 1024
_CONTROL_GROUP = Path("/sys/fs/cgroup")
# Work is estimated in nanoseconds on one core.
_WORTH_SHARING = 8_000
_WORTH_WAKING = 150_000
_BRIEF = 500_000
_SIGNAL_SECONDS = 0.005
_PATIENCE = 50_000  # Idle turns, about a millisecond, after which a helper goes back to the pool.

# The board that threads share. Counters that they contend for lie in separate cache lines.
_ENTRY, _SLOTS, _BACK, _UNCLAIMED, _CLOSED, _FRONT, _UNFINISHED, _BOARD = 0, 1, 2, 3, 4, 16, 32, 48


@inline
def _claim(board: Array, worker: int) -> bool:
    """The counter's high half is the number of parts. Only that many workers take part in a job,
    so a kernel needs scratch room for no more, however many are still awake from the last."""
    while True:
        counter = atomic_load(board, _UNCLAIMED)
        wanted = counter & 0xFFFFFFFF != 0 and worker < counter >> 32
        if not wanted or atomic_swap(board, _UNCLAIMED, counter, counter - 1):
            return wanted


@Kernel
def _lead(board: Array, entry: int, slots: int, parts: int, quota: int) -> int:
    """Posts `parts` new parts, if any. Runs `quota` parts, or drops all if it is negative.

    Gives 0 once every part has finished.
    """
    if parts:
        board[_ENTRY], board[_SLOTS], board[_UNFINISHED] = entry, slots, parts
        # Working from opposite ends tends to keep the same rows in the same core's cache.
        board[_FRONT], board[_BACK] = 0, parts - 1
        atomic_swap(board, _UNCLAIMED, board[_UNCLAIMED], parts << 32 | parts)
    while _claim(board, 0):
        if quota > 0:
            run_entry(entry, slots, board[_FRONT], 0)
        board[_FRONT] += 1
        atomic_add(board, _UNFINISHED, -1)
        quota -= 1
        if quota == 0:
            return 1
    while atomic_load(board, _UNFINISHED):
        pause()
    return 0


@Kernel
def _help(board: Array, worker: int) -> None:
    idle = 0
    while idle < _PATIENCE and not atomic_load(board, _CLOSED):
        idle += 1
        if _claim(board, worker):
            run_entry(board[_ENTRY], board[_SLOTS], atomic_add(board, _BACK, -1), worker)
            atomic_add(board, _UNFINISHED, -1)
            idle = 0
        pause()


@Kernel
def _run_listed(table: Array, part: int) -> None:
    run_entry(table[2 * part], table[2 * part + 1], 0, 0)


@functools.cache
def _pool() -> "ThreadPoolExecutor":
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(MOST_THREADS, thread_name_prefix="swiftcluster")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


@functools.cache
def _quota() -> int:
    """The CPUs' worth of time that a Linux container is allowed."""
    for files in ["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]:
        with contextlib.suppress(OSError, ValueError):  # No such file, or "max".
            words = " ".join((_CONTROL_GROUP / name).read_text() for name in files).split()
            allowed, period = map(int, words)
            if allowed > 0:
                return parts_of(allowed, period)
    return MOST_THREADS


def available_cpus() -> int:
    """The CPUs that this process can keep busy."""
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cpus or 1, _quota())


def usable_cpus() -> int:
    """The default number of threads. joblib shares out CPUs through OMP_NUM_THREADS."""
    wanted = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return min(available_cpus(), (wanted.isdecimal() and int(wanted)) or MOST_THREADS)


def part_size(cost: float, step: int = 1) -> int:
    """How many items of this cost, in nanoseconds, make a part that is worth handing out."""
    return rounded_up(int(20_000 / cost) + 1, step)


class Team:
    """The threads of one run, for use by the thread that made it. Leaving `with` releases them.

    They wait by spinning, so there are never more than there are CPUs to run them.
    """

    def __init__(self, threads: int | None = None) -> None:
        self.threads = min(threads or usable_cpus(), available_cpus(), MOST_THREADS)
        self._board = np.zeros(_BOARD, np.int64)
        self._helpers: dict[int, Future[int]] = {}
        self._work_seen = 0.0
        self._lead: Call | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._board[_CLOSED] = 1

    def run(self, call: Call, parts: int, work: float) -> None:
        """Runs every part of a kernel. `work` is roughly what all take on one core, in ns."""
        if parts <= 1:
            if parts:
                call()
            return
        self._work_seen += work
        if work > _WORTH_SHARING and self._work_seen > _WORTH_WAKING:
            self._wake(min(parts, self.threads))
        # Ctrl-C is only noticed in Python, so come back to it often. Awkward data can take a
        # hundred times the estimate, so the clock decides how many parts to run in between.
        quota = 1 + int(parts * _BRIEF / (work + _BRIEF / 2))
        lead = self._lead = self._lead or _lead.bind(self._board, 0, 0, 0, 0)
        lead.update(entry=call.entry.address, slots=call.address, parts=parts, quota=quota)
        try:
            began = time.perf_counter()
            while lead():
                brief, began = time.perf_counter() - began < _SIGNAL_SECONDS, time.perf_counter()
                quota = 2 * quota if brief else (quota + 1) // 2
                lead.update(parts=0, quota=quota)
        except BaseException:
            lead.update(parts=0, quota=-1)
            lead()  # No helper may still be using the arrays when they are freed.
            raise

    def split(
        self, kernel: Kernel, *arguments: Any, count: int, cost: float, step: int = 1
    ) -> None:
        """Runs a kernel over `count` items that take `cost` ns each, in multiples of `step`.

        After `arguments` it takes the number of items in a part, and the part.
        """
        size = part_size(cost, step)
        self.run(kernel.bind(*arguments, size), parts_of(count, size), count * cost)

    def run_each(self, calls: list[Call], work: float) -> None:
        """Runs several whole kernels side by side."""
        table = np.array([(call.entry.address, call.address) for call in calls], np.int64)
        self.run(_run_listed.bind(table), len(calls), work)

    def _wake(self, threads: int) -> None:
        for worker in range(1, threads):
            helper = self._helpers.get(worker)
            if helper is None or helper.done():
                call = _help.bind(self._board, worker)
                # No thread starts at interpreter exit or past a quota; the caller then works alone.
                with contextlib.suppress(RuntimeError):
                    self._helpers[worker] = _pool().submit(call)

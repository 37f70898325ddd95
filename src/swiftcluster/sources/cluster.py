"""Chunks on the workers of a Dask cluster. A pass is one task on each worker.

Blocks correct their sums from pass to pass, so the last bits depend on the passes that they have
seen. A chunk that has lost its cache therefore repeats the jobs since all sums were last forgotten,
and neither a dead worker nor a moved chunk changes a bit.
"""

import contextlib
import pickle
import threading
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from typing import Any

import distributed
from dask.sizeof import sizeof

from swiftcluster.compiler.team import Team, usable_cpus
from swiftcluster.core.source import Result
from swiftcluster.sources.chunks import Chunk
from swiftcluster.sources.stream import Stream

_LONGEST_JOURNAL, _JOURNAL_BYTES = 64, 1 << 26
_MOST_SETBACKS = 4  # Workers that spill lose caches all the time, and had better count afresh.
_SAMPLE_BYTES = 1 << 29
_ATTEMPTS, _WORKER_SECONDS = 8, 60

Supply = Callable[[list[int]], list[Any]]  # Futures of the chunks with these numbers.


class ClusterStore:
    afresh = False

    def __init__(
        self, client: Any, supply: Supply, count: int, row_bytes: int, threads: int | None
    ) -> None:
        self.sample_rows = _SAMPLE_BYTES // (row_bytes + 32)
        self._client, self._supply, self._threads = client, supply, threads
        self._check_connection()
        self._chunks = supply(list(range(count)))
        self._homes: dict[str | None, list[int]] = {}
        self._setbacks = 0  # Passes in a row that found a cache lost.
        self.forget_sums()

    def forget_sums(self) -> None:
        self._era = uuid.uuid4().hex
        self._journal: list[bytes] = []

    def thinned(self, share: float) -> None:
        """The rows are in memory, where passing over one costs nothing."""

    def each(self, job: Callable[..., Result], *arguments: Any) -> Iterator[Result]:
        long = (
            len(self._journal) >= _LONGEST_JOURNAL or sum(map(len, self._journal)) > _JOURNAL_BYTES
        )
        if long or self._setbacks >= _MOST_SETBACKS:
            self.forget_sums()
        # As bytes, so that Dask does not search the arguments for tasks.
        self._journal.append(pickle.dumps((job, arguments)))
        answers: dict[int, bytes] = {}
        for attempt in range(_ATTEMPTS):
            if attempt or not self._homes:
                self._locate()
            self._ask(answers, self._journal if attempt else self._journal[-1:])
            if len(answers) == len(self._chunks):
                if self._setbacks < _MOST_SETBACKS:
                    self._setbacks = self._setbacks + 1 if attempt else 0
                return (pickle.loads(answers.pop(at)) for at in range(len(self._chunks)))
        raise OSError("the Dask cluster keeps losing its data; see the workers' logs")

    def _check_connection(self) -> None:
        if self._client.status != "running":
            raise OSError("the connection to the Dask scheduler is closed")

    def _locate(self) -> None:
        """Finds each chunk a worker that holds it, supplying again those that are gone for good."""
        self._check_connection()
        lost = [
            at for at, chunk in enumerate(self._chunks) if chunk.status in ("lost", "cancelled")
        ]
        for at, chunk in zip(lost, self._supply(lost), strict=True):
            self._chunks[at] = chunk
        # Tasks on a cancelled chunk fail, which brings another attempt.
        with contextlib.suppress(CancelledError), self._client.as_current():
            distributed.wait(self._chunks)
        holders, self._homes = self._client.who_has(self._chunks), {}
        for at, chunk in enumerate(self._chunks):
            workers = holders.get(chunk.key) or [None]
            home = min(workers, key=lambda worker: len(self._homes.get(worker, ())))
            self._homes.setdefault(home, []).append(at)

    def _ask(self, answers: dict[int, bytes], jobs: list[bytes]) -> None:
        tasks = []
        for worker, held in self._homes.items():
            if wanted := [at for at in held if at not in answers]:
                try:
                    task = self._client.submit(
                        run_jobs,
                        [self._chunks[at] for at in wanted],
                        jobs,
                        self._era,
                        len(self._journal),
                        self._threads,
                        key=f"swiftcluster-{uuid.uuid4().hex}",
                        workers=worker and [worker],
                        allow_other_workers=bool(worker),
                    )
                except CancelledError:
                    continue
                tasks.append((wanted, task))
        for wanted, task in tasks:
            try:
                answers.update(zip(wanted, task.result(), strict=False))
            except CancelledError:
                continue
            except distributed.KilledWorker:
                raise OSError(
                    "several Dask workers died on the same rows, most likely for lack of memory; "
                    "use smaller chunks or more workers"
                ) from None


def scattered(client: Any, stream: Stream, threads: int | None) -> ClusterStore:
    """Rows that only this process can read. It sends them a chunk at a time, and again if lost."""

    def supply(numbers: list[int]) -> list[Any]:
        if not numbers:
            return []
        client.wait_for_workers(1, timeout=_WORKER_SECONDS)
        # Each worker gets a share in step with its threads.
        seats = [worker for worker, count in client.nthreads().items() for _ in range(count)]
        chunks = [
            client.scatter(stream.chunk(stream.starts[at]), [seats[at % len(seats)]], hash=False)
            for at in numbers
        ]
        stream.values.check()
        return chunks

    store = ClusterStore(client, supply, len(stream.starts), stream.value_bytes, threads)
    store.sample_rows = min(store.sample_rows, stream.sample_rows)
    return store


def _chunk_bytes(chunk: Chunk) -> int:
    """With what its block will keep, so that a worker spills in time."""
    return chunk.values.nbytes + chunk.values.size * 2 + len(chunk.values) * 32


sizeof.register(Chunk, _chunk_bytes)
_crews: dict[tuple[str, int], Team] = {}
_turns: dict[str, threading.Lock] = {}


def run_jobs(
    chunks: list[Chunk], jobs: list[bytes], era: str, last: int, threads: int | None
) -> list[bytes]:
    """The answers to the last job, which is number `last`. Nothing, if earlier jobs are needed."""
    worker, first = distributed.get_worker(), last - len(jobs)
    threads = min(worker.state.nthreads, usable_cpus(), threads or worker.state.nthreads)
    calls = [pickle.loads(job) for job in jobs]
    # One task takes all of a worker's threads, so others of ours wait.
    with _turns.setdefault(worker.address, threading.Lock()):
        team = _crews.setdefault((worker.address, threads), Team(threads))
        if first and any(chunk.step != (era, first) for chunk in chunks):
            return []
        answers = []
        for chunk in chunks:
            done = last - 1 if chunk.step == (era, last - 1) else 0
            if not done:
                chunk.forget_sums()
            chunk.step = None
            for job, arguments in calls[done - first :]:
                answer = job(chunk, team, *arguments)
            chunk.step = era, last
            answers.append(pickle.dumps(answer))
        return answers

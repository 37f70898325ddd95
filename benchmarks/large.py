"""Data larger than memory, and on a Dask cluster. Its files go in the temporary folder."""

import contextlib
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.timing import duration, print_table, side_by_side, times
from swiftcluster import ClusterModel, StopRule

GROUPS = 32
_SLAB_CELLS = 1 << 24


def run(folder: Path | None, quick: bool) -> None:
    files(quick)
    with two_workers() as client:
        against_dask_ml(client, quick)
        against_memory(client, quick)
        scaling(client, quick)


def slabs(rows: int, columns: int, dtype: type = np.float32) -> Iterator[np.ndarray]:
    """Fifty overlapping groups of unequal size, so that no descent ends at once."""
    random = np.random.default_rng(0)
    centers = random.normal(0, 6 / columns**0.4, (50, columns)).astype(dtype)
    shares, step = random.dirichlet(np.full(50, 3.0)), _SLAB_CELLS // columns
    for start in range(0, rows, step):
        count = min(step, rows - start)
        noise = random.standard_normal((count, columns), dtype)
        yield centers[random.choice(50, count, p=shares)] + noise


def write(path: Path, rows: int, columns: int) -> None:
    with path.open("wb") as file:
        header = {"descr": "<f4", "fortran_order": False, "shape": (rows, columns)}
        np.lib.format.write_array_header_1_0(file, header)
        for slab in slabs(rows, columns):
            file.write(slab.data)


def batches(path: Path, rows: int) -> Iterator[np.ndarray]:
    """The file, read into one buffer."""
    mapped = np.load(path, "r")
    buffer = np.empty((rows, mapped.shape[1]), mapped.dtype)
    with path.open("rb", buffering=0) as file:
        file.seek(mapped.offset)
        while size := file.readinto(buffer.data):
            yield buffer[: size // buffer[0].nbytes]


def pass_seconds(data: Any, centers: np.ndarray, **options: Any) -> float:
    rule = StopRule.iterations(3)
    result = ClusterModel(
        data, len(centers), initialization_rule=centers, stopping_rules=rule, **options
    ).run()
    return float(np.diff([step.seconds for step in result.history]).min())


def inertia_of(data: Any, centers: Any, **options: Any) -> float:
    centers, rule = np.array(centers, np.float64), StopRule.iterations(1)
    model = ClusterModel(data, len(centers), fixed_centers=centers, stopping_rules=rule, **options)
    return model.run(0).inertia


_FIT = """
import json, re, sys, time
from swiftcluster import ClusterModel
def fit():
    began = time.perf_counter()
    result = ClusterModel(sys.argv[1], int(sys.argv[2]), memory_limit=int(sys.argv[3])).run(0)
    seconds = time.perf_counter() - began
    result.group_ids
    return [seconds, time.perf_counter() - began, result.inertia, result.iterations]
best = min(fit(), fit())
status = open("/proc/self/status").read() if sys.platform == "linux" else "VmHWM: nan"
peak = float(re.findall(r"VmHWM:\\s*(\\w+)", status)[0]) * 1024
print(json.dumps([*best, peak]))
"""


def fit_alone(path: Path, limit: int) -> list[float]:
    """The faster of two, in a process of its own, whose peak memory includes the interpreter."""
    command = [sys.executable, "-c", _FIT, str(path), str(GROUPS), str(limit)]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def mini_batches(path: Path, rows: int) -> tuple[float, np.ndarray]:
    from sklearn.cluster import MiniBatchKMeans

    model, began = (
        MiniBatchKMeans(GROUPS, random_state=0, compute_labels=False),
        time.perf_counter(),
    )
    for batch in batches(path, rows):
        model.partial_fit(batch)
    return time.perf_counter() - began, model.cluster_centers_


def measure_file(path: Path, limit: int) -> dict[str, str]:
    from swiftcluster.compiler.team import Team
    from swiftcluster.cpu.dense import DenseBlock

    rows, columns = np.load(path, "r").shape
    some = next(batches(path, min(rows, 4 * _SLAB_CELLS // columns))).copy()
    centers = some[:GROUPS].astype(np.float64)
    sum(map(len, batches(path, len(some))))  # Into the page cache, for all alike.
    with Team() as team:
        jobs = {
            "reading": lambda: sum(map(len, batches(path, (1 << 21) // columns))),
            "swiftcluster": lambda: DenseBlock(some, None, team, once=True).tally(centers),
        }
        reading, kernel = (timing.seconds for timing in side_by_side(jobs, rounds=2).values())
    kernel *= rows / len(some)
    streamed = pass_seconds(path, centers, memory_limit=limit)
    ClusterModel(some, GROUPS, memory_limit=some.nbytes).run(0)  # Compiles what a fit needs.
    seconds, with_ids, inertia, iterations, peak = fit_alone(path, limit)
    theirs, found = min(
        (mini_batches(path, size) for size in (1 << 14, 1 << 17)), key=lambda pair: pair[0]
    )
    return {
        "rows x columns": f"{rows:,} x {columns}",
        "reading": duration(reading),
        "kernel in memory": duration(kernel),
        "a pass": f"{duration(streamed)} ({streamed / max(reading, kernel):.2f}x)",
        "default fit": duration(seconds),
        "iterations": str(iterations),
        "with group_ids": duration(with_ids),
        "peak memory": f"{peak / 1e6:.0f} MB",
        "partial_fit": f"{duration(theirs)} ({times(theirs / with_ids)})",
        "its inertia": f"{inertia_of(path, found, memory_limit=limit) / inertia - 1:+.2%}",
    }


def files(quick: bool) -> None:
    size, limit = (8 * 10**8, 4 * 10**8) if quick else (8 * 10**9, 10**9)
    found = []
    for columns in (16,) if quick else (16, 128):
        with tempfile.TemporaryDirectory() as folder:
            write(path := Path(folder, "rows.npy"), size // 4 // columns, columns)
            found.append(measure_file(path, limit))
    title = f"A float32 file of {size / 1e9:g} GB, a limit of {limit / 1e9:g} GB, k={GROUPS}"
    print_table(title, found[0], (row.values() for row in found))


@contextlib.contextmanager
def two_workers() -> Iterator[Any]:
    from distributed import Client, LocalCluster

    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as client:
        yield client


def spread(client: Any, data: np.ndarray, blocks: int) -> Any:
    """A Dask array whose blocks are already on the workers."""
    import dask.array as da

    parts, workers = np.array_split(data, blocks), list(client.nthreads())
    dealt = [client.scatter(parts[at::2], [workers[at]], hash=False) for at in (0, 1)]
    sent = [dealt[at % 2][at // 2] for at in range(blocks)]
    graph = {(f"rows-{sent[0].key}", at, 0): future for at, future in enumerate(sent)}
    chunks = tuple(map(len, parts)), (data.shape[1],)
    return da.Array(graph, f"rows-{sent[0].key}", chunks, data.dtype)


def twenty(data: Any, start: np.ndarray) -> Any:
    rule = StopRule.iterations(20)
    return ClusterModel(data, len(start), initialization_rule=start, stopping_rules=rule).run()


def against_dask_ml(client: Any, quick: bool) -> None:
    from dask_ml.cluster import KMeans

    data = np.concatenate(list(slabs(200_000 if quick else 2_000_000, 16, np.float64)))
    lazy, start = spread(client, data, 4), data[:GROUPS]
    cases = {
        "20 iterations from the same centres": (
            lambda: twenty(lazy, start).means,
            lambda: KMeans(GROUPS, init=start, max_iter=20, tol=0).fit(lazy).cluster_centers_,
        ),
        "defaults": (
            lambda: ClusterModel(lazy, GROUPS).run(0).means,
            lambda: KMeans(GROUPS, random_state=0).fit(lazy).cluster_centers_,
        ),
    }

    def rows() -> Iterator[list[str]]:
        for name, (our_job, their_job) in cases.items():
            ours, theirs = side_by_side({"swiftcluster": our_job, "dask-ml": their_job}).values()
            excess = inertia_of(data, theirs.result) / inertia_of(data, ours.result) - 1
            ratio = times(theirs.seconds / ours.seconds)
            yield [name, duration(ours.seconds), duration(theirs.seconds), ratio, f"{excess:+.2%}"]

    header = "case", "swiftcluster", "dask-ml", "speed-up", "its inertia"
    print_table(f"Two Dask workers, {len(data):,} x 16, k={GROUPS}", header, rows())


def against_memory(client: Any, quick: bool) -> None:
    data = np.concatenate(list(slabs(2_000_000 if quick else 20_000_000, 16)))
    lazy, start = spread(client, data, 10), data[:GROUPS]
    cases = {
        "20 iterations": lambda rows: twenty(rows, start),
        "defaults": lambda rows: ClusterModel(rows, GROUPS).run(0),
    }

    def rows() -> Iterator[list[str]]:
        for name, job in cases.items():
            jobs = {
                "swiftcluster": lambda job=job: job(data),
                "swiftcluster on Dask": lambda job=job: job(lazy),
            }
            memory, cluster = (timing.seconds for timing in side_by_side(jobs, 1.5, 2).values())
            yield [name, duration(memory), duration(cluster), f"{cluster / memory:.2f}x"]

    title = f"Two Dask workers against two threads, {len(data):,} x 16, k={GROUPS}"
    print_table(title, ("case", "in memory", "on Dask", "ratio"), rows())


def scaling(client: Any, quick: bool) -> None:
    """What ten more iterations add to the workers' own counters."""
    data = np.concatenate(list(slabs(1_000_000, 16)))

    def counters(dask_worker: Any) -> tuple[int, int]:
        return dask_worker.state.executed_count, dask_worker.transfer_outgoing_bytes_total

    def cost(lazy: Any, iterations: int) -> np.ndarray:
        rule = StopRule.iterations(iterations)
        model = ClusterModel(lazy, GROUPS, initialization_rule=data[:GROUPS], stopping_rules=rule)
        before = np.sum(list(client.run(counters).values()), 0)
        seconds = np.median(np.diff([step.seconds for step in model.run().history]))
        return np.append(np.sum(list(client.run(counters).values()), 0) - before, seconds)

    def rows() -> Iterator[list[Any]]:
        for blocks in (10, 100) if quick else (10, 100, 1000):
            lazy = spread(client, data, blocks)
            short, long = cost(lazy, 2), cost(lazy, 12)
            (tasks, sent, _), seconds = (long - short) / 10, long[-1]
            yield [blocks, f"{tasks:.3g}", f"{sent / 1e3:,.0f} kB", duration(seconds)]

    title = f"One iteration on two Dask workers, 1,000,000 x 16, k={GROUPS}"
    print_table(title, ("blocks", "tasks", "sent by workers", "time"), rows())

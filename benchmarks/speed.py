"""The same work beside each peer: descents, seeding, predicting, small fits, threads."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import peers
from benchmarks.peers import US
from benchmarks.timing import duration, peak_megabytes, print_table, side_by_side, times
from benchmarks.workloads import Table, blobs, noise, tables
from swiftcluster import ClusterModel

Rows = Iterator[list[Any]]
DENSE = [name for name in ("scikit-learn", "intelex", "faiss") if peers.installed(name)]
PRUNING = ["SuperKMeans", "faiss SuperKmeans", "SuperKMeans 8-bit", "SuperKMeans hierarchical"]


def descents(folder: Path | None, quick: bool) -> None:
    def rows() -> Rows:
        for table in tables(folder, quick, others=True):
            data, start = table.data, peers.distinct_rows(table.data, table.groups)
            # intelex is by far the slowest where k is large and m small.
            names = [n for n in DENSE if n != "intelex" or len(data) * table.groups < 5e8]
            jobs = {name: peers.from_centers(name, data, start) for name in (US, *names)}
            found = side_by_side(jobs)
            rival = min(names, key=lambda name: found[name].seconds)
            ours, theirs = (peers.inertia(data, found[name].result) for name in (US, rival))
            yield [
                *table.label,
                *(duration(found[n].seconds) if n in found else "" for n in (US, *DENSE)),
                f"**{times(found[rival].seconds / found[US].seconds)}**",
                f"{ours:.6g} / {theirs:.6g}",
                " / ".join(f"{peak_megabytes(jobs[name]):.0f}" for name in (US, rival)),
            ]

    header = [*Table.HEADER, US, *DENSE, "ratio", "inertia: ours / fastest peer's", "peak MB"]
    print_table("Twenty iterations from the same centres", header, rows())


def embeddings(folder: Path | None, quick: bool) -> None:
    names = [name for name in PRUNING if peers.installed(name)]

    def rows() -> Rows:
        for table in tables(folder, quick, others=True):
            data = table.data
            if data.shape[1] >= 128:
                jobs = {US: peers.from_centers(US, data, peers.distinct_rows(data, table.groups))}
                found = side_by_side(
                    jobs | {n: peers.from_random_rows(n, data, table.groups) for n in names}
                )
                ours, inertia = found[US].seconds, peers.inertia(data, found[US].result)
                cells = (
                    f"{times(seconds / ours)}, {peers.inertia(data, centers) / inertia - 1:+.1%}"
                    for seconds, centers in map(found.get, names)
                )
                yield [*table.label, duration(ours), *cells]

    title = "From random rows, against pruning peers: their time and inertia over ours"
    print_table(title, [*Table.HEADER, US, *names], rows())


def seeding(folder: Path | None, quick: bool) -> None:
    from sklearn.cluster import kmeans_plusplus

    from swiftcluster.sklearn import kmeans_plusplus as ours

    def rows() -> Rows:
        for table in tables(folder, quick):
            data, groups = table.data, table.groups
            if groups < 64:
                continue
            ours(data, groups)
            seconds, inertias = np.zeros((2, 3)), np.zeros((2, 3))
            for seed, side in np.ndindex(3, 2):
                start = time.perf_counter()
                centers = (ours, kmeans_plusplus)[side](data, groups, random_state=seed)[0]
                seconds[side, seed] = time.perf_counter() - start
                inertias[side, seed] = peers.inertia(data, centers)
            mine, theirs = seconds.min(1)
            change = inertias[0].mean() / inertias[1].mean() - 1
            yield [
                *table.label,
                duration(mine),
                duration(theirs),
                times(theirs / mine),
                f"{change:+.1%}",
            ]

    header = [*Table.HEADER, US, "scikit-learn", "ratio", "our mean inertia"]
    print_table("k-means++ seeding, three seeds", header, rows())


def predicting(folder: Path | None, quick: bool) -> None:
    def rows() -> Rows:
        for table in tables(folder, quick):
            data, start = table.data, peers.distinct_rows(table.data, table.groups)
            centers = peers.from_centers(US, data, start)().astype(data.dtype)
            batch = side_by_side({n: peers.predictor(n, data, centers) for n in (US, *DENSE)})
            one = side_by_side({n: peers.predictor(n, data[:1], centers) for n in (US, DENSE[0])})
            fastest = min(batch[name].seconds for name in DENSE)
            yield [
                *table.label,
                duration(batch[US].seconds),
                times(fastest / batch[US].seconds),
                duration(one[US].seconds),
                times(one[DENSE[0]].seconds / one[US].seconds),
            ]

    header = [*Table.HEADER, "all rows", "against the fastest", "one row", "against scikit-learn"]
    print_table("Predicting", header, rows())


def small_fits(folder: Path | None, quick: bool) -> None:
    def rows() -> Rows:
        for table in tables(folder, quick, small=True):
            jobs = {
                US: peers.by_default(US, table.data, table.groups, refinement="off"),
                "peer": peers.by_default("scikit-learn", table.data, table.groups),
            }
            ours, theirs = (timing.seconds for timing in side_by_side(jobs).values())
            yield [*table.label, duration(ours), duration(theirs), times(theirs / ours)]

    header = [*Table.HEADER, US, "scikit-learn", "ratio"]
    print_table('Small fits with `refinement="off"`, against the default call', header, rows())


def _limits() -> tuple[float, float]:
    """What the machine does a second: float32 operations in a matrix product, and bytes read."""
    square, halves = noise(3072, 3072), np.ones((2, 1 << 26), np.int32)
    with ThreadPoolExecutor(2) as pool:
        jobs = {"product": lambda: square @ square, "read": lambda: list(pool.map(np.max, halves))}
        product, read = (timing.seconds for timing in side_by_side(jobs).values())
    return 2 * 3072**3 / product, halves.nbytes / read


def growth(folder: Path | None, quick: bool) -> None:
    def rows() -> Rows:
        for columns, groups, most in (3, 256, 10_000_000), (128, 16_384, 1_000_000):
            whole = blobs(most // (10 if quick else 1), columns, 2000, 1.0, "float32")
            start = peers.distinct_rows(whole, groups // (10 if quick else 1))
            for data in whole[: len(whole) // 10], whole:
                jobs = {
                    "fit": peers.from_centers(US, data, start),
                    "predict": peers.predictor(US, data, start),
                }
                peers.from_centers(US, data[: 2 * len(start) + 9000], start)()  # Compiles.
                found = side_by_side(jobs)
                yield [
                    Table("", data, len(start)).label[1],
                    *(duration(timing.seconds) for timing in found.values()),
                    f"{data.nbytes / 2**20:.0f}",
                    f"{peak_megabytes(jobs['fit']):.0f}",
                ]

    print_table(
        "Ten times the rows",
        ["n x m, k", "20 iterations", "predict", "data MB", "extra MB"],
        rows(),
    )


def scaling(folder: Path | None, quick: bool) -> None:
    from swiftcluster.compiler.team import Team

    def serial_share(job: peers.Job) -> float:
        """The share of a one-thread run that is outside kernels with several parts."""
        shared, run = [], Team.run

        def timed(team: Team, call: Any, parts: int, work: float) -> None:
            start = time.perf_counter()
            run(team, call, parts, work)
            shared.append((time.perf_counter() - start) * (parts > 1))

        Team.run = timed
        start = time.perf_counter()
        job()
        Team.run = run
        return 1 - sum(shared) / (time.perf_counter() - start)

    def rows() -> Rows:
        for table in tables(folder, quick):
            data, start = table.data, peers.distinct_rows(table.data, table.groups)
            jobs = {f"{US} {n}": peers.from_centers(US, data, start, threads=n) for n in (1, 2)}
            one, two = (timing.seconds for timing in side_by_side(jobs).values())
            passes = ClusterModel(data, table.groups, initialization_rule=start).run().history
            steps = np.diff([0, *(step.seconds for step in passes)])
            yield [
                *table.label,
                times(one / two),
                f"{min(serial_share(jobs[f'{US} 1']) for _ in range(3)):.1%}",
                f"{steps[-3:].min() / steps[0]:.1%}",
                f"{two / (data.size * table.groups * 2 * peers.ITERATIONS / flops):.2f}",
                f"{two / (data.nbytes * peers.ITERATIONS / bandwidth):.2f}",
            ]

    header = [
        "2 threads over 1",
        "serial share",
        "last pass over first",
        "over the arithmetic limit",
        "over 20 reads",
    ]
    flops, bandwidth = _limits()
    title = f"Threads, and time against {flops / 1e9:.0f} GFLOP/s and {bandwidth / 1e9:.0f} GB/s"
    print_table(title, [*Table.HEADER, *header], rows())

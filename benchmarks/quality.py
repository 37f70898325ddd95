"""How good the clusters are, and what that costs."""

import csv
import functools
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

import swiftcluster
from benchmarks import peers
from benchmarks.peers import US
from benchmarks.timing import duration, print_table, side_by_side, times
from benchmarks.workloads import Table, find, noise, tables
from swiftcluster import ClusterModel, StopRule

Rows = Iterator[list[Any]]
LABELLED = ["s1", "s2", "s3", "a1", "a2", "unbalance", "d31", "birch1"]


def published(folder: Path | None, quick: bool) -> None:
    from sklearn.cluster import KMeans

    listing = find(folder, "best_known.csv")
    if listing is None:
        print("\nThe published problems need a folder with best_known.csv.")
        return
    problems = list(csv.DictReader(listing.read_text().splitlines()))[:: 6 if quick else 1]
    load = functools.cache(lambda name: np.load(listing.with_name(f"{name}.npz"))["X"])
    solvers = {
        "defaults": lambda x, k: ClusterModel(x, k).run(0).inertia,
        '"thorough"': lambda x, k: ClusterModel(x, k, refinement="thorough").run(0).inertia,
        "scikit-learn": lambda x, k: KMeans(k, random_state=0).fit(x).inertia_,
        "scikit-learn, `n_init=10`": lambda x, k: (
            KMeans(k, n_init=10, random_state=0).fit(x).inertia_
        ),
    }
    gaps, seconds = np.zeros((2, len(solvers), len(problems)))
    for column, problem in enumerate(problems):
        data, groups = load(problem["dataset"]), int(problem["k"])
        solvers["defaults"](data, groups)  # Compiles, if need be.
        for row, solver in enumerate(solvers.values()):
            time.sleep(0.03)
            start = time.perf_counter()
            gaps[row, column] = max(0, solver(data, groups) / float(problem["inertia"]) - 1)
            seconds[row, column] = time.perf_counter() - start
    rows = (
        [
            name,
            f"{gap.mean():.3%}",
            f"{gap.max():.2%}",
            f"{np.mean(gap <= 1e-4):.0%}",
            duration(taken.sum()),
        ]
        for name, gap, taken in zip(solvers, gaps, seconds, strict=True)
    )
    header = ["", "mean gap", "worst gap", "within 0.01%", "total time"]
    print_table(f"{len(problems)} published problems", header, rows)


def _labelled(
    folder: Path | None, names: list[str]
) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """Each set that the folder has, with the means of its true groups."""
    for name in names:
        if path := find(folder, f"{name}.npz"):
            data, labels = np.load(path)["X"], np.load(path)["labels"]
            yield (
                name,
                data,
                np.array([data[labels == group].mean(0) for group in np.unique(labels)]),
            )


def _finds_every_group(centers: np.ndarray, truth: np.ndarray) -> bool:
    """Fränti's centroid index is 0: nearest neighbours pair the two sets off, both ways."""
    squares = np.square(centers[:, None] - truth).sum(2)
    return len(set(squares.argmin(0))) == len(set(squares.argmin(1))) == len(truth)


def true_groups(folder: Path | None, quick: bool) -> None:
    from sklearn.cluster import KMeans

    def rows() -> Rows:
        for name, data, truth in _labelled(folder, LABELLED):
            ours = (ClusterModel(data, len(truth)).run(seed).means for seed in seeds)
            theirs = (
                KMeans(len(truth), random_state=seed).fit(data).cluster_centers_ for seed in seeds
            )
            yield [
                name,
                *(sum(_finds_every_group(c, truth) for c in side) for side in (ours, theirs)),
            ]

    seeds = range(3 if quick else 20)
    print_table(
        f"Seeds, of {len(seeds)}, that find every true group", ["", US, "scikit-learn"], rows()
    )


def defaults(folder: Path | None, quick: bool) -> None:
    names = [name for name in ("scikit-learn", "intelex") if peers.installed(name)]

    def rows() -> Rows:
        for table in tables(folder, quick):
            data = table.data
            # intelex is by far the slowest where k is large and m small.
            rivals = [n for n in names if n != "intelex" or len(data) * table.groups < 5e8]
            found = side_by_side(
                {n: peers.by_default(n, data, table.groups) for n in (US, *rivals)}
            )
            ours, inertia = found[US].seconds, peers.inertia(data, found[US].result)
            yield [*table.label, duration(ours)] + [
                f"{duration(found[n].seconds)} ({times(found[n].seconds / ours)}), "
                f"{peers.inertia(data, found[n].result) / inertia - 1:+.2%}"
                for n in rivals
            ]

    title = "Default calls: the peers' time, and their inertia over ours"
    print_table(title, [*Table.HEADER, US, *names], rows())


def budgets(folder: Path | None, quick: bool) -> None:
    names = [name for name in ("faiss", "SuperKMeans") if peers.installed(name)]

    def cell(name: str, table: Table) -> str:
        data, groups = table.data, table.groups
        theirs = side_by_side({name: peers.by_default(name, data, groups)})[name]
        budget = theirs.seconds / 2
        job = peers.by_default(US, data, groups, stopping_rules=[StopRule.run_time(budget)])
        job()
        runs = [side_by_side({"once": job}, rounds=0)["once"] for _ in range(3)]
        ours = sorted(runs, key=lambda run: run.seconds)[1]
        excess = peers.inertia(data, theirs.result) / peers.inertia(data, ours.result) - 1
        return f"{ours.seconds / budget:.0%} of {duration(budget)}, {excess:+.2%}"

    rows = ([*t.label, *(cell(name, t) for name in names)] for t in tables(folder, quick))
    title = "`run_time` of half a peer's default call: the budget used, and their inertia over ours"
    print_table(title, [*Table.HEADER, *names], rows)


def one_variable(folder: Path | None, quick: bool) -> None:
    import ckmeans

    def rows() -> Rows:
        values = np.exp(noise(100_000 if quick else 1_000_000, 1).ravel().astype(np.float64))
        for groups in 3, 10, 50:
            jobs = {
                US: peers.by_default(US, values, groups),
                "peer": lambda k=groups: [[part.mean()] for part in ckmeans.ckmeans(values, k)],
            }
            ours, theirs = side_by_side(jobs).values()
            excess = peers.inertia(values, theirs.result) / peers.inertia(values, ours.result) - 1
            ratio = times(theirs.seconds / ours.seconds)
            yield [
                groups,
                duration(ours.seconds),
                duration(theirs.seconds),
                ratio,
                f"{excess:+.1e}",
            ]

    print_table("One variable", ["k", US, "ckmeans", "ratio", "their inertia over ours"], rows())


def choosing(folder: Path | None, quick: bool) -> None:
    from sklearn.cluster import KMeans
    from sklearn.metrics import silhouette_score

    def by_loop(data: np.ndarray) -> int:
        def score(groups: int) -> float:
            labels = KMeans(groups, random_state=0).fit_predict(data)
            return silhouette_score(data, labels, sample_size=2000, random_state=0)

        return max(range(2, 61), key=score)

    def rows() -> Rows:
        for name, data, truth in _labelled(folder, LABELLED[: 1 if quick else -1]):
            jobs = {
                US: lambda x=data: (
                    swiftcluster.choose_number_of_groups(x, range(2, 61), generator=0).best
                ),
                "peer": functools.partial(by_loop, data),
            }
            ours, theirs = side_by_side(jobs).values()
            ratio = times(theirs.seconds / ours.seconds)
            yield [name, len(truth), ours.result, theirs.result, duration(ours.seconds), ratio]

    header = ["", "true k", US, "scikit-learn loop", "our time", "ratio"]
    print_table("Choosing k from 2 to 60", header, rows())

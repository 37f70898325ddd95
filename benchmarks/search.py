"""The search for centres at a large k, beside the peers that are built for embeddings.

Each time is of a whole call that ends with every row's nearest centre.
"""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import peers, workloads
from benchmarks.peers import US
from benchmarks.timing import Timing, duration, peak_megabytes, print_table, side_by_side, times
from benchmarks.workloads import Table, available
from swiftcluster import ClusterModel, StopRule

Rows = Iterator[list[Any]]
_BRIEF_PEERS = "e-means 2 passes", "QGKMeans", "SuperKMeans flat", "SuperKMeans hierarchical"
_BUDGETS_IN_PASSES = 0.5, 2, 5
_HELD_OUT_ROWS, _QUERIES, _NEIGHBOURS = 10_000, 1000, 10
_SCANNED_SHARES = 0.01, 0.05


def _once(job: Callable[[], Any]) -> Timing:
    return side_by_side({"once": job}, rounds=0)["once"]


def _against(peer: Timing, ours: Timing, table: Table) -> list[str]:
    """Both times, our speed over the peer's, and our inertia over the peer's."""
    return [
        duration(ours.seconds),
        duration(peer.seconds),
        f"**{times(peer.seconds / ours.seconds)}**",
        _excess(table, ours.result, peer.result),
    ]


def _excess(table: Table, ours: np.ndarray, theirs: np.ndarray) -> str:
    return f"{peers.inertia(table.data, ours) / peers.inertia(table.data, theirs) - 1:+.2%}"


def _whole_calls(table: Table, names: Sequence[str], **options: Any) -> dict[str, Timing]:
    """Ours, with `options`, and those of the named peers that can take the table."""
    data, groups = table.data, table.groups
    jobs = {name: peers.by_default(name, data, groups) for name in peers.able(names, data, groups)}
    return side_by_side({US: peers.by_default(US, data, groups, **options)} | jobs, rounds=3)


def _pass_seconds(table: Table, centers: np.ndarray) -> float:
    """The time of one exact assignment of every row."""
    return side_by_side({US: peers.predictor(US, table.data, centers)}, rounds=2)[US].seconds


def _within(table: Table, budget: float) -> Timing:
    """A run with a time budget, after one that compiles its kernels."""
    job = peers.by_default(US, table.data, table.groups, stopping_rules=StopRule.run_time(budget))
    job()
    return _once(job)


def _share_of_allowed(seconds: float, budget: float, pass_seconds: float) -> str:
    return f"{seconds / max(1.1 * budget, 1.2 * pass_seconds):.0%}"


_COMPARED = [*Table.HEADER, "peer", "our time", "its time", "ratio", "our inertia"]
_ALLOWED = "time used, of 1.1 budgets or 1.2 passes"


def defaults(folder: Path | None, quick: bool) -> None:
    def rows() -> Rows:
        for table in available(workloads.CODEBOOKS, folder, quick):
            found = _whole_calls(table, ["e-means", "clostera"])
            ours = found.pop(US)
            for name, peer in found.items():
                yield [*table.label, name, *_against(peer, ours, table)]

    print_table("Default calls at a large k", _COMPARED, rows())


def thorough(folder: Path | None, quick: bool) -> None:
    def rows() -> Rows:
        for table in available(workloads.CODEBOOKS, folder, quick):
            found = _whole_calls(table, ["e-means 15 passes"], refinement="thorough")
            ours = found.pop(US)
            if peers.BASELINE:
                found["the baseline's default"] = Timing(*peers.baseline(table.data, table.groups))
            for name, peer in found.items():
                yield [*table.label, name, *_against(peer, ours, table)]

    print_table('`refinement="thorough"` at a large k', _COMPARED, rows())


def budgets(folder: Path | None, quick: bool) -> None:
    def rows() -> Rows:
        for table in available(workloads.CODEBOOKS, folder, quick):
            data, groups = table.data, table.groups
            one_pass = _pass_seconds(table, peers.distinct_rows(data, groups))
            for name in peers.able(_BRIEF_PEERS, data, groups):
                peer = side_by_side({name: peers.by_default(name, data, groups)}, rounds=3)[name]
                ours = _within(table, budget := peer.seconds / 2)
                allowed = _share_of_allowed(ours.seconds, budget, one_pass)
                yield [*table.label, name, *_against(peer, ours, table), allowed]

    print_table("`run_time` of half a peer's call", [*_COMPARED, _ALLOWED], rows())


def overrun(folder: Path | None, quick: bool) -> None:
    def rows() -> Rows:
        for table in available([*workloads.CODEBOOKS, workloads.LARGE_CODEBOOK], folder, quick):
            one_pass = _pass_seconds(table, peers.distinct_rows(table.data, table.groups))
            for passes in _BUDGETS_IN_PASSES:
                seconds = _within(table, budget := passes * one_pass).seconds
                allowed = _share_of_allowed(seconds, budget, one_pass)
                yield [*table.label, *map(duration, (one_pass, budget, seconds)), allowed]

    header = [*Table.HEADER, "an exact pass", "budget", "time", _ALLOWED]
    print_table("How closely `run_time` is kept", header, rows())


def huge(folder: Path | None, quick: bool) -> None:
    def measured(job: Callable[[], Any]) -> tuple[Timing, float]:
        """Time and memory from one call, since it is long."""
        timings: list[Timing] = []
        megabytes = peak_megabytes(lambda: timings.append(_once(job)))
        return timings[0], megabytes

    def row(table: Table) -> list[Any]:
        data, groups = table.data, table.groups
        ClusterModel(data[::16].copy(), groups // 16).run(0).summary()  # Compiles the kernels.
        fit, fit_megabytes = measured(lambda: ClusterModel(data, groups).run(0))
        summary, summary_megabytes = measured(fit.result.summary)
        fit.result.predict(data[::16].copy())
        one_pass = _once(lambda: fit.result.predict(data)).seconds
        return [
            *table.label,
            duration(fit.seconds),
            f"**{fit.seconds / one_pass:.1f}** of {duration(one_pass)}",
            f"{fit_megabytes:.0f} / {data.nbytes / 2**20:.0f}",
            f"{fit.result.inertia:.6g}",
            f"{duration(summary.seconds)}, {summary_megabytes:.0f} MB",
        ]

    header = [*Table.HEADER, "fit", "exact passes", "peak MB / the data's", "inertia", "summary"]
    tables = available([workloads.HUGE_CODEBOOK], folder, quick)
    print_table("A default call with very many groups", header, map(row, tables))


def same_centers(folder: Path | None, quick: bool) -> None:
    def rows() -> Rows:
        for table in available(workloads.SUBVECTORS, folder, quick):
            start = peers.distinct_rows(table.data, table.groups)
            jobs = {name: peers.from_centers(name, table.data, start) for name in (US, "faiss")}
            ours, peer = side_by_side(jobs).values()
            yield [*table.label, "faiss", *_against(peer, ours, table)]

    print_table("Twenty iterations from the same centres, on subvectors", _COMPARED, rows())


def imbalance(sizes: np.ndarray) -> float:
    """faiss's imbalance factor: the length of a row's list, on average, over that of even lists."""
    return float(len(sizes) * np.square(sizes / sizes.sum()).sum())


def recall(
    distances: np.ndarray, sizes: np.ndarray, true_lists: np.ndarray, shares: Sequence[float]
) -> np.ndarray:
    """The fraction of true neighbours that an inverted file finds by scanning each share of rows.

    `distances` is from each query to each centre, and `true_lists` has the list of each of its
    neighbours. Every query probes equally many lists, and recall is interpolated between counts.
    """
    order = distances.argsort(axis=1)
    probed_at = np.take_along_axis(order.argsort(axis=1), true_lists, axis=1)
    found = np.bincount(probed_at.ravel(), minlength=len(sizes)).cumsum() / probed_at.size
    scanned = sizes[order].mean(axis=0).cumsum() / sizes.sum()
    return np.interp(shares, [0, *scanned], [0, *found])


def index(folder: Path | None, quick: bool) -> None:
    import faiss

    def rows() -> Rows:
        for table in available(workloads.CODEBOOKS, folder, quick):
            shuffled = np.random.default_rng(0).permutation(table.data)
            held_out, data = np.split(shuffled, [min(len(shuffled) // 10, _HELD_OUT_ROWS)])
            queries, table = held_out[:_QUERIES], table._replace(data=data)
            neighbours = faiss.knn(queries, data, _NEIGHBOURS)[1]
            for name in US, *peers.able(["e-means", "faiss"], data, table.groups):
                fitted = peers.fitted_to(peers.by_default(name, data, table.groups)())
                lists, distances = fitted.own_distances(data)
                sizes = np.bincount(lists, minlength=len(fitted.centers))
                found = recall(fitted.distances(queries), sizes, lists[neighbours], _SCANNED_SHARES)
                yield [
                    *table.label,
                    name,
                    f"{np.square(distances).mean():.6g}",
                    f"{np.square(fitted.own_distances(held_out)[1]).mean():.6g}",
                    f"{imbalance(sizes):.2f}",
                    *(f"{each:.1%}" for each in found),
                ]

    header = [*Table.HEADER, "centres from", "mean squared error", "on held-out rows", "imbalance"]
    recalls = [f"recall@{_NEIGHBOURS}, {share:.0%} scanned" for share in _SCANNED_SHARES]
    print_table("Default centres as the lists of an index", header + recalls, rows())

"""Several nearest centres, balanced groups, and limits on weights."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse
from scipy.optimize import Bounds, LinearConstraint, milp
from scipy.spatial.distance import cdist

from benchmarks import workloads
from benchmarks.options import fit
from benchmarks.peers import US
from benchmarks.timing import duration, print_table, side_by_side, times
from swiftcluster import StopRule

Rows = Iterator[list[str]]
_ONCE = StopRule.iterations(1)


def _vectors(names: tuple[str, ...], folder: Path | None, quick: bool) -> Iterator[Any]:
    chosen = [each for each in (*workloads.WORKLOADS, *workloads.CODEBOOKS) if each.name in names]
    for table in workloads.available({each.name: each for each in chosen}.values(), folder, quick):
        yield table.title, np.random.default_rng(0).permutation(table.data).astype(np.float32)


def nearest(folder: Path | None, quick: bool) -> None:
    import faiss

    def rows() -> Rows:
        for name, data in _vectors(("clinc", "patches4", "held-out-bert"), folder, quick):
            for groups in (2000, 16_000)[: 2 - quick]:
                centers, queries = np.unique(data[:groups], axis=0), data[-7000:]
                result = fit(centers, len(centers), fixed_centers=centers, stopping_rules=_ONCE)
                jobs = {
                    US: partial(result.nearest, queries, 8),
                    "faiss": partial(faiss.knn, queries, centers, 8),
                }
                ours, theirs = (timing.seconds for timing in side_by_side(jobs, 0.5).values())
                title = f"{name}, {len(queries):,} x {data.shape[1]}, k={len(centers):,}"
                yield [title, duration(ours), duration(theirs), times(theirs / ours)]

    print_table("The 8 nearest centres", ["data", US, "faiss.knn", "speed-up"], rows())


def balanced(folder: Path | None, quick: bool) -> None:
    from faiss.contrib.e_means import NumpyEmeansBalanced

    def train(data: np.ndarray) -> np.ndarray:
        model = NumpyEmeansBalanced(data.shape[1], 256)
        return np.asarray(model.train(data)[1]).ravel()

    def rows() -> Rows:
        for name, data in _vectors(("tokens", "patches8", "held-out-gpt2"), folder, quick):
            data = np.ascontiguousarray(data[:50_000, :128])
            (theirs,) = side_by_side({"faiss": partial(train, data)}).values()
            sizes, sums = np.bincount(theirs.result, minlength=256), np.zeros((256, 128))
            np.add.at(sums, theirs.result, data)
            inertia = np.square(data - sums[theirs.result] / sizes[theirs.result, None]).sum()
            limits = int(sizes.min()), int(sizes.max())
            (ours,) = side_by_side({US: partial(fit, data, 256, group_size=limits)}).values()
            yield [
                f"{name}, {limits[0]} to {limits[1]} rows",
                *map(duration, (ours.seconds, theirs.seconds)),
                times(theirs.seconds / ours.seconds),
                f"{ours.result.inertia / inertia - 1:+.2%}",
            ]

    header = ["data", US, "balanced e-means", "speed-up", "inertia"]
    print_table("Balanced groups, 50,000 x 128, k=256", header, rows())


def _highs(costs: np.ndarray, weights: np.ndarray, limits: Any, whole: bool) -> float:
    """The least cost; for whole rows, the bound below it that HiGHS has proven."""
    count, groups = costs.shape
    totals = LinearConstraint(scipy.sparse.kron(weights[None], scipy.sparse.eye(groups)), *limits)
    once = LinearConstraint(scipy.sparse.kron(scipy.sparse.eye(count), np.ones((1, groups))), 1, 1)
    objective, options = (costs * weights[:, None]).ravel(), {"mip_rel_gap": 2e-4} if whole else {}
    found = milp(
        objective,
        constraints=[totals, once],
        integrality=whole,
        bounds=Bounds(0, 1),
        options=options,
    )
    return found.mip_dual_bound if whole else found.fun


def assignment(_: Path | None, quick: bool) -> None:
    def rows() -> Rows:
        for count, groups, whole in (
            (200, 4, True),
            (500, 6, True),
            (20_000 // 10**quick, 50, False),
        ):
            random = np.random.default_rng(count)
            data, weights = random.normal(size=(count, 2)), random.lognormal(0, 1, count)
            centers, limits = data[:groups], weights.sum() / groups * np.array([0.98, 1.02])
            options = {"weights": weights, "fixed_centers": centers, "stopping_rules": _ONCE}
            jobs = {
                US: partial(fit, data, groups, group_weight=limits, **options),
                "HiGHS": partial(
                    _highs, cdist(data, centers, "sqeuclidean"), weights, limits, whole
                ),
            }
            ours, theirs = side_by_side(jobs, 0.3).values()
            yield [
                f"{count:,} rows, k={groups}, {'whole rows' if whole else 'linear relaxation'}",
                *map(duration, (ours.seconds, theirs.seconds)),
                times(theirs.seconds / ours.seconds),
                f"{ours.result.inertia / theirs.result - 1:+.3%}",
            ]

    header = ["problem", US, "HiGHS", "speed-up", "cost over its bound"]
    print_table("Weights within 2%, for given centres", header, rows())


def territories(_: Path | None, quick: bool) -> None:
    def rows() -> Rows:
        count, random = 1_000_000 // 10**quick, np.random.default_rng(0)
        even = random.uniform((25, -124), (49, -67), (count, 2))
        for name, data in ("evenly spread", even), ("towns", workloads.towns(count)[:, ::-1]):
            job = partial(
                fit, data, 200, metric="geographic", weights=random.lognormal(0, 1, count)
            )
            jobs = {US: job, f"{US}, limits": partial(job, balance=0.01)}
            free, limited = (timing.seconds for timing in side_by_side(jobs).values())
            yield [name, duration(free), duration(limited), times(limited / free)]

    header = ["places", "no limits", "within 1%", "cost"]
    print_table("A million weighted places, k=200", header, rows())

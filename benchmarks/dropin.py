"""`swiftcluster.sklearn` beside scikit-learn's own classes, and beside the native call."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn import cluster
from sklearn.feature_extraction.text import TfidfVectorizer

from benchmarks.timing import duration, print_table, side_by_side, times
from benchmarks.workloads import OTHER_SHAPES, WORKLOADS, find
from swiftcluster import ClusterModel, StopRule
from swiftcluster import sklearn as dropin

Case = tuple[str, np.ndarray, int]
Rows = Iterator[list[str]]

_MODULES = {"swiftcluster": dropin, "scikit-learn": cluster}
_LARGE = ["pixels-16", "table", "patches-3x3", "clinc"]
_MIXED = ["iris", "peony", "pendigits", "letter", "mnist", "shuttle", "birch1", "skin"]
_MIXED += ["patches-5x5", "table"]
_METHODS = ["iris", "letter", "pixels-16", "clinc"]
_QUICK = ["iris", "letter", "birch1"]


def _cases(names: list[str], folder: Path | None) -> Iterator[Case]:
    workloads = {workload.name: workload for workload in WORKLOADS + OTHER_SHAPES}
    for workload in map(workloads.__getitem__, names):
        title, data = workload.load(folder)
        groups = workload.groups
        yield f"{title}, {len(data):,} x {data.shape[1]}, k={groups}", data, groups


def _text(folder: Path | None) -> Iterator[Case]:
    """TF-IDF rows, where the folder has the sentences."""
    if path := find(folder, "clinc150.csv"):
        data = TfidfVectorizer().fit_transform(pd.read_csv(path)["text"])
        for groups in 20, 150:
            yield f"sparse text, {data.shape[0]:,} x {data.shape[1]:,}, k={groups}", data, groups


def against_native(cases: Iterator[Case]) -> Rows:
    for title, data, groups in cases:
        start = dropin.kmeans_plusplus(data, groups, random_state=0)[0]
        spelled_out = {"initialization_rule": start, "stopping_rules": StopRule.iterations(20)}
        for setting, options, native in [
            ("defaults", {}, {}),
            ("same start, 20 iterations", {"init": start, "max_iter": 20, "tol": 0}, spelled_out),
        ]:
            jobs = {
                "swiftcluster.sklearn": partial(
                    dropin.KMeans(groups, random_state=0, **options).fit, data
                ),
                "swiftcluster": partial(_native, data, groups, native),
            }
            ours, base = side_by_side(jobs, 0.6, 8).values()
            yield [
                title,
                setting,
                duration(ours.seconds),
                duration(base.seconds),
                f"{ours.seconds / base.seconds:.2f}",
                f"{ours.result.inertia_ / base.result.inertia - 1:+.2%}",
            ]


def _native(data: np.ndarray, groups: int, options: dict[str, Any]) -> Any:
    return ClusterModel(data, groups, **options).run(0)


def fits(name: str, cases: Iterator[Case], seconds: float) -> Rows:
    """Means over seeds, since the number of steps depends on the seed."""
    for title, data, groups in cases:
        getattr(dropin, name)(groups, random_state=0).fit(data)
        taken, inertia, seeds = np.zeros(2), np.zeros(2), 0
        while taken.sum() < (seconds if seeds > 1 else 3 * seconds) and seeds < 200:
            batch = range(seeds, seeds + 1 + seeds // 2)
            for side, module in enumerate(_MODULES.values()):
                time.sleep(0.03)  # Lets the other side's threads stop spinning.
                start = time.perf_counter()
                for seed in batch:
                    model = getattr(module, name)(groups, random_state=seed)
                    inertia[side] += model.fit(data).inertia_
                taken[side] += time.perf_counter() - start
            seeds = batch.stop
        change = f"{inertia[0] / inertia[1] - 1:+.2%}"
        yield [title, str(seeds), *_compared(*taken / seeds), change]


def _compared(ours: float, theirs: float) -> list[str]:
    return [duration(ours), duration(theirs), times(theirs / ours)]


def _calls(module: Any, data: np.ndarray, groups: int) -> dict[str, Callable[[], Any]]:
    start = data[np.random.default_rng(0).choice(len(data), groups, replace=False)]
    model = module.KMeans(groups, init=start, max_iter=3).fit(data)
    tree = module.BisectingKMeans(groups, random_state=0).fit(data[:: 1 + len(data) // 20_000])
    stream = module.MiniBatchKMeans(groups, init=start)
    return {
        "predict, one row": partial(model.predict, data[:1]),
        "predict": partial(model.predict, data),
        "transform": partial(model.transform, data),
        "score": partial(model.score, data),
        "bisecting predict, one row": partial(tree.predict, data[:1]),
        "bisecting predict": partial(tree.predict, data),
        "partial_fit, up to 1,024 rows": partial(stream.partial_fit, data[:1024]),
        "kmeans_plusplus": partial(module.kmeans_plusplus, data, groups, random_state=0),
    }


def _dropping(call: Callable[[], Any]) -> None:
    """A result that is kept sends the next to memory that a virtual machine has yet to back.

    That can take ten times as long as the call, for either side, and would be timed by chance.
    """
    call()


def methods(cases: Iterator[Case]) -> Rows:
    for title, data, groups in cases:
        calls = {side: _calls(module, data, groups) for side, module in _MODULES.items()}
        for name in calls["swiftcluster"]:
            jobs = {side: partial(_dropping, calls[side][name]) for side in calls}
            ours, theirs = side_by_side(jobs, 0.3, 3).values()
            yield [title, name, *_compared(ours.seconds, theirs.seconds)]


def run(folder: Path | None, quick: bool) -> None:
    def cases(names: list[str]) -> Iterator[Case]:
        return _cases(_QUICK if quick else names, folder)

    print_table(
        "`KMeans` through the drop-in, against the native call",
        ["data", "setting", "drop-in", "native", "time ratio", "inertia"],
        against_native(cases(_LARGE)),
    )
    for name in "KMeans", "MiniBatchKMeans", "BisectingKMeans":
        print_table(
            f"`{name}.fit` with defaults, means over seeds",
            ["data", "seeds", *_MODULES, "speed-up", "inertia"],
            fits(name, chain(cases(_MIXED), _text(None if quick else folder)), 0.3 if quick else 1),
        )
    print_table(
        "The drop-in's other methods",
        ["data", "call", *_MODULES, "speed-up"],
        methods(cases(_METHODS)),
    )

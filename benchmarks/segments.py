"""Stability against a loop over scikit-learn, rules against its tree, and false alarms of drift."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import workloads
from benchmarks.timing import duration, print_table, side_by_side, times
from swiftcluster import ClusterModel
from swiftcluster.compiler.team import usable_cpus

Rows = Iterator[list[str]]
REPEATS = 100
_TABLES = "retail_rfm_october", "Wholesale customers data", "acs2015_county_data", "penguins", "bfi"
_NOT_MEASURES = ["CustomerID", "CensusId", "Unnamed: 0", "X", "year"]


def scikit_learn_loop(
    data: np.ndarray, labels: np.ndarray, repeats: int, rows: int | None = None, threads: int = 1
) -> np.ndarray:
    """The same figure from `KMeans` with one start, on resamples of so many rows."""
    from sklearn.cluster import KMeans
    from threadpoolctl import threadpool_limits

    random, groups, scores = np.random.default_rng(0), labels.max() + 1, []
    with threadpool_limits({"blas": 1, "openmp": threads}):  # The two pools would contend.
        for seed in range(repeats):
            drawn = random.integers(len(data), size=rows or len(data))
            found = KMeans(groups, random_state=seed, copy_x=False).fit(data.take(drawn, 0)).labels_
            both = np.bincount(labels[drawn] * groups + found, minlength=groups**2).reshape(
                groups, -1
            )
            scores.append((both / (both.sum(0) + both.sum(1)[:, None] - both)).max(1))
    return np.mean(scores, 0)


def _shapes(rows: int) -> Iterator[tuple[str, np.ndarray, int]]:
    random = np.random.default_rng(0)
    for name, columns, groups, apart in [
        ("overlapping", 3, 4, 1.5),
        ("separated", 10, 6, 4),
        ("one cloud", 8, 5, 0),
    ]:
        centers = apart * random.normal(size=(groups, columns))
        data = centers[random.integers(groups, size=rows)] + random.normal(size=(rows, columns))
        yield f"{name}, {rows:,} x {columns}, k={groups}", data, groups


def stability(sizes: list[int]) -> Rows:
    for name, data, groups in (shape for rows in sizes for shape in _shapes(rows)):
        model = ClusterModel(data, groups)
        result = model.run(0)
        ours = partial(model.stability, result, REPEATS, generator=0)
        sizes_drawn = list(dict.fromkeys([len(data), ours().rows]))
        # On many rows the loop is timed on a twentieth of the refits, and multiplied.
        part = 20 if len(data) > 100_000 else 1
        loop = partial(scikit_learn_loop, data, result.group_ids, REPEATS // part)
        scikit_learn_loop(data, result.group_ids, 1, 1000)  # So that no import is timed.
        jobs = {
            f"{rows} {threads}": partial(loop, rows, threads)
            for rows in sizes_drawn
            for threads in (1, usable_cpus())
        }
        timings = side_by_side({"swiftcluster": ours} | jobs)
        seconds, found = timings["swiftcluster"]
        loops = [
            part * min(timings[f"{rows} {threads}"].seconds for threads in (1, usable_cpus()))
            for rows in sizes_drawn
        ] + [0] * (2 - len(sizes_drawn))
        yield [
            name,
            duration(seconds),
            *(f"{duration(each)} ({times(each / seconds)})" if each else "" for each in loops),
            f"{found.jaccard.mean():.2f}",
            f"{timings[f'{len(data)} 1'].result.mean():.2f}",
        ]


def tables(folder: Path | None) -> Iterator[tuple[str, Any]]:
    import pandas as pd

    for name in _TABLES:
        if path := workloads.find(folder, f"{name}.csv"):
            table = pd.read_csv(path).select_dtypes("number")
            yield name, table.drop(columns=_NOT_MEASURES, errors="ignore").dropna(how="all")
    values = np.random.default_rng(0).lognormal(size=(5000, 5))
    yield "lognormal (generated)", pd.DataFrame(values, columns=list("abcde"))


def rules_and_drift(folder: Path | None) -> Rows:
    from sklearn.tree import DecisionTreeClassifier

    for name, table in tables(folder):
        result = ClusterModel(table, 4, scale="auto", missing="ignore").run(0)
        rules, labels = result.rules(table), result.group_ids
        tree = DecisionTreeClassifier(max_leaf_nodes=len(rules), random_state=0).fit(table, labels)
        halves = (table.sample(frac=0.5, random_state=seed) for seed in range(100))
        shares = result.summary().shares
        yield [
            name,
            f"{shares.min():.0%} to {shares.max():.0%}",
            str(len(rules)),
            f"{rules.agreement:.1%}",
            f"{tree.score(table, labels):.1%}",
            str(sum(not result.drift(half).drifted for half in halves)),
        ]


def run(folder: Path | None, quick: bool) -> None:
    print_table(
        f"Stability: {REPEATS} refits",
        [
            *("data", "swiftcluster", "scikit-learn loop", "the loop on as few rows"),
            *("mean Jaccard", "the loop's"),
        ],
        stability([5000] if quick else [5000, 500_000]),
    )
    print_table(
        "Four groups with scale=auto",
        ["table", "shares", "rules", "agreement", "scikit-learn's tree", "quiet halves of 100"],
        rules_and_drift(folder),
    )

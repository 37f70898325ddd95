"""Frames, sparse text, cosine, size limits and missing values."""

import csv
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import workloads
from benchmarks.timing import duration, print_table, side_by_side, times
from swiftcluster import Clustering, ClusterModel, StopRule

Rows = Iterator[list[str]]
ITERATIONS = 20
_TABLES = [
    (1_000_000, 3, 16, "float32"),
    (500_000, 16, 10, "float64"),
    (100_000, 100, 50, "float32"),
]


def fit(data: Any, groups: int, seed: int = 0, **options: Any) -> Clustering:
    return ClusterModel(data, groups, **options).run(seed)


def tables(quick: bool) -> Iterator[tuple[str, np.ndarray, int]]:
    for rows, columns, groups, dtype in _TABLES:
        rows //= 10 if quick else 1
        data = workloads.blobs(rows, columns, 30, 1.0, dtype)
        yield f"{rows:,} x {columns}, k={groups}", data, groups


def frames(quick: bool) -> Rows:
    import pandas as pd
    import polars as pl
    import pyarrow as pa

    for name, data, groups in tables(quick):
        columns = {f"c{place}": column.copy() for place, column in enumerate(data.T)}
        kinds = [data, pd.DataFrame(columns), pl.DataFrame(columns), pa.table(columns)]
        jobs = {f"swiftcluster {n}": partial(fit, kind, groups) for n, kind in enumerate(kinds)}
        array, *others = (timing.seconds for timing in side_by_side(jobs).values())
        yield [name, duration(array), *(f"{seconds / array - 1:+.0%}" for seconds in others)]


def sentences(folder: Path | None) -> tuple[str, list[str]]:
    """Short requests; or else sentences that mix a topic's words with common ones."""
    if path := workloads.find(folder, "clinc150.csv"):
        with path.open(encoding="utf-8", newline="") as file:
            return "clinc150", [row["text"] for row in csv.DictReader(file)]
    random, shape = np.random.default_rng(0), (23_700, 8)
    topical = 37 * random.integers(150, size=(shape[0], 1)) + random.zipf(1.6, shape)
    words = np.where(random.random(shape) < 0.5, topical, random.zipf(1.3, shape)) % 7000
    return "sentences (generated)", [" ".join(f"w{word}" for word in row) for row in words]


def text(folder: Path | None, quick: bool) -> Rows:
    from sklearn.cluster import KMeans
    from sklearn.feature_extraction.text import TfidfVectorizer

    name, lines = sentences(folder)
    for words, terms in ((1, "words"), (2, "words and pairs")):
        data = TfidfVectorizer(ngram_range=(1, words)).fit_transform(lines[:: 10 if quick else 1])
        ours, theirs = side_by_side(
            {
                "swiftcluster": partial(fit, data, 150),
                "scikit-learn": partial(KMeans(150, random_state=0).fit, data),
            }
        ).values()
        yield [
            f"{name}, {terms}: {data.shape[0]:,} x {data.shape[1]:,}",
            *_race(ours, theirs, ours.result.inertia / theirs.result.inertia_),
        ]


def _race(ours: Any, theirs: Any, inertia_ratio: float) -> list[str]:
    speed = times(theirs.seconds / ours.seconds)
    return [duration(ours.seconds), duration(theirs.seconds), speed, f"{inertia_ratio - 1:+.2%}"]


def _faiss(data: np.ndarray, start: np.ndarray, iterations: int) -> np.ndarray:
    """Its centres. It is spared the closing pass that would label the rows."""
    import faiss

    limits = {"min_points_per_centroid": 1, "max_points_per_centroid": len(data)}
    model = faiss.Kmeans(data.shape[1], len(start), niter=iterations, spherical=True, **limits)
    model.train(data, init_centroids=start)
    return model.centroids


def cosine(folder: Path | None, quick: bool) -> Rows:
    name, data = next(w for w in workloads.WORKLOADS if w.name == "clinc").load(folder)
    data = data[:: 5 if quick else 1]
    data = data / np.linalg.norm(data, axis=1, keepdims=True)  # faiss leaves this to its caller.
    for groups in (150, 600):
        start = data[np.random.default_rng(0).choice(len(data), groups, replace=False)]
        rule = StopRule.iterations(ITERATIONS)
        job = partial(
            fit, data, groups, metric="cosine", initialization_rule=start, stopping_rules=rule
        )
        jobs = {"swiftcluster": job, "faiss": partial(_faiss, data, start, job().iterations)}
        ours, theirs = side_by_side(jobs).values()
        means = ours.result.means / np.linalg.norm(ours.result.means, axis=1, keepdims=True)
        losses = [
            (1 - (data @ centers.T).max(1)).sum(dtype=float) for centers in (means, theirs.result)
        ]
        yield [f"{name}, k={groups}", *_race(ours, theirs, losses[0] / losses[1])]


_LIMITED = [
    (10_000, 2, 20, 0.0),
    (10_000, 16, 50, 0.2),
    (30_000, 8, 10, 0.0),
    (100_000, 16, 10, 0.2),
]


def size_limits(quick: bool, cases: Any = _LIMITED) -> Rows:
    from k_means_constrained import KMeansConstrained

    for rows, columns, groups, slack in cases:
        rows //= 10 if quick else 1
        data = workloads.blobs(rows, columns, 30, 0.7, "float64")
        limits = round(rows / groups * (1 - slack)), round(rows / groups * (1 + slack))
        peer = KMeansConstrained(groups, *limits, n_init=1, random_state=0)
        ours, theirs = side_by_side(
            {
                "swiftcluster": partial(fit, data, groups, group_size=limits),
                "k-means-constrained": partial(peer.fit, data),
            }
        ).values()
        assert limits[0] <= ours.result.sizes.min() <= ours.result.sizes.max() <= limits[1]
        inertia = np.square(data - peer.cluster_centers_[peer.labels_]).sum()
        yield [
            f"{rows:,} x {columns}, k={groups}, {limits[0]:,} to {limits[1]:,} rows",
            *_race(ours, theirs, ours.result.inertia / inertia),
        ]


def missing_values(quick: bool) -> Rows:
    for name, data, groups in tables(quick):
        holed = np.where(np.random.default_rng(0).random(data.shape) < 0.05, np.nan, data)
        same_work = {
            "initialization_rule": data[:groups],
            "stopping_rules": StopRule.iterations(ITERATIONS),
        }
        for title, options in (("defaults", {}), (f"{ITERATIONS} iterations", same_work)):
            complete, gappy = side_by_side(
                {
                    "swiftcluster": partial(fit, data, groups, **options),
                    "swiftcluster, gaps": partial(fit, holed, groups, missing="ignore", **options),
                }
            ).values()
            seconds = complete.seconds, gappy.seconds
            yield [f"{name}, {title}", *map(duration, seconds), times(seconds[1] / seconds[0])]


def run(folder: Path | None, quick: bool) -> None:
    def race(peer: str) -> list[str]:
        return ["data", "swiftcluster", peer, "speed-up", "inertia"]

    print_table(
        "A frame against an array, defaults",
        ["data", "array", "pandas", "Polars", "Arrow"],
        frames(quick),
    )
    print_table("Sparse TF-IDF, k=150, defaults", race("scikit-learn"), text(folder, quick))
    print_table(
        f"Cosine, same start, up to {ITERATIONS} iterations", race("faiss"), cosine(folder, quick)
    )
    print_table("Size limits, defaults", race("k-means-constrained"), size_limits(quick))
    print_table(
        "5% of values missing", ["data", "complete", "with gaps", "cost"], missing_values(quick)
    )

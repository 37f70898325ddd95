"""Every feature and some awkward shapes, small and large, each beside its nearest peer."""

import pickle
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import scipy.sparse
from sklearn import cluster
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.metrics import silhouette_score
from sklearn.preprocessing import Normalizer, OneHotEncoder, StandardScaler

import swiftcluster
from benchmarks import peers
from benchmarks.peers import US
from benchmarks.timing import duration, print_table, side_by_side, times
from benchmarks.workloads import blobs, embeddings, noise
from swiftcluster import ClusterModel, StopRule
from swiftcluster import sklearn as dropin

Job = Callable[[], Any]


def _shapes(scale: int) -> Iterator[tuple[str, np.ndarray, int]]:
    random, rows = np.random.default_rng(7), 20_000 * scale
    table = blobs(rows + 1, 23, 40, 1.2, "float64")
    yield "one column", random.gamma(2, size=(rows, 1)), 9
    yield "5,000 columns", embeddings(400 * scale, 5000, 12), 12
    yield "two groups", table, 2
    yield "k near n", noise(300 * scale, 7), 290 * scale
    yield "Fortran order", np.asfortranarray(table), 30
    yield "Fortran order, wide", np.asfortranarray(blobs(rows // 4, 200, 30, 2, "float32")), 30
    yield "sorted rows", table[table[:, 0].argsort()], 30
    yield "mostly duplicates", table[random.zipf(1.6, rows) % len(table)], 30
    yield "heavy tails", random.standard_cauchy((rows, 11)), 30
    yield "large offsets", table + 1e9 * random.integers(2, size=(len(table), 1)), 30
    sites = 1e4 * random.integers(2, size=(rows, 1))
    yield "far sites on a map", blobs(rows, 2, 40, 1.2, "float64") + sites, 200
    yield "one-hot, full of ties", np.eye(40)[random.integers(40, size=(3, rows))].sum(0), 50
    yield "mixed scales", table * 10.0 ** random.integers(-4, 5, 23), 30
    yield "uint8", (blobs(rows, 48, 60, 1, "float32") * 20 + 128).clip(0, 255).astype(np.uint8), 60
    yield "float16", embeddings(rows // 2, 96, 100).astype(np.float16), 100


def _kinds(data: np.ndarray, folder: Path) -> Iterator[tuple[str, Any, Job]]:
    """Each kind of input, and how a user of scikit-learn would get at it."""
    frame, file = pd.DataFrame(data).rename(columns=str), folder / f"{len(data)}.parquet"
    frame.to_parquet(file)
    np.save(file.with_suffix(".npy"), data)
    in_memory = {
        "lists": data.tolist(),
        "object array": data.astype(object),
        "every other column": np.repeat(data, 2, 1)[:, ::2],
        "pandas": frame,
        "Polars": pl.from_pandas(frame),
        "Arrow": pa.table(frame),
        "sparse": scipy.sparse.csr_array(data * (np.abs(data) > 1.5)),
        "memory map": np.load(file.with_suffix(".npy"), "r"),
    }
    for name, held in in_memory.items():
        yield name, held, lambda held=held: held
    yield ".npy file", file.with_suffix(".npy"), lambda: np.load(file.with_suffix(".npy"))
    yield "Parquet file", file, lambda: pl.read_parquet(file)


def _inputs(data: np.ndarray, groups: int, folder: Path) -> Iterator[tuple[str, Job, Job]]:
    for name, given, read in _kinds(data, folder):
        yield (
            name,
            lambda given=given: ClusterModel(given, groups, refinement="off").run(0),
            lambda read=read: cluster.KMeans(groups, random_state=0).fit(read()),
        )


def _features(data: np.ndarray, groups: int, folder: Path) -> Iterator[tuple[str, Job, Job]]:
    def ours(rows: Any = data, **options: Any) -> Job:
        return lambda: ClusterModel(rows, groups, **options).run(0)

    def theirs(weights: Any = None, **options: Any) -> Job:
        return lambda: cluster.KMeans(groups, random_state=0, **options).fit(
            data, sample_weight=weights
        )

    def after(step: Any, rows: Any = data) -> Job:
        return lambda: cluster.KMeans(groups, random_state=0).fit(step.fit_transform(rows))

    def once(rows: Any = data, **options: Any) -> Job:
        return ours(rows, refinement="off", **options)

    def profile() -> Any:
        members = (data[model.labels_ == group] for group in range(groups))
        return [(rows.mean(0), rows.std(0)) for rows in members]

    def by_loop() -> list[float]:
        fits = (cluster.KMeans(k, random_state=0).fit_predict(data) for k in range(2, 21))
        return [silhouette_score(data, fit, sample_size=2000, random_state=0) for fit in fits]

    random, file, pickled = np.random.default_rng(0), folder / "model", folder / "pickle"
    weights, result, model = random.random(len(data)), ours()(), theirs()()
    gappy = np.where(random.random(data.shape) < 0.05, np.nan, data)
    mixed = pd.DataFrame(data).rename(columns=str).assign(kind=random.choice([*"abcde"], len(data)))
    one_hot = make_column_transformer((OneHotEncoder(), ["kind"]), remainder="passthrough")
    at_random = theirs(init="random", n_init=1)
    yield "defaults", ours(), theirs()
    yield "defaults, drop-in", lambda: dropin.KMeans(groups, random_state=0).fit(data), theirs()
    yield "defaults, against ten starts", ours(), theirs(n_init=10)
    yield "thorough, against ten starts", ours(refinement="thorough"), theirs(n_init=10)
    yield "av", once(), theirs()
    yield "forgy", once(initialization_rule="forgy"), at_random
    yield "random partitions", once(initialization_rule="random_partitions"), at_random
    yield "iterations", once(stopping_rules=[StopRule.iterations(5)]), theirs(max_iter=5)
    yield "distance change", once(stopping_rules=[StopRule.distance_change(1e-4)]), theirs()
    yield "weights", once(weights=weights), theirs(weights)
    yield "scale", once(scale="standard"), after(StandardScaler())
    yield "cosine", once(metric="cosine"), after(Normalizer())
    yield "missing", once(gappy, missing="ignore"), after(SimpleImputer(), gappy)
    yield "categorical", once(mixed, categorical="kind"), after(one_hot, mixed)
    yield "fixed centres", once(fixed_centers=data[:2]), theirs()
    yield "fit and summary", lambda: str(once()().summary()), lambda: (theirs()(), profile())
    yield "choosing k", lambda: swiftcluster.choose_number_of_groups(data, generator=0), by_loop
    yield "predict", lambda: result.predict(data), lambda: model.predict(data)
    yield "distances", lambda: result.distances(data), lambda: model.transform(data)
    yield (
        "save, against pickle",
        lambda: result.save(file),
        lambda: pickled.write_bytes(pickle.dumps(model)),
    )
    yield (
        "load, against pickle",
        lambda: swiftcluster.load(file),
        lambda: pickle.loads(pickled.read_bytes()),
    )


def _cells(found: dict[str, Any]) -> list[str]:
    ours, theirs = (timing.seconds for timing in found.values())
    return [duration(ours), times(theirs / ours)]


def run(folder: Path | None, quick: bool) -> None:
    def shapes() -> Iterator[list[str]]:
        for cases in zip(*(_shapes(scale) for scale in scales), strict=True):
            row = [cases[0][0]]
            for _, data, groups in cases:
                found = side_by_side(
                    {n: peers.by_default(n, data, groups) for n in (US, "scikit-learn")}, 0.3
                )
                ours, theirs = (peers.inertia(data, timing.result) for timing in found.values())
                row += [*_cells(found), f"{theirs / ours - 1:+.2%}"]
            yield row

    def pairs(jobs: Callable[..., Iterator[Any]], scratch: Path) -> Iterator[list[str]]:
        inputs = [(blobs(4000 * scale**2, 11, 25, 0.9, "float64"), 17) for scale in scales]
        for cases in zip(*(jobs(*each, scratch) for each in inputs), strict=True):
            found = (side_by_side({US: ours, "peer": theirs}, 0.3) for _, ours, theirs in cases)
            yield [cases[0][0], *(cell for each in found for cell in _cells(each))]

    scales, sizes = ([1], ["small"]) if quick else ([1, 10], ["small", "large"])
    header = [cell for size in sizes for cell in (size, "ratio", "their inertia")]
    print_table("Awkward shapes: default calls against scikit-learn", ["", *header], shapes())
    header = [cell for size in sizes for cell in (size, "ratio")]
    with tempfile.TemporaryDirectory() as scratch:
        for title, jobs in ("Features", _features), ("Kinds of input", _inputs):
            title += " against scikit-learn, on 4,000 and 400,000 rows of 11 columns, k = 17"
            print_table(title, ["", *header], pairs(jobs, Path(scratch)))

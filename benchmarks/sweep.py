"""Every feature and some awkward shapes, small and large, each beside its nearest peer."""

import pickle
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from sklearn import cluster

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
    yield "mixed scales", table * 10.0 ** random.integers(-4, 5, 23), 30
    yield "uint8", (blobs(rows, 48, 60, 1, "float32") * 20 + 128).clip(0, 255).astype(np.uint8), 60
    yield "float16", embeddings(rows // 2, 96, 100).astype(np.float16), 100


def _features(data: np.ndarray, groups: int, folder: Path) -> Iterator[tuple[str, Job, Job]]:
    def ours(**options: Any) -> Job:
        return lambda: ClusterModel(data, groups, **options).run(0)

    def theirs(weights: Any = None, **options: Any) -> Job:
        return lambda: cluster.KMeans(groups, random_state=0, **options).fit(
            data, sample_weight=weights
        )

    def once(rule: str) -> Job:
        return ours(initialization_rule=rule, refinement="off")

    def profile() -> Any:
        return [
            (data[model.labels_ == g].mean(0), data[model.labels_ == g].std(0))
            for g in range(groups)
        ]

    weights, file = np.random.default_rng(0).random(len(data)), folder / "model"
    result, model, pickled = ours()(), theirs()(), folder / "pickle"
    at_random = theirs(init="random", n_init=1)
    yield "defaults", ours(), theirs()
    yield "defaults, drop-in", lambda: dropin.KMeans(groups, random_state=0).fit(data), theirs()
    yield "av", once("av"), theirs()
    yield "forgy", once("forgy"), at_random
    yield "random partitions", once("random_partitions"), at_random
    yield "iterations", ours(stopping_rules=[StopRule.iterations(5)]), theirs(max_iter=5)
    yield "distance change", ours(stopping_rules=[StopRule.distance_change(1e-4)]), theirs()
    yield "thorough, against ten starts", ours(refinement="thorough"), theirs(n_init=10)
    yield "weights", ours(weights=weights), theirs(weights)
    yield "scale", ours(scale="standard"), theirs()
    yield "cosine", ours(metric="cosine"), theirs()
    yield "fixed centres", ours(fixed_centers=data[:2]), theirs()
    yield "predict", lambda: result.predict(data), lambda: model.predict(data)
    yield "distances", lambda: result.distances(data), lambda: model.transform(data)
    yield "fit and summary", lambda: str(ours()().summary()), lambda: (theirs()(), profile())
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

    def features(scratch: Path) -> Iterator[list[str]]:
        inputs = [(blobs(4000 * scale**2, 11, 25, 0.9, "float64"), 17) for scale in scales]
        for cases in zip(*(_features(*each, scratch) for each in inputs), strict=True):
            found = (side_by_side({US: ours, "peer": theirs}, 0.3) for _, ours, theirs in cases)
            yield [cases[0][0], *(cell for each in found for cell in _cells(each))]

    scales, sizes = ([1], ["small"]) if quick else ([1, 10], ["small", "large"])
    header = [cell for size in sizes for cell in (size, "ratio", "their inertia")]
    print_table("Awkward shapes: default calls against scikit-learn", ["", *header], shapes())
    header = [cell for size in sizes for cell in (size, "ratio")]
    with tempfile.TemporaryDirectory() as scratch:
        title = "Features against scikit-learn, on 4,000 and 400,000 rows of 11 columns, k = 17"
        print_table(title, ["", *header], features(Path(scratch)))

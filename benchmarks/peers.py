"""The table of peers. Each readies its inputs and gives a job, whose result is the centres."""

import contextlib
import importlib.util
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from swiftcluster import Clustering, ClusterModel, StopRule

ITERATIONS = 20
Job = Callable[[], np.ndarray]
US = "swiftcluster"
ONLY: set[str] = set()  # If not empty, the first words of the peers that `able` lets through.
BASELINE: Path | None = None  # The `src` folder of another version of this package.
_MODULES = {
    "scikit-learn": "sklearn",
    "intelex": "sklearnex",
    "faiss": "faiss",
    "e-means": "faiss.contrib.e_means",
    "QGKMeans": "rabitqlib",
}
_E_MEANS = {"e-means": {}, "e-means 2 passes": {"nepochs": 2}, "e-means 15 passes": {"nepochs": 15}}


def installed(name: str) -> bool:
    first = name.split()[0]
    try:
        return importlib.util.find_spec(_MODULES.get(first, first.lower())) is not None
    except ModuleNotFoundError:  # The package above it is absent too.
        return False


def able(names: Iterable[str], data: np.ndarray, groups: int) -> Iterator[str]:
    """The peers that were asked for, are installed, and accept this shape."""
    for name in names:
        if ONLY and name.split()[0] not in ONLY:
            continue
        if not installed(name):
            print(f"Skipped {name}: it is not installed", file=sys.stderr)
        elif name == "QGKMeans" and (data.shape[1] < 64 or groups <= 32):
            print(f"Skipped {name}: it needs 64 columns and 33 groups", file=sys.stderr)
        else:
            yield name


def _estimator(name: str, groups: int, **options: Any) -> Any:
    return importlib.import_module(f"{_MODULES[name]}.cluster").KMeans(groups, **options)


def _float32(data: np.ndarray) -> np.ndarray:
    """Most peers take only float32. Converting is not counted against them."""
    return np.ascontiguousarray(data, np.float32)


def _faiss(
    data: np.ndarray, groups: int, start: Any = None, kind: str = "Kmeans", **options: Any
) -> Job:
    import faiss

    rows = _float32(data)

    def job() -> np.ndarray:
        model = getattr(faiss, kind)(rows.shape[1], groups, min_points_per_centroid=1, **options)
        model.train(rows, init_centroids=None if start is None else _float32(start))
        if "niter" not in options:  # By default it trains on a sample, and labels nothing.
            model.assign(rows)
        return model.centroids

    return job


def _e_means(data: np.ndarray, groups: int, **options: Any) -> Job:
    from faiss.contrib.e_means import NumpyEmeans

    rows = _float32(data)

    def job() -> np.ndarray:
        model = NumpyEmeans(rows.shape[1], groups, **options)
        centers, _ = model.train(rows)
        model.assign(rows)  # The labels from training are of centres that were still moving.
        return centers

    return job


def _qgkmeans(data: np.ndarray, groups: int) -> Job:
    from rabitqlib import QGKMeans

    rows = _float32(data)

    def job() -> np.ndarray:
        model = QGKMeans(rows.shape[1], groups, final_assignment="exact", min_points_per_centroid=1)
        model.train(rows)
        return model.centroids

    return job


def _clostera(data: np.ndarray, groups: int) -> Job:
    import faiss
    from clostera import Clusterer

    rows = _float32(data)

    def job() -> np.ndarray:
        centers = Clusterer(k=groups, metric="l2").fit(rows).dense_centers_
        faiss.knn(rows, centers, 1)  # Its own `predict` may measure codes instead of rows.
        return centers

    return job


@contextlib.contextmanager
def _silenced() -> Iterator[None]:
    """Keeps warnings that compiled code prints out of the tables."""
    kept, nowhere = os.dup(1), os.open(os.devnull, os.O_WRONLY)
    os.dup2(nowhere, 1)
    try:
        yield
    finally:
        os.dup2(kept, 1)
        os.close(kept)
        os.close(nowhere)


def _superkmeans(data: np.ndarray, groups: int, labelled: bool = False, **options: Any) -> Job:
    from superkmeans import SuperKMeans

    rows = _float32(data)

    def job() -> np.ndarray:
        with _silenced():
            model = SuperKMeans(groups, rows.shape[1], **options)
            centers = model.train(rows)
            if labelled:
                model.assign_training_points(rows, centers)
        return centers

    return job


_ALL_ROWS = {"niter": ITERATIONS, "max_points_per_centroid": 1 << 24}


def from_centers(name: str, data: np.ndarray, start: np.ndarray, **options: Any) -> Job:
    """Twenty iterations on all rows."""
    groups = len(start)
    if name == US:
        options |= {
            "initialization_rule": start,
            "stopping_rules": [StopRule.iterations(ITERATIONS)],
        }
        return lambda: ClusterModel(data, groups, **options).run().means
    if name == "faiss":
        return _faiss(data, groups, start, **_ALL_ROWS)
    model = _estimator(name, groups, init=start, n_init=1, max_iter=ITERATIONS, tol=0)
    return lambda: model.fit(data).cluster_centers_


def from_random_rows(name: str, data: np.ndarray, groups: int) -> Job:
    """The peers that cannot be given centres: twenty iterations on all rows, if flat."""
    if name == "faiss SuperKmeans":
        return _faiss(data, groups, kind="SuperKmeans", **_ALL_ROWS)
    if name == "SuperKMeans hierarchical":
        return _superkmeans(data, groups, hierarchical=True)
    return _superkmeans(
        data,
        groups,
        hierarchical=False,
        quantizer="sq8" if name == "SuperKMeans 8-bit" else "f32",
        iters=ITERATIONS,
        sampling_fraction=1.0,
        max_points_per_cluster=len(data),
        early_termination=False,
    )


def by_default(name: str, data: np.ndarray, groups: int, **options: Any) -> Job:
    """Each library's default call, with every row labelled."""
    if name == US:
        return lambda: ClusterModel(data, groups, **options).run(0).centers
    if name == "faiss":
        return _faiss(data, groups)
    if name == "SuperKMeans":
        return _superkmeans(data, groups, labelled=True)
    if name in ("SuperKMeans flat", "SuperKMeans hierarchical"):
        return _superkmeans(data, groups, labelled=True, hierarchical=name != "SuperKMeans flat")
    if name in _E_MEANS:
        return _e_means(data, groups, **_E_MEANS[name])
    if name == "QGKMeans":
        return _qgkmeans(data, groups)
    if name == "clostera":
        return _clostera(data, groups)
    model = _estimator(name, groups, random_state=0, **options)
    return lambda: model.fit(data).cluster_centers_


_BASELINE_SCRIPT = """
import sys, time, numpy as np, swiftcluster
model, began = swiftcluster.ClusterModel(np.load("rows.npy"), int(sys.argv[1])), time.perf_counter()
np.save("centers.npy", model.run(0).centers)
print(time.perf_counter() - began)
"""


def baseline(data: np.ndarray, groups: int) -> tuple[float, np.ndarray]:
    """The time and the centres of one default call of `BASELINE`, with any compiling it needs."""
    with tempfile.TemporaryDirectory() as folder:
        np.save(Path(folder, "rows.npy"), data)
        command = [sys.executable, "-c", _BASELINE_SCRIPT, str(groups)]
        environment = os.environ | {"PYTHONPATH": str(BASELINE)}
        seconds = float(subprocess.check_output(command, cwd=folder, env=environment))
        return seconds, np.load(Path(folder, "centers.npy"))


def fitted_to(centers: np.ndarray) -> Clustering:
    """A clustering that measures rows from the given centres, whoever found them."""
    distinct = np.unique(np.asarray(centers, np.float64), axis=0)
    return ClusterModel(distinct, len(distinct), initialization_rule=distinct).run()


def predictor(name: str, data: np.ndarray, centers: np.ndarray) -> Job:
    """Labelling `data` by given centres."""
    groups = len(centers)
    if name == US:
        fitted = ClusterModel(centers, groups, initialization_rule=centers).run()
        return lambda: fitted.predict(data)
    if name == "faiss":
        import faiss

        index, rows = faiss.IndexFlatL2(data.shape[1]), _float32(data)
        index.add(_float32(centers))
        return lambda: index.search(rows, 1)[1]
    model = _estimator(name, groups, init=centers, n_init=1, max_iter=1).fit(centers.repeat(3, 0))
    return lambda: model.predict(data)


def inertia(data: np.ndarray, centers: np.ndarray) -> float:
    """Recomputed on all rows, in float64, whoever found the centres."""
    return float(np.square(fitted_to(centers).own_distances(data)[1]).sum())


def distinct_rows(data: np.ndarray, count: int) -> np.ndarray:
    """Starting centres for all to share."""
    random = np.random.default_rng(0)
    rows = np.unique(data[random.permutation(len(data))[: 8 * count]], axis=0)
    return rows[random.permutation(len(rows))[:count]]

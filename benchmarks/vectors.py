"""Quantizers, an index built from them, and many small fits in one call."""

import functools
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import workloads
from benchmarks.peers import US
from benchmarks.timing import Timing, duration, print_table, side_by_side, times
from benchmarks.workloads import Table, Workload
from swiftcluster import ClusterModel, cluster_each, product_quantizer, residual_quantizer
from swiftcluster.compiler.team import usable_cpus

Rows = Iterator[list[str]]
_GPT2, _BERT = "distilbert/distilgpt2", "google-bert/bert-base-uncased"
_KNOWN = {each.name: each for each in (*workloads.WORKLOADS, *workloads.CODEBOOKS)} | {
    "sift": Workload("sift", 0, lambda _: workloads.embeddings(5000, 128, 50), "sift5k.npz")
}
# A workload, its first so many columns, and the parts. Those from BERT and GPT-2 are held out.
_PRODUCTS = [
    ("clinc", 384, 48),
    ("clinc", 384, 24),
    ("clinc", 64, 16),
    ("clinc", 16, 8),
    ("tokens", 384, 48),
    ("sift", 128, 8),
    ("patches8", 192, 24),
    ("held-out-bert", 768, 96),
    ("held-out-gpt2", 768, 64),
]
_RESIDUALS = "clinc", "tokens", "patches8", "held-out-bert"
_SCANNED_SHARES, _NEIGHBOURS, _QUERIES = (0.02, 0.05, 0.1), 10, 2000
_COMPARED = ["peer", "its time", "ours", "speed-up", "our error over its"]


def _loaded(name: str, folder: Path | None, quick: bool) -> Iterator[Table]:
    """The workload, unless it was not asked for or cannot be had."""
    tables = workloads.available([_KNOWN[name]], folder, quick)
    return (table._replace(groups=256) for table in tables)


def _against(name: str, peer: Timing, ours: Timing, error: Callable[[Any], float]) -> list[str]:
    return [
        name,
        duration(peer.seconds),
        duration(ours.seconds),
        f"**{times(peer.seconds / ours.seconds)}**",
        f"{error(ours.result) / error(peer.result) - 1:+.2%}",
    ]


def _by_us(train: Callable[..., Any], data: np.ndarray, count: int) -> tuple[Any, np.ndarray]:
    quantizer = train(data, count, generator=0)
    return quantizer, quantizer.encode(data)


def _by_faiss(kind: str, data: np.ndarray, count: int, **settings: Any) -> tuple[Any, np.ndarray]:
    import faiss

    quantizer = getattr(faiss, kind)(data.shape[1], count, 8)
    quantizer.cp.min_points_per_centroid = 1  # It only silences a warning.
    for name, value in settings.items():
        setattr(quantizer, name, value)
    quantizer.train(data)
    return quantizer, quantizer.compute_codes(data)


def _decoding_error(data: np.ndarray, result: tuple[Any, np.ndarray]) -> float:
    quantizer, codes = result
    return float(np.square(quantizer.decode(codes) - data).sum(dtype=np.float64))


def product(folder: Path | None, quick: bool) -> None:
    def rows() -> Rows:
        for name, columns, parts in _PRODUCTS:
            for table in _loaded(name, folder, quick):
                data = np.ascontiguousarray(table.data[:, :columns])
                jobs = {
                    US: functools.partial(_by_us, product_quantizer, data, parts),
                    "faiss": functools.partial(_by_faiss, "ProductQuantizer", data, parts),
                }
                ours, peer = side_by_side(jobs).values()
                error = functools.partial(_decoding_error, data)
                shape = f"{len(data):,} x {columns}", f"{parts} x {columns // parts}"
                yield [table.title, *shape, *_against("faiss", peer, ours, error)]

    header = ["workload", "n x m", "parts x columns", *_COMPARED]
    print_table("Training a product quantizer, and encoding", header, rows())


def residual(folder: Path | None, quick: bool) -> None:
    import faiss

    kinds = {
        "faiss": {},
        "faiss, plain k-means": {"train_type": faiss.ResidualQuantizer.Train_default},
    }

    def rows() -> Rows:
        for table in (each for name in _RESIDUALS for each in _loaded(name, folder, quick)):
            by_faiss = functools.partial(_by_faiss, "ResidualQuantizer", table.data, 3)
            jobs = {US: functools.partial(_by_us, residual_quantizer, table.data, 3)} | {
                name: functools.partial(by_faiss, max_beam_size=1, **settings)
                for name, settings in kinds.items()
            }
            timings, error = side_by_side(jobs), functools.partial(_decoding_error, table.data)
            for name in kinds:
                yield [*table.label, *_against(name, timings[name], timings[US], error)]

    title = "Training a residual quantizer of three levels, and encoding"
    print_table(title, [*Table.HEADER, *_COMPARED], rows())


def index_by_us(data: np.ndarray, lists: int, parts: int) -> Any:
    import faiss

    coarse = ClusterModel(data, lists).run(0)
    centers = coarse.centers.astype(np.float32)
    quantizer = product_quantizer(data - centers[coarse.group_ids], parts, generator=0)
    index = faiss.index_factory(data.shape[1], f"IVF{lists},PQ{parts}np")
    index.quantizer.add(centers)
    index.pq, index.is_trained = quantizer.to_faiss(), True
    index.precompute_table()
    return index


def index_by_faiss(data: np.ndarray, lists: int, parts: int) -> Any:
    import faiss

    # "np" leaves out polysemous training, which is slow and changes no distance.
    index = faiss.index_factory(data.shape[1], f"IVF{lists},PQ{parts}np")
    index.cp.min_points_per_centroid = index.pq.cp.min_points_per_centroid = 1  # No warnings.
    index.train(data)
    return index


def _recalls(index: Any, data: np.ndarray, queries: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """At each share of rows scanned, interpolated between numbers of probes."""
    import faiss

    index.add(data)
    shares, recalls, index.nprobe = [0.0], [0.0], 1
    while shares[-1] < _SCANNED_SHARES[-1]:
        faiss.cvar.indexIVF_stats.reset()
        found = index.search(queries, _NEIGHBOURS)[1]
        shares.append(faiss.cvar.indexIVF_stats.ndis / len(queries) / len(data))
        recalls.append((found[:, :, None] == truth[:, None, :]).sum() / truth.size)
        index.nprobe += 1 + index.nprobe // 3
    return np.interp(_SCANNED_SHARES, shares, recalls)


def index(folder: Path | None, quick: bool) -> None:
    import faiss

    def rows() -> Rows:
        for name, lists, parts in (
            ("clinc", 256, 48),
            ("tokens-quarter", 512, 48),
            ("held-out-bert", 256, 96),
        ):
            for table in _loaded(name, folder, quick):
                queries, data = np.split(
                    np.random.default_rng(0).permutation(table.data), [_QUERIES]
                )
                truth = faiss.knn(queries, data, _NEIGHBOURS)[1]
                trainers = {US: index_by_us, "faiss": index_by_faiss}
                jobs = {n: functools.partial(f, data, lists, parts) for n, f in trainers.items()}
                for trainer, timing in side_by_side(jobs).items():
                    found = _recalls(timing.result, data, queries, truth)
                    cells = table.title, f"IVF{lists},PQ{parts}", trainer, duration(timing.seconds)
                    yield [*cells, *(f"{each:.1%}" for each in found)]

    recalls = [f"recall@{_NEIGHBOURS}, {share:.0%} scanned" for share in _SCANNED_SHARES]
    print_table("An IVF-PQ index", ["workload", "index", "trained by", "in", *recalls], rows())


@functools.cache
def _flash_rows() -> Callable[..., None]:
    """flash1dkmeans at its best: its compiled core in a parallel loop, on rows that NumPy sorts."""
    import numba
    from flash1dkmeans import numba_kmeans_1d_k_cluster_unweighted as fit

    @numba.njit(parallel=True)
    def each(matrix: Any, ordered: Any, centers: Any, labels: Any) -> None:
        for row in numba.prange(len(matrix)):
            values, groups = ordered[row].astype(np.float64), centers.shape[1]
            sums, squares = np.cumsum(values), np.cumsum(values * values)
            found = fit(ordered[row], groups, 300, sums, squares, 0, len(values), 0)[0]
            centers[row] = found
            own, cells = labels[row], matrix[row]
            for group in range(1, groups):
                middle = (found[group - 1] + found[group]) / 2
                for column in range(len(cells)):
                    own[column] += cells[column] > middle

    return each


def _by_flash(matrix: np.ndarray, groups: int) -> np.ndarray:
    centers, labels = np.empty((len(matrix), groups)), np.zeros(matrix.shape, np.uint8)
    _flash_rows()(matrix, np.sort(matrix), centers, labels)
    return centers


def _by_ckmeans(matrix: np.ndarray, groups: int) -> np.ndarray:
    from ckmeans import ckmeans

    def centers(row: np.ndarray) -> list[float]:
        return [run.sum() / len(run) for run in ckmeans(row.astype(np.float64), groups)]

    with ThreadPoolExecutor(usable_cpus()) as pool:
        return np.array(list(pool.map(centers, matrix)))


def _by_each(data: np.ndarray, groups: int) -> np.ndarray:
    each = cluster_each(data, groups, generator=0)
    return (each.group_ids, each.centers)[1]


def _total_inertia(data: np.ndarray, centers: np.ndarray) -> float:
    """Recomputed in float64, whoever found the centres."""
    data = np.atleast_3d(data)
    centers = np.reshape(centers, (len(data), -1, data.shape[2])).astype(np.float64)
    pairs = zip(data, centers, strict=True)
    return sum(np.square(rows[:, None] - own).sum(2).min(1).sum() for rows, own in pairs)


def _on_one_thread(job: Callable[[], Any]) -> Any:
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1):
        return job()


def _compared(label: list[str], data: np.ndarray, groups: int, peers: dict[str, Any]) -> Rows:
    """A peer that loops is also tried on one thread, which may be faster for small tables."""
    jobs = {n: functools.partial(job, data, groups) for n, job in ({US: _by_each} | peers).items()}
    for name in peers.keys() & {"faiss", "scikit-learn"}:
        jobs[f"{name}, one thread"] = functools.partial(_on_one_thread, jobs[name])
    timings, error = side_by_side(jobs), functools.partial(_total_inertia, data)
    for name in peers:
        best = min((timings[n] for n in jobs if n.startswith(name)), key=lambda each: each.seconds)
        yield [*label, *_against(name, best, timings[US], error)]


def palettes(folder: Path | None, quick: bool) -> None:
    cases = [
        ("distilgpt2, c_fc", _GPT2, "h.2.mlp.c_fc.weight", (8, 16)),
        ("BERT, output (held out)", _BERT, "layer.7.output.dense.weight", (4, 16, 64)),
        ("BERT, query (held out)", _BERT, "layer.0.attention.self.query.weight", (16,)),
    ]
    peers = {"flash1dkmeans": _by_flash, "ckmeans": _by_ckmeans}

    def rows() -> Rows:
        for title, model, tensor, sizes in cases:
            try:
                matrix = workloads.model_weights(model, tensor)[: 77 if quick else None]
            except workloads.UnavailableError as error:
                print(f"Skipped {title}: {error}")
                continue
            _by_flash(matrix[:2], 4)  # Its compilation is not counted.
            for groups in sizes:
                label = [title, f"{len(matrix):,} x {matrix.shape[1]:,}, {groups}"]
                yield from _compared(label, matrix, groups, peers)

    print_table("A palette for each row of a matrix", ["weights", "shape, k", *_COMPARED], rows())


def _faiss_loop(data: np.ndarray, groups: int) -> np.ndarray:
    import faiss

    centers = []
    for rows in data:
        model = faiss.Kmeans(rows.shape[1], groups, min_points_per_centroid=1)
        model.train(rows)
        model.assign(rows)
        centers.append(model.centroids)
    return np.array(centers)


def _sklearn_loop(data: np.ndarray, groups: int) -> np.ndarray:
    from sklearn.cluster import KMeans

    return np.array([KMeans(groups, random_state=0).fit(rows).cluster_centers_ for rows in data])


def _own_loop(data: np.ndarray, groups: int) -> np.ndarray:
    return np.array([ClusterModel(rows, groups).run(0).centers for rows in data])


def small_tables(folder: Path | None, quick: bool) -> None:
    peers = {"faiss": _faiss_loop, "scikit-learn": _sklearn_loop, "ClusterModel": _own_loop}
    shapes = (1000, 200, 5, 4), (2000, 50, 2, 3), (200, 1000, 12, 10), (40, 2000, 8, 32)

    def rows() -> Rows:
        title, letters = _KNOWN["letter"].load(folder)
        for problems, count, columns, groups in shapes:
            problems //= 10 if quick else 1
            chosen = np.random.default_rng(0).integers(len(letters), size=(problems, count))
            data = np.ascontiguousarray(letters[chosen, :columns], np.float32)
            label = [title, f"{problems:,} of {count:,} x {columns}, {groups}"]
            yield from _compared(label, data, groups, peers)

    header = ["drawn from", "tables, k", *_COMPARED]
    print_table("Many small tables, against a loop", header, rows())

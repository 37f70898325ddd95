"""Fitting one codebook to each part, or to each level."""

from typing import Any

import numpy as np

from swiftcluster import engine
from swiftcluster.clustering import Clustering
from swiftcluster.compiler.team import Team
from swiftcluster.core.problem import Problem, Run
from swiftcluster.core.source import Source
from swiftcluster.core.stopping import Limits
from swiftcluster.data.arrays import slabs
from swiftcluster.data.balance import LIMIT_OPTIONS
from swiftcluster.data.predictor import Predictor
from swiftcluster.data.preparation import Preparation
from swiftcluster.data.schema import Schema
from swiftcluster.each.fitting import cluster_each
from swiftcluster.model import ClusterModel
from swiftcluster.numeric import Array, distinct_rows
from swiftcluster.quantizers.coder import CELLS_IN_CACHE
from swiftcluster.quantizers.sample import TrainingRows
from swiftcluster.solver.search import carry_out, plan_for
from swiftcluster.threads import side_by_side

_ROUGH = Limits(change=3e-3)  # For the descents within a search.
_TINY = 1 << 14  # Rows x groups.
_NARROW = 16  # Columns. On more, a short search ends above plain Lloyd's.


def _predictor(centers: Array) -> Predictor:
    order = np.arange(len(centers), dtype=np.int32)
    return Predictor(Preparation(Schema(centers.shape[1])), centers, order, None)


def _priced(fit: Clustering) -> Predictor:
    """After a fit with limits, it keeps their balance."""
    return fit.predictor.replaced(prices=fit.prices)


def _lossless(
    values: Array, weights: Array | None, groups: int, options: dict[str, Any]
) -> Predictor | None:
    """If there are fewer distinct rows than groups, a codebook of them, with the last repeated."""
    if options.keys() & set(LIMIT_OPTIONS):  # It could not keep them, so the fit is to refuse.
        return None
    if weights is not None:
        values = values[weights > 0]
    for some in values[: 2 * groups], values:
        if len(distinct := distinct_rows(some)) >= groups:
            return None
    return _predictor(values[distinct.take(np.arange(groups), mode="clip")].astype(np.float64))


def _searched(
    values: Array, weights: Array | None, groups: int, seed: int, threads: int | None
) -> Predictor:
    """The engine's search alone. A codebook needs no exact descent: `encode` is exact by itself."""

    def search(source: Source, run: Run) -> Array:
        return carry_out(plan_for(source, run), source, run).centers

    effort = "quick" if values.shape[1] <= _NARROW else "standard"
    rows, random = engine.in_memory(values, weights), np.random.default_rng(seed)
    problem = Problem(groups, limits=_ROUGH, refinement=effort)
    return _predictor(engine.run(rows, search, problem, random, threads=threads))


def _is_quick(rows: int, width: int, groups: int, options: dict[str, Any]) -> bool:
    """Whether `_searched` will do. One column is solved optimally, and tiny problems in batches."""
    return options.keys() <= {"threads"} and min(width, groups) > 1 and rows * groups > _TINY


def part_codebooks(
    rows: TrainingRows, parts: int, groups: int, seed: int, options: dict[str, Any]
) -> list[Predictor]:
    values, weights = rows.values.reshape(len(rows.values), parts, -1), rows.weights
    quick = _is_quick(len(values), values.shape[2], groups, options)
    threads = Team(options.get("threads")).threads
    workers = threads if parts >= 2 * threads else 1
    found: dict[int, Predictor | None] = {}

    def fit(part: int) -> None:
        found[part] = _lossless(values[:, part], weights, groups, options)
        if quick and not found[part]:
            own = np.ascontiguousarray(values[:, part])
            found[part] = _searched(own, weights, groups, seed + part, threads // workers)

    side_by_side(fit, range(parts), workers if quick else 1)
    if left := {part: values[:, part].copy() for part in range(parts) if not found[part]}:
        each = cluster_each(left, groups, generator=seed, weights=[weights] * len(left), **options)
        found |= {part: _priced(clustering) for part, clustering in each.items()}
    return list(filter(None, map(found.get, range(parts))))


def level_codebooks(
    rows: TrainingRows, levels: int, groups: int, seed: int, options: dict[str, Any]
) -> list[Predictor]:
    left, weights, stages = rows.values, rows.weights, list[Predictor]()
    threads, quick = options.get("threads"), _is_quick(len(left), left.shape[1], groups, options)
    # Prices hold only for the very residuals that `encode` will see, which are float64.
    kind = np.float32 if quick and np.can_cast(left.dtype, np.float32) else np.float64
    for level in range(levels):
        if stages:
            out = left if level > 1 else np.empty(left.shape, kind)
            left = _left_by(stages[-1], left, out, Team(threads).threads)
        stage = _lossless(left, weights, groups, options)
        if quick and not stage:
            stage = _searched(left, weights, groups, seed + level, threads)
        if not stage:
            stage = _priced(
                ClusterModel(left, groups, weights=weights, **options).run(seed + level)
            )
        stages.append(stage)
    return stages


def _left_by(stage: Predictor, values: Array, out: Array, threads: int) -> Array:
    """Writes each row less its centre to `out`, which may be the rows."""
    labels, centers = stage.on_threads(threads).labels(values), stage.centers.astype(out.dtype)

    def subtract(rows: slice) -> None:
        np.subtract(values[rows], centers.take(labels[rows], 0), out=out[rows])

    side_by_side(subtract, list(slabs(values, CELLS_IN_CACHE)), threads)
    return out

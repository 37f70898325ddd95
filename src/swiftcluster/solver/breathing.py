"""Breathing (after Fritzke, 2020): split the groups with most error, then merge the cheapest pairs.

It needs only centres and tallies, so it works on any source, and it moves many centres at once.
"""

import numpy as np

from swiftcluster.core.backend import Backend
from swiftcluster.core.problem import Run
from swiftcluster.core.source import Source
from swiftcluster.numeric import Array
from swiftcluster.solver.lloyd import Descent, descend
from swiftcluster.solver.repair import TooFewRowsError

_WORTHWHILE = 3e-4


def breathe(source: Source, best: Descent, breaths: int, run: Run) -> Descent:
    """Up to `breaths` tries, each shallower after one that gains little."""
    problem = run.problem
    depth = (problem.groups - problem.fixed + 7) // 8
    for _ in range(breaths):
        if not depth or run.is_late():
            break
        more = _split(best, depth, run)
        try:
            deep = descend(source, more, run._replace(problem=problem._replace(groups=len(more))))
        except TooFewRowsError:
            break
        fewer, weights = deep.following, deep.tally.weights
        while len(fewer) > problem.groups:
            fewer, weights = _merge(fewer, weights, problem.groups, problem.fixed, source.backend)
        found = descend(source, problem.admissible(fewer, deep.centers[: len(fewer)]), run)
        if found.inertia > best.inertia * (1 - _WORTHWHILE):
            depth //= 2
        if found.inertia < best.inertia:
            best = found
    return best


def _split(descent: Descent, count: int, run: Run) -> Array:
    tally, centers = descent.tally, descent.following
    chosen = np.argsort(-tally.squares, kind="stable")[:count]
    chosen = chosen[tally.squares[chosen] > 0]
    radii = np.sqrt(tally.squares[chosen] / tally.weights[chosen] / centers.shape[1])
    nudges = 0.01 * radii[:, None] * run.random.standard_normal((len(chosen), centers.shape[1]))
    more = np.concatenate([centers, centers[chosen] + nudges])
    return run.problem.admissible(more, more)


def _merge(
    centers: Array, weights: Array, wanted: int, fixed: int, backend: Backend
) -> tuple[Array, Array]:
    """Merges cheap pairs that do not overlap: at least one, and until `wanted` groups are left."""
    centers, weights = centers.copy(), weights.copy()
    groups = len(centers)
    inverses = 1 / np.maximum(weights, 1e-300)
    inverses[:fixed] = 0
    partners, costs = backend.cheapest_merges(centers, inverses)
    dropped: list[int] = []
    taken: set[int] = set()
    # Past the cheapest few, it is better to look again once these have merged.
    for group in (fixed + costs[fixed:].argsort(kind="stable")[: 4 * (groups - wanted)]).tolist():
        if len(dropped) == groups - wanted:
            break
        partner = int(partners[group])
        if not taken & {group, partner}:
            share = inverses[partner] / (inverses[partner] + inverses[group])
            centers[partner] += share * (centers[group] - centers[partner])
            weights[partner] += weights[group]
            taken |= {group, partner}
            dropped.append(group)
    return np.delete(centers, dropped, 0), np.delete(weights, dropped)

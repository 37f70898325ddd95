"""Which problems are solved in batches, and how they are shared out."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from swiftcluster.compiler.target import LANES
from swiftcluster.cpu.batched.batch import Answers, finish, new_batch
from swiftcluster.numeric import Array, parts_of

# For each refinement: the most cycles of swaps, and the failures in a row, for each group, that
# end them sooner.
_EFFORTS = {"standard": (30_000_000, 1), "thorough": (200_000_000, 30)}
_FEWEST_SWEEPS = 40  # That the standard effort must cover. The engine is better beyond that.
_MOST_ROWS, _MOST_VALUES, _MOST_GROUPS = 1 << 13, 1 << 17, 1 << 10
# A batch should outweigh the Python around it, yet stay in the cache and let Ctrl-C through.
_FEWEST_CYCLES, _MOST_CYCLES, _MOST_CELLS = 4e6, 1e8, 1 << 17
_BATCHES_A_THREAD = 8


class BatchPlan(NamedTuple):
    """Problems of one width and about one size."""

    problems: Array
    size: int


def _sweep_cycles(counts: Array | int, widths: Array | int, groups: int) -> Array | float:
    return counts * (groups * (widths + 5) / 16)


def _sizes(counts: Array) -> Array:
    """Rounds up to one of a few sizes. A problem's result then depends on no other problem."""
    steps = np.maximum(2 ** (np.frexp(counts)[1].astype(np.int64) - 1) // 8, LANES)
    return -(-counts // steps) * steps


def _fit_in_batches(counts: Array, widths: Array, groups: int) -> Array:
    """Which problems are small enough."""
    swept = _sweep_cycles(counts, widths, groups) * _FEWEST_SWEEPS <= _EFFORTS["standard"][0]
    small = np.where(widths == 1, counts <= _MOST_VALUES, swept & (counts <= _MOST_ROWS))
    return small & (widths > 0) & (counts >= groups) & (groups <= _MOST_GROUPS)


def planned(
    counts: Array, widths: Array, groups: int, refinement: str, threads: int
) -> Iterator[BatchPlan]:
    """Batches, the largest problems first. Those that are too large, or of width 0, are in none."""
    chosen = np.flatnonzero(_fit_in_batches(counts, widths, groups))
    kinds = _sizes(counts[chosen]) << 32 | widths[chosen]
    order = np.argsort(-kinds, kind="stable")
    edges = np.flatnonzero(np.diff(kinds[order], prepend=-1, append=-1)).tolist()
    most, patience = _EFFORTS[refinement]
    for start, stop in itertools.pairwise(edges):
        size, width = divmod(int(kinds[order[start]]), 1 << 32)
        trial = 10 * _sweep_cycles(size, width, groups) + 100 * size
        cycles = size * (60 + groups) if width == 1 else min(trial * patience * groups * 3, most)
        share = parts_of(stop - start, _BATCHES_A_THREAD * threads)
        step = min(max(share, _FEWEST_CYCLES / cycles), _MOST_CYCLES / cycles)
        step = max(int(min(step, _MOST_CELLS / size / width)), 1)
        for first in range(start, stop, step):
            yield BatchPlan(chosen[order[first : min(first + step, stop)]], size)


def solve_batch(
    values: Array,
    weights: Array | None,
    counts: Array,
    size: int,
    groups: int,
    refinement: str,
    seed: int,
) -> tuple[Answers, Array]:
    """The answers and the labels. `values` is problems x rows x columns, with any padding."""
    answers = Answers.blank(len(values), groups, values.shape[2])
    batch = new_batch(values, weights, counts, answers)
    if batch.columns == 1:
        from swiftcluster.cpu.batched.one_column import optimal_centers_of

        optimal_centers_of(batch, values[..., 0])
    else:
        from swiftcluster.cpu.batched.search import SwapBudget, search_centers

        cycles, patience = _EFFORTS[refinement]
        search_centers(batch, size, SwapBudget(cycles, patience * (groups + 2)), seed)
    finish(batch)
    return answers, batch.labels

"""The optimal centres of each problem in a batch of one column. `search.cuts` has the method."""

import numpy as np

from swiftcluster.compiler.language import Kernel, Record, inline
from swiftcluster.compiler.simd import run_entry
from swiftcluster.cpu.batched.batch import SmallTables, heaviest_weight, weight_of
from swiftcluster.cpu.rows import UNLIMITED
from swiftcluster.cpu.search.cuts import (
    PENALTY,
    RESOLVED,
    SPARE,
    CutSearch,
    advance_cuts,
    new_cut_search,
    restart,
)
from swiftcluster.numeric import Array

# Running totals cannot rank cuttings whose inertia is a smaller share of the whole than this.
_FAINTEST = 1e-7


class SortedColumns(Record):
    ascending: Array  # Each problem's values in order, if there are no weights.
    order: Array  # Otherwise the row numbers in that order.
    values: Array  # The distinct values of the current problem,
    weights: Array  # and their weights, on a scale where no row's is above 1.


@inline
def _distinct(batch: SmallTables, column: SortedColumns, problem: int, scale: float) -> int:
    count, first, last, weight = 0, problem * batch.capacity, np.nan, 0.0
    for at in range(first, first + batch.counts[problem]):
        if batch.weighted:
            value = batch.values[first + column.order[at]]
            own = weight_of(batch, problem, column.order[at]) * scale
            if not own:
                continue
        else:
            value, own = column.ascending[at], 1.0
        count += value != last
        last, weight = value, weight + own if value == last else own
        column.values[count - 1], column.weights[count - 1] = value, weight
    return count


@inline
def _mean(column: SortedColumns, start: int, stop: int) -> float:
    weight, summed = 0.0, 0.0
    for at in range(start, stop):
        weight += column.weights[at]
        summed += column.weights[at] * column.values[at]
    return summed / weight


@inline
def _rounded_away(total: float, value: float) -> float:
    """What adding the two loses (Knuth's two-sum)."""
    added = total + value - total
    return total - (total + value - added) + (value - added)


@inline
def _running_totals(column: SortedColumns, search: CutSearch, count: int, unit: float) -> float:
    """Gives the inertia of the values as one group."""
    mean, weight, summed, squares = _mean(column, 0, count), 0.0, 0.0, 0.0
    for at in range(count):
        offset = (column.values[at] - mean) * unit
        if search.compensated:
            lost = _rounded_away(weight, column.weights[at])
            search.weight_errors[at + 1] = search.weight_errors[at] + lost
            lost = _rounded_away(summed, column.weights[at] * offset)
            search.sum_errors[at + 1] = search.sum_errors[at] + lost
        weight, summed = weight + column.weights[at], summed + column.weights[at] * offset
        squares += column.weights[at] * offset * offset
        search.weights[at + 1], search.sums[at + 1] = weight, summed
    return squares


@Kernel
def cut_each(
    batch: SmallTables, column: SortedColumns, search: CutSearch, advance: int, slots: int
) -> None:
    groups, found = batch.groups, search.found
    for problem in range(batch.problems):
        heaviest = heaviest_weight(batch, problem, RESOLVED * RESOLVED)
        count = _distinct(batch, column, problem, 1 / heaviest) if heaviest else 0
        if count == groups or (count and groups == 1):
            for group in range(groups):
                batch.centers[problem * groups + group] = column.values[group]
            batch.solved[problem] = 1
        if count <= groups or groups == 1 or column.values[count - 1] - column.values[0] < 1e-100:
            continue
        unit = 1 / (column.values[count - 1] - column.values[0])
        squares = _running_totals(column, search, count, unit)
        # The first guess suits a normal distribution.
        restart(search, count, squares, 5.4 * squares / (groups + 1.0) / (groups + 0.5) / groups)
        run_entry(advance, slots, 0, 0)
        for group in range(groups):
            batch.centers[problem * groups + group] = _mean(column, found[group], found[group + 1])
        inertia = squares + search.totals[count] - search.costs[PENALTY] * groups
        batch.solved[problem] = inertia > _FAINTEST * squares


def optimal_centers_of(batch: SmallTables, values: Array) -> None:
    """`values` is the batch's own, problems x rows, in the caller's type, which may sort faster."""
    if not np.can_cast(values.dtype, np.float32):
        values = batch.values[..., 0]
    keys = np.array(values, np.promote_types(values.dtype, np.float32), order="C")
    if batch.counts.min() < batch.capacity:
        keys[np.arange(batch.capacity) >= batch.counts[:, None]] = np.inf
    ascending, order = np.empty(1), np.empty(1, np.int64)
    if batch.weighted:
        order = keys.argsort().astype(np.int64, copy=False)
    else:
        keys.sort()
        ascending = keys.astype(np.float64, copy=False)
    room = batch.capacity + 1 + SPARE
    column = SortedColumns(
        ascending=ascending, order=order, values=np.empty(room), weights=np.empty(room)
    )
    search = new_cut_search(
        [np.zeros(room) for _ in range(4 if batch.weighted else 2)], batch.groups
    )
    advance = advance_cuts.bind(search, UNLIMITED)
    cut_each(batch, column, search, advance.entry.address, advance.address)

"""The best cuts of sorted values into k runs, by dynamic programming with a penalty on each run.

The best inertia is convex in the number of runs, so some penalty gives exactly k, or ties with it.
The cost of a run meets the quadrangle inequality, so a later cut that once beats an earlier one
beats it from then on. One penalty is solved a stretch of ends at a time, as in Wilber (1988): the
ends take their best among the cuts already solved, and then the stretch's own cuts are checked.
Bisection, a vector at a time, stands in for Wilber's SMAWK. Memory is linear in the values.
"""

from typing import Annotated

import numpy as np

from swiftcluster.compiler.kinds import Choices
from swiftcluster.compiler.language import Constant, Kernel, Record, inline, outline
from swiftcluster.compiler.simd import (
    Vector,
    doubles,
    lane_numbers,
    load,
    maximum,
    minimum,
    select,
    smallest,
    store,
)
from swiftcluster.compiler.target import DOUBLE_LANES
from swiftcluster.cpu.buffers import allocate
from swiftcluster.cpu.rows import INFINITY
from swiftcluster.numeric import Array

RESOLVED = 1e13  # A running total in float64 still shows a weight that is this much smaller.
SPARE = DOUBLE_LANES  # Entries after the last running total.
# The entries of `CutSearch.counts`. The last two are the numbers of runs in `few` and `many`.
_COUNT, _SOLVED, _GUESSES, _FEW, _MANY, _COUNTS = range(6)
# The entries of `CutSearch.costs`.
PENALTY, _SQUARES, _FEW_INERTIA, _MANY_INERTIA, _COSTS = range(5)
_MOST_GUESSES = 4


class CutSearch(Record):
    """An end or a cut is a number of values. A cutting lists its cuts from 0 to the count."""

    groups: int
    weights: Array  # Running totals, from 0, of values whose mean is 0.
    sums: Array
    compensated: Annotated[int, Choices((0, 1))]  # Whether those miss small weights. If so:
    weight_errors: Array  # What rounding took from them.
    sum_errors: Array
    totals: Array  # The least cost of the values before each end, less their sum of squares.
    cuts: Array  # Where the last run before each end starts.
    few: Array  # The nearest cutting so far with too few runs,
    many: Array  # and with too many.
    found: Array  # The answer.
    counts: Array
    costs: Array


@inline
def _gains(summed: Vector, weight: Vector) -> Vector:
    return summed * summed / maximum(weight, 1e-300)


@inline
def _best_cut(search: CutSearch, end: int, first: int, last: int) -> tuple[int, float]:
    """The best of the cuts from `first` to `last` for one end, and its cost without the penalty."""
    least, best = doubles(INFINITY, DOUBLE_LANES), doubles(first, DOUBLE_LANES)
    cuts = best + doubles(lane_numbers(DOUBLE_LANES), DOUBLE_LANES)
    for cut in range(first, last + 1, DOUBLE_LANES):
        summed = search.sums[end] - load(search.sums, cut, DOUBLE_LANES)
        weight = search.weights[end] - load(search.weights, cut, DOUBLE_LANES)
        if search.compensated:
            summed += search.sum_errors[end] - load(search.sum_errors, cut, DOUBLE_LANES)
            weight += search.weight_errors[end] - load(search.weight_errors, cut, DOUBLE_LANES)
        costs = load(search.totals, cut, DOUBLE_LANES) - _gains(summed, weight)
        costs = select(cuts <= last, costs, INFINITY)
        best, least = select(costs < least, cuts, best), minimum(costs, least)
        cuts += DOUBLE_LANES
    cost = smallest(least)
    return int(smallest(select(least == cost, best, last))), cost


@inline
def _solve_vector(search: CutSearch, end: int, first: int, last: int, penalty: float) -> None:
    """Gives each of the ends from `end` on, one to a lane, the best cut from `first` to `last`."""
    least, best = doubles(INFINITY, DOUBLE_LANES), doubles(first, DOUBLE_LANES)
    cuts = best
    for cut in range(first, last + 1):
        summed = load(search.sums, end, DOUBLE_LANES) - search.sums[cut]
        weight = load(search.weights, end, DOUBLE_LANES) - search.weights[cut]
        if search.compensated:
            summed += load(search.sum_errors, end, DOUBLE_LANES) - search.sum_errors[cut]
            weight += load(search.weight_errors, end, DOUBLE_LANES) - search.weight_errors[cut]
        costs = search.totals[cut] - _gains(summed, weight)
        best, least = select(costs < least, cuts, best), minimum(costs, least)
        cuts += 1
    store(search.totals, end, least + penalty)
    store(search.cuts, end, best)


@inline
def _solve_stretch(search: CutSearch, solved: int, count: int, penalty: float) -> int:
    """Solves one or more of the ends after `solved`, and gives the last of them."""
    cuts = search.cuts
    # Half the length of the current run, so that the stretch's own cuts seldom win.
    stop = min(solved + (solved - cuts[solved] >> 1 & -DOUBLE_LANES) + DOUBLE_LANES, count)
    cuts[stop], _ = _best_cut(search, stop, cuts[solved], solved)
    step = DOUBLE_LANES
    while 2 * step < stop - solved:
        step *= 2
    while step >= DOUBLE_LANES:
        for end in range(solved + step, stop, 2 * step):
            cuts[end], _ = _best_cut(search, end, cuts[end - step], cuts[min(end + step, stop)])
        step >>= 1
    first = cuts[solved]
    for before in range(solved, stop, DOUBLE_LANES):
        last = cuts[min(before + DOUBLE_LANES, stop)]
        _solve_vector(search, before + 1, first, last, penalty)
        first = last
    # The stretch ends at the first end for which one of its own cuts wins, if there is one.
    sound, end = solved + 1, stop
    while end > sound:
        cut, cost = _best_cut(search, end, solved + 1, end - 1)
        if cost + penalty < search.totals[end]:
            stop, cuts[end], search.totals[end] = end, cut, cost + penalty
        else:
            sound = end
        end = sound + stop >> 1
    return stop


@inline
def _runs(search: CutSearch) -> int:
    runs, end = 0, search.counts[_COUNT]
    while end:
        runs, end = runs + 1, search.cuts[end]
    return runs


@outline
def _trace(search: CutSearch, runs: int, cutting: Array) -> None:
    cutting[runs] = search.counts[_COUNT]
    for run in range(runs, 0, -1):
        cutting[run - 1] = search.cuts[cutting[run]]


@inline
def _splice(search: CutSearch) -> None:
    """Joins two equally good cuttings where a run of one lies within a run of the other."""
    few, many, counts = search.few, search.many, search.counts
    if counts[_MANY] == counts[_COUNT]:
        for cut in range(search.groups + 1):
            many[cut] = cut
    extra, joint = search.groups - counts[_FEW], 0
    while joint < counts[_FEW] - 1 and many[joint + extra + 1] > few[joint + 1]:
        joint += 1
    for cut in range(search.groups + 1):
        search.found[cut] = many[cut] if cut <= joint + extra else few[cut - extra]


@inline
def _next_penalty(search: CutSearch) -> bool:
    """After all ends are solved: chooses the next penalty, or writes the answer and says so."""
    counts, costs, runs = search.counts, search.costs, _runs(search)
    if runs == search.groups:
        _trace(search, runs, search.found)
        return True
    inertia = costs[_SQUARES] + search.totals[counts[_COUNT]] - costs[PENALTY] * runs
    if counts[_FEW] < runs < search.groups:
        counts[_FEW], costs[_FEW_INERTIA] = runs, inertia
        _trace(search, runs, search.few)
    elif search.groups < runs < counts[_MANY]:
        counts[_MANY], costs[_MANY_INERTIA] = runs, inertia
        _trace(search, runs, search.many)
    elif counts[_GUESSES] > _MOST_GUESSES:
        _splice(search)
        return True
    counts[_GUESSES] += 1
    if counts[_MANY] - counts[_FEW] <= 4:
        counts[_GUESSES] = _MOST_GUESSES + 1
    ratio = runs / search.groups
    costs[PENALTY] *= ratio * ratio * ratio  # Inertia falls about as 1/k^2.
    if counts[_GUESSES] > _MOST_GUESSES:  # At this the two tie: anything better lies between them.
        gain = costs[_FEW_INERTIA] - costs[_MANY_INERTIA]
        costs[PENALTY] = gain / (counts[_MANY] - counts[_FEW])
    counts[_SOLVED] = 0
    return False


@inline
def restart(search: CutSearch, count: int, squares: float, penalty: float) -> None:
    """Begins on `count` values, more than the groups, with their inertia and a first penalty."""
    counts, costs = search.counts, search.costs
    counts[_COUNT], counts[_SOLVED], counts[_GUESSES] = count, 0, 0
    costs[PENALTY], costs[_SQUARES] = penalty, squares
    counts[_FEW], costs[_FEW_INERTIA], search.few[0], search.few[1] = 1, squares, 0, count
    counts[_MANY], costs[_MANY_INERTIA] = count, 0.0
    search.totals[0], search.cuts[0] = 0.0, 0


@Kernel
def start_cuts(search: CutSearch, count: int, squares: float, penalty: float) -> None:
    restart(search, count, squares, penalty)


@Kernel
def advance_cuts(search: CutSearch, allowance: int) -> int:
    """Solves about `allowance` more ends. Gives 1 once the answer is in `found`."""
    counts = search.counts
    while allowance > 0:
        solved = counts[_SOLVED]
        counts[_SOLVED] = _solve_stretch(search, solved, counts[_COUNT], search.costs[PENALTY])
        allowance -= counts[_SOLVED] - solved
        if counts[_SOLVED] == counts[_COUNT] and _next_penalty(search):
            return 1
    return 0


def new_cut_search(totals: list[Array], groups: int) -> CutSearch:
    """From the running totals of weights and of sums, and perhaps of the errors of each."""
    room = len(totals[0])
    return CutSearch(
        groups=groups,
        weights=totals[0],
        sums=totals[1],
        compensated=Constant(len(totals) > 2),
        weight_errors=totals[-2],
        sum_errors=totals[-1],
        totals=allocate(room, np.float64),
        cuts=allocate(room, np.int64),
        few=np.empty(groups + 1, np.int64),
        many=np.empty(room, np.int64),
        found=np.empty(groups + 1, np.int64),
        counts=np.empty(_COUNTS, np.int64),
        costs=np.empty(_COSTS),
    )

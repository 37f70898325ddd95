"""Whole rows within weight limits, by simulated annealing on the rows near the groups' borders.

That is the generalised assignment problem, which is NP-hard. The search starts from the rounded
flow and measures costs with the flow's prices added. So an excess can pass along a chain of full
groups at no cost but the borders' own, while room left in a dear group costs its price.
"""

from typing import NamedTuple

import numpy as np

from swiftcluster.compiler.language import Kernel, Record, inline
from swiftcluster.compiler.simd import shift_right
from swiftcluster.cpu.assign.constrained.heaps import sift_down
from swiftcluster.cpu.assign.k_nearest import Ranking
from swiftcluster.cpu.rows import INFINITY
from swiftcluster.cpu.seeding.sampling import uniform
from swiftcluster.numeric import Array

_STAGES = 24
# From the first stage to the last, in units of what a group's border rows typically cost to move.
_HEATS, _PENALTIES = (0.5, 0.002), (0.3, 300.0)
_FORBIDDING = 1e6  # A last penalty, in units of the largest cost.
_STEPS_AT_ONCE = 1 << 22


class Border(NamedTuple):
    """The rows that may move, in the order of their groups."""

    amounts: Array
    choices: Array  # The groups that each may be in. It starts in the first.
    costs: Array  # Squared distance plus price, for each choice.


class Annealing(Record):
    count: int
    width: int
    amounts: Array
    choices: Array
    costs: Array
    chosen: Array  # For each row, where its current choice is in `choices`.
    # For each group:
    starts: Array  # Of the rows that start in it, and the end.
    totals: Array
    floors: Array
    ceilings: Array
    prices: Array
    penalties: Array  # For each unit beyond a limit.
    heats: Array


@Kernel
def nearest_to_borders(
    ranking: Ranking, amounts: Array, labels: Array, count: int, keys: Array, rows: Array, most: int
) -> None:
    """Keeps, in a heap for each group, the `most` rows that are cheapest to move out of it."""
    for row in range(count):
        best = second = INFINITY
        for at in range(row * ranking.count, (row + 1) * ranking.count):
            cost = ranking.squares[at] + ranking.prices[ranking.ids[at]]
            best, second = min(best, cost), min(second, max(best, cost))
        start = labels[row] * most
        if best - second > keys[start] and amounts[row] > 0:
            keys[start], rows[start] = best - second, row
            sift_down(keys, rows, start, most, 0)


@inline
def _shift(state: Annealing, group: int, amount: int) -> float:
    """Adds to a group's total. Gives the change in the group's own energy."""
    before, floor, ceiling = state.totals[group], state.floors[group], state.ceilings[group]
    after = state.totals[group] = before + amount
    held_before, held_after = min(max(before, floor), ceiling), min(max(after, floor), ceiling)
    beyond = abs(after - held_after) - abs(before - held_before)
    return state.penalties[group] * beyond - state.prices[group] * (held_after - held_before)


@inline
def _choose(state: Annealing, row: int, choice: int) -> float:
    """Moves a row. Gives the change in energy."""
    amount, old, state.chosen[row] = state.amounts[row], state.chosen[row], choice
    change = amount * (state.costs[choice] - state.costs[old])
    change += _shift(state, state.choices[old], -amount)
    return change + _shift(state, state.choices[choice], amount)


@inline
def _other_choice(state: Annealing, row: int, bits: int) -> int:
    """A random one, most often among the row's cheapest."""
    share = (bits & 255) * (bits >> 8 & 255)
    choice = row * state.width + (share * share * (state.width - 1) >> 32)
    return choice + (choice >= state.chosen[row])


@Kernel
def anneal(state: Annealing, first: int, steps: int) -> None:
    """Tries single moves, and pairs in which a row of the receiving group moves on or back."""
    for step in range(first, first + steps):
        bits, more = int(uniform(2 * step) * (1 << 53)), int(uniform(2 * step + 1) * (1 << 53))
        row = shift_right(bits, 25) * state.count >> 28
        old, new = state.chosen[row], _other_choice(state, row, bits)
        giver, taker = state.choices[old], state.choices[new]
        # Nearly exponential, as Metropolis's rule asks, with no logarithm.
        draw = ((more & 255) + 0.5) / 256
        allowed = min(state.heats[giver], state.heats[taker]) * draw * (1 + 3 * draw * draw * draw)
        change, members = _choose(state, row, new), state.starts[taker + 1] - state.starts[taker]
        if change < allowed:
            continue
        if members:
            other = state.starts[taker] + (shift_right(more, 25) * members >> 28)
            was, onward = state.chosen[other], _other_choice(state, other, more >> 8)
            for choice in range(other * state.width, (other + 1) * state.width):
                if state.choices[choice] == giver and bits >> 16 & 3:
                    onward = choice
            if change + _choose(state, other, onward) < allowed:
                continue
            _choose(state, other, was)
        _choose(state, row, old)


def annealed(
    border: Border, totals: Array, limits: tuple[Array, Array], prices: Array, sweeps: int
) -> Array | None:
    """The border rows' groups in the best state found within the limits, if any is found."""
    (count, width), groups, homes = border.choices.shape, len(totals), border.choices[:, 0]
    costs, members = border.costs - border.costs.min(1)[:, None], np.bincount(homes, None, groups)
    slacks = np.partition(costs, 1, axis=1)[:, 1]

    def typical(values: Array) -> Array:
        means = np.bincount(homes, values, groups) / np.maximum(members, 1)
        return np.where(means > 0, means, values.mean() or 1)

    state = Annealing(
        count=count,
        width=width,
        amounts=border.amounts,
        choices=border.choices,
        costs=costs,
        chosen=np.arange(count) * width,
        starts=np.concatenate([[0], np.cumsum(members)]),
        totals=totals.copy(),
        floors=limits[0],
        ceilings=limits[1],
        prices=prices,
        penalties=np.empty(groups),
        heats=np.empty(groups),
    )
    unit_costs, unit_amounts = typical(slacks), np.exp(typical(np.log1p(border.amounts)))
    heats, penalties = np.geomspace(*_HEATS, _STAGES), np.geomspace(*_PENALTIES, _STAGES)
    best, least, steps = None, np.inf, sweeps * count // _STAGES
    for stage in range(_STAGES + 3):
        if np.array_equal(np.clip(state.totals, *limits), state.totals):
            cost = costs.take(state.chosen) @ border.amounts - prices @ (state.totals - totals)
            if cost < least:
                best, least = border.choices.take(state.chosen), cost
        if stage < _STAGES:
            state.heats[:] = heats[stage] * unit_costs * unit_amounts
            state.penalties[:] = penalties[stage] * unit_costs + np.abs(prices) * stage / _STAGES
        else:
            state.heats[:], state.penalties[:] = (
                0,
                _FORBIDDING * (costs.max() + np.ptp(prices) or 1),
            )
        for done in range(0, steps if stage < _STAGES + 2 else 0, _STEPS_AT_ONCE):
            anneal(state, stage * steps + done, min(_STEPS_AT_ONCE, steps - done))
    return best

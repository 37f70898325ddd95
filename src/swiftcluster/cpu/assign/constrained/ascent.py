"""Dual ascent over the rows' candidates: nearly right prices, far sooner than by paths."""

import numpy as np

from swiftcluster.compiler.language import Kernel
from swiftcluster.compiler.team import Team
from swiftcluster.cpu.assign.k_nearest import Ranking
from swiftcluster.cpu.rows import INFINITY
from swiftcluster.numeric import Array, parts_of

_SWEEPS, _SAMPLED_IN_GROUP = 24, 32
_FIRST_GAIN, _GROWTH, _SHRINKAGE = 0.7, 1.25, 0.5
_PART = 4096


@Kernel
def add_totals(
    ranking: Ranking,
    amounts: Array,
    count: int,
    prices: Array,
    totals: Array,
    part: int,
    worker: int,
) -> None:
    for row in range(part * _PART, min(count, (part + 1) * _PART)):
        least, group = INFINITY, 0
        for at in range(row * ranking.count, (row + 1) * ranking.count):
            candidate = ranking.ids[at]
            cost = ranking.squares[at] + prices[candidate]
            least, group = min(least, cost), group + (candidate - group) * (cost < least)
        totals[worker * ranking.slots + group] += amounts[row]


def ascended(
    ranking: Ranking, amounts: Array, limits: tuple[Array, Array], start: Array, team: Team
) -> Array:
    """Better prices than `start`, at which the rows were ranked. The sink's price is 0.

    Each group's step follows its excess, by a gain that grows until the excess changes sign. No
    price moves so far that groups beyond a row's candidates would come to matter much.
    """
    groups, count = ranking.groups, len(amounts)
    some = slice(None, None, 1 + count // (_SAMPLED_IN_GROUP * groups))
    ids, squares = (table.reshape(count, -1)[some] for table in (ranking.ids, ranking.squares))
    costs, members = squares + start[ids], np.bincount(ids[:, 0], minlength=groups)
    margins, reaches = (
        np.where(
            members, np.bincount(ids[:, 0], gaps, groups) / np.maximum(members, 1), np.median(gaps)
        )
        for gaps in (costs[:, 1] - costs[:, 0], costs[:, -1] - costs[:, 0])
    )
    prices, totals = start.copy(), np.zeros((team.threads, ranking.slots), np.int64)
    call, share = add_totals.bind(ranking, amounts, count, prices, totals), amounts.sum() / groups
    gains, before, best, least = _FIRST_GAIN * margins, np.zeros(groups), start, np.inf
    for _ in range(_SWEEPS):
        totals[:] = 0
        team.run(call, parts_of(count, _PART), count * ranking.count)
        below, above = ((totals.sum(0)[:groups] - limit) / share for limit in limits)
        excess = np.where(
            (prices > 0) | (above > 0) & (prices == 0), above, below * ((prices < 0) | (below < 0))
        )
        if (amiss := np.abs(excess).sum()) < least:
            best, least = prices.copy(), amiss
        gains *= np.where(
            excess * before < 0, _SHRINKAGE, np.where(excess * before > 0, _GROWTH, 1)
        )
        raised, lowered = (prices + gains * each.clip(-1, 1) for each in (above, below))
        moved, before = np.maximum(raised, 0) + np.minimum(lowered, 0), excess
        prices[:] = moved.clip(start - 2 * reaches, start + 2 * reaches)
    return best

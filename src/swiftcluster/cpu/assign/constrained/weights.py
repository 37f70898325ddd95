"""The assigner for weight limits: the flow, rounded to whole rows and then improved."""

import math
from typing import NamedTuple

import numpy as np

from swiftcluster.core.limits import GroupLimits, WeightLimitError, evenly_packed
from swiftcluster.cpu.assign.constrained.annealing import Border, annealed, nearest_to_borders
from swiftcluster.cpu.assign.constrained.sizes import SizeAssigner
from swiftcluster.cpu.assign.exact import ExactAssigner
from swiftcluster.cpu.assign.k_nearest import KNearest
from swiftcluster.cpu.block import CpuBlock
from swiftcluster.cpu.opening import open_block
from swiftcluster.cpu.rows import own_distances
from swiftcluster.numeric import Array

_ROUNDING = 1e-11  # Covers what any order of adding up the weights rounds away.


class AnnealingEffort(NamedTuple):
    rows: int  # In each group.
    choices: int  # For each row.
    sweeps: int


# Each is tried only if those before it found no way.
_EFFORTS = AnnealingEffort(40, 3, 150), AnnealingEffort(96, 5, 400), AnnealingEffort(256, 12, 800)
_SOLVED_EXACTLY = 100_000  # Rows. With more, a flow that is within its tolerance will do.
_FEWEST_STEPS, _MOST_STEPS = 150_000, 30_000_000


def _in_whole_numbers(weights: Array, limits: GroupLimits) -> tuple[Array, list[GroupLimits]]:
    """The weights and the limits in a unit so small that the flow needs no fractions.

    If sums of the weights are rounded, the limits come in two forms: first just inside the real
    ones, where there is room, and then just outside.
    """
    total = float(weights.sum())
    shift = 60 - math.frexp(total)[1]
    scaled = np.ldexp(weights, shift)
    amounts = np.where(weights > 0, np.maximum(np.rint(scaled), 1), 0).astype(np.int64)
    floors, ceilings = limits.floors, np.minimum(limits.ceilings, 2 * total)
    forms = [(floors, ceilings)]
    if (amounts & 255).any():
        forms = [(floors * (1 - _ROUNDING), ceilings * (1 + _ROUNDING))]
        # A floor that only keeps a group from being empty must still admit the lightest row.
        raised = np.where(
            floors > weights[weights > 0].min(), floors * (1 + _ROUNDING), forms[0][0]
        )
        lowered = ceilings * (1 - _ROUNDING)
        if raised.sum() < total * (1 - _ROUNDING) and lowered.sum() > total * (1 + _ROUNDING):
            forms.insert(0, (raised, lowered))
    return amounts, [
        GroupLimits(
            np.ceil(np.ldexp(least, shift)).astype(np.int64),
            np.floor(np.ldexp(most, shift)).astype(np.int64),
        )
        for least, most in forms
    ]


class WeightAssigner(SizeAssigner):
    """It keeps its last labels unless it finds cheaper ones, so a descent never gets worse."""

    name = "minimum-cost flow within the weight limits"

    def __init__(self, direct: ExactAssigner, block: CpuBlock, limits: GroupLimits) -> None:
        assert block.weights is not None
        amounts, self._forms = _in_whole_numbers(block.weights, limits)
        super().__init__(direct, block, self._forms[0], amounts)
        self._weights = block.weights
        self._kept: Array | None = None
        self._margin = 0  # By which the flow stays inside the limits, to leave room for rounding.
        if block.count >= _SOLVED_EXACTLY:
            self.exactly = False
            self._widen_margin(int(np.average(amounts, weights=block.weights) * 3))

    @property
    def _limits(self) -> tuple[Array, Array]:
        return self._forms[0][:2]

    def assign(self, centers: Array) -> None:
        if self._kept is not None and np.allclose(centers, self._centers, 1e-13, 0):
            self._labels[:] = self._kept  # A search by chance might now leave settled means.
            return self._direct.lay_out(centers)
        found = False
        for effort in _EFFORTS[: 3 if self._kept is None else 2]:
            super().assign(centers)
            if self._direct.rows.unusable[0]:
                return None
            if found := self._improve(effort):
                break
            self._widen_margin(max(3 * self._margin, int(self._amounts[self._amounts > 0].mean())))
        if not found and self._kept is None and len(self._forms) > 1:
            del self._forms[0]
            self._widen_margin(0)
            return self.assign(centers)
        if not found:
            groups = len(centers)
            packed = evenly_packed(self._weights, groups) if self._kept is None else self._kept
            np.copyto(self._labels, packed, where=self._amounts > 0)
            if not self._improve(_EFFORTS[1]):
                raise WeightLimitError.of(None, self._weights, groups)
        if self._kept is not None and self._cost(self._kept) <= self._cost(self._labels):
            np.copyto(self._labels, self._kept, where=self._amounts > 0)
        self._kept = self._labels.copy()
        return None

    def prices(self) -> Array:
        return self.transport.relative_prices()

    def _widen_margin(self, margin: int) -> None:
        (floors, ceilings), total = self._limits, int(self._amounts.sum())
        self._margin = min(margin, total)
        # Half the room on either side is left, so that the flow stays feasible.
        below, above = total - sum(floors.tolist()), sum(ceilings.tolist()) - total
        margins = np.minimum(self._margin, (ceilings - floors) // 2)
        self.transport.limits[0][:] = floors + np.minimum(margins, below // (2 * len(floors)))
        self.transport.limits[1][:] = ceilings - np.minimum(margins, above // (2 * len(floors)))

    def _own_squares(self, rows: object, labels: Array) -> Array:
        out, cost = np.empty(len(labels)), 2 + self._block.cells / self._block.count / 6
        arguments = rows, labels, self._centers, out
        self._direct.team.split(own_distances, *arguments, count=len(labels), cost=cost)
        return out

    def _cost(self, labels: Array) -> float:
        return float(np.einsum("i,i", self._own_squares(self._direct.rows, labels), self._weights))

    def _improve(self, effort: AnnealingEffort) -> bool:
        """Moves rows near the borders. Says whether the limits then hold."""
        block, labels, groups = self._block, self._labels, len(self._centers)
        if groups == 1:
            return True
        most, prices = min(effort.rows, block.count), self.transport.relative_prices()
        keys, rows = np.full(groups * most, -np.inf), np.full(groups * most, -1)
        ranking = self.transport.ranking
        nearest_to_borders(ranking, self._amounts, labels, block.count, keys, rows, most)
        rows = rows[rows >= 0]
        near = open_block(block.values[rows], None, block.team, gaps=block.gaps, once=True)
        count, homes = min(effort.choices + 1, groups), labels[rows]
        finder = KNearest(near.exact_assigner(), groups, count, keep=False)
        ids, squares = finder.find(self._centers, prices)
        # Each row's own group, then the cheapest others.
        others = (ids == homes[:, None]).argsort(stable=True)[:, :-1]
        choices = np.column_stack([homes, np.take_along_axis(ids, others, 1)])
        own = self._own_squares(near.rows, homes)
        costs = np.column_stack([own, np.take_along_axis(squares, others, 1)]) + prices[choices]
        totals = np.zeros(groups, np.int64)
        np.add.at(totals, labels, self._amounts)
        sweeps = max(
            effort.sweeps, effort.sweeps * _FEWEST_STEPS // (_EFFORTS[0].sweeps * len(rows))
        )
        sweeps = min(sweeps, max(_EFFORTS[0].sweeps, _MOST_STEPS // len(rows)))
        border = Border(self._amounts[rows], choices, costs)
        chosen = annealed(border, totals, self._limits, prices, sweeps)
        if chosen is not None:
            labels[rows] = chosen
        return chosen is not None

"""Limits on the groups' totals, and what to say when weight limits are not met."""

import decimal
import heapq
import math
from typing import NamedTuple

import numpy as np

from swiftcluster.numeric import Array


class GroupLimits(NamedTuple):
    """The least and the most that each group may hold."""

    floors: Array
    ceilings: Array
    weighted: bool = False  # If not, they count the rows of weight above 0.


def evenly_packed(weights: Array, groups: int) -> Array:
    """Labels that give each row, heaviest first, to the lightest group so far (Graham's rule).

    >>> evenly_packed(np.array([1, 5, 3, 2]), 2).tolist()
    [0, 0, 1, 1]
    """
    order, totals = np.argsort(-weights, kind="stable"), [(0, group) for group in range(groups)]
    labels = np.empty(len(weights), np.int32)
    labels[order] = [
        heapq.heapreplace(totals, (totals[0][0] + weight, totals[0][1]))[1]
        for weight in weights[order].tolist()
    ]
    return labels


def figure(weight: float) -> str:
    """
    >>> figure(16_391_555.25), figure(0.1 + 0.2)
    ('16,391,555.25', '0.3')
    """
    return f"{weight:,.12g}"


def _outwards(total: float, rounding: float, up: bool) -> float:
    """Five digits, beyond a sum and its relative rounding."""
    context = decimal.Context(5, decimal.ROUND_CEILING if up else decimal.ROUND_FLOOR)
    return float(context.create_decimal_from_float(total * (1 + rounding if up else 1 - rounding)))


class WeightLimitError(ValueError):
    """Weight limits that cannot be met, or for which no way was found.

    Attributes:
        cause: Why they cannot be met. None if that is not known.
        row, heaviest: The heaviest row's number, and its weight.
        share: All the weight over the number of groups.
        workable: (smallest, largest) limits for which there is a way.
    """

    def __init__(
        self,
        cause: str | None,
        row: int,
        heaviest: float,
        share: float,
        workable: tuple[float, float],
    ) -> None:
        super().__init__(cause, row, heaviest, share, workable)
        self.cause, self.row, self.heaviest = cause, row, heaviest
        self.share, self.workable = share, workable

    @classmethod
    def of(cls, cause: str | None, weights: Array, groups: int) -> "WeightLimitError":
        totals = np.bincount(evenly_packed(weights, groups), weights, groups)
        rounding, ends = 1e-9 * bool((weights % 1).any()), np.sort(totals).tolist()
        workable = _outwards(ends[0], rounding, False), _outwards(ends[-1], rounding, True)
        row = int(weights.argmax())
        return cls(cause, row, float(weights[row]), math.fsum(totals) / groups, workable)

    def worded(self, row: str, remedy: str) -> str:
        """The message, with a front end's own words for the heaviest row and the limits."""
        verdict = (
            f"the weight limits cannot be met: {self.cause}"
            if self.cause
            else "no way was found to meet the weight limits without splitting a row, "
            "though there may be one"
        )
        return f"{verdict}. The heaviest is {row}, at {figure(self.heaviest)}; {remedy} would work"

    def __str__(self) -> str:
        smallest, largest = self.workable
        return self.worded(f"row {self.row}", f"group_weight=({smallest:.12g}, {largest:.12g})")

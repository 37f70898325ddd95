"""The rules that end a descent."""

import enum
import math
import numbers
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple, Self


class StopReason(enum.StrEnum):
    """Why a descent ended."""

    CONVERGED = "converged"
    NEGLIGIBLE_CHANGE = "negligible_change"
    DISTANCE_CHANGE = "distance_change"
    CENTER_SHIFT = "center_shift"
    ITERATIONS = "iterations"
    RUN_TIME = "run_time"


def _real(value: float, name: str, largest: float, remedy: str) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a number, not {type(value).__name__}")
    if not 0 <= float(value) <= largest:
        raise ValueError(f"{name} is {value}; {remedy}")
    return float(value)


@dataclass(frozen=True, repr=False)
class StopRule:
    """A condition that ends a run. Make one with a class method; a run ends when any is met.

    >>> StopRule.iterations(15)
    StopRule.iterations(15)
    """

    reason: StopReason
    limit: float

    @classmethod
    def distance_change(cls, percent: float) -> Self:
        """Stop when (previous - current) / current distance falls below this fraction."""
        remedy = "give a fraction from 0.0 to 1.0, such as 0.01 for one percent"
        return cls(StopReason.DISTANCE_CHANGE, _real(percent, "the distance change", 1, remedy))

    @classmethod
    def iterations(cls, maximum: int) -> Self:
        """Stop after this many iterations."""
        if isinstance(maximum, bool) or not isinstance(maximum, numbers.Integral):
            raise TypeError(f"the number of iterations must be a whole number, not {maximum!r}")
        if maximum < 1:
            raise ValueError(f"the number of iterations is {maximum}; give 1 or more")
        return cls(StopReason.ITERATIONS, int(maximum))

    @classmethod
    def run_time(cls, seconds: float) -> Self:
        """Stop when this long has passed since `run` was called. One iteration always finishes."""
        return cls(StopReason.RUN_TIME, _real(seconds, "the run time", math.inf, "give 0 or more"))

    @classmethod
    def center_shift(cls, squared: float) -> Self:
        """Stop when the squared distances that the centres move add up to this or less."""
        limit = _real(squared, "the centre shift", math.inf, "give 0 or more")
        return cls(StopReason.CENTER_SHIFT, limit)

    def __repr__(self) -> str:
        return f"StopRule.{self.reason}({self.limit})"


# The default test: a descent that has passed over this many rows stops once an iteration
# improves the distance by less than this fraction. So a small table reaches a fixed point.
_PATIENT_ROWS, _NEGLIGIBLE = 2_000_000, 1e-5


class Limits(NamedTuple):
    """A collection of rules, reduced to the one of each kind that is met first."""

    iterations: float = math.inf
    change: float | None = None
    shift: float | None = None
    seconds: float = math.inf
    with_default_test: bool = False  # The rules add to the default test, and do not replace it.
    least_gain: float = 0  # Where passes are dear, the default test also ends on a smaller `gain`.

    @classmethod
    def of(cls, rules: Iterable[StopRule]) -> Self:
        limits: dict[StopReason, float] = {}
        for rule in rules:
            first = min if rule.reason in (StopReason.ITERATIONS, StopReason.RUN_TIME) else max
            limits[rule.reason] = first(rule.limit, limits.get(rule.reason, rule.limit))
        return cls(
            limits.get(StopReason.ITERATIONS, math.inf),
            limits.get(StopReason.DISTANCE_CHANGE),
            limits.get(StopReason.CENTER_SHIFT),
            limits.get(StopReason.RUN_TIME, math.inf),
        )

    @property
    def spell_out_descent(self) -> bool:
        """Whether the rules replace the default convergence test."""
        return self.iterations < math.inf or self.change is not None or self.shift is not None

    @property
    def keep_default_test(self) -> bool:
        return self.with_default_test or not self.spell_out_descent

    def reason(
        self, iteration: int, change: float | None, shift: float, gain: float, rows: int
    ) -> StopReason | None:
        """The rule that this iteration meets, time aside.

        `gain` is the share of the inertia that moving the centres to their means removes.
        """
        tired = self.keep_default_test and iteration * rows >= _PATIENT_ROWS
        if self.keep_default_test and gain < self.least_gain:
            return StopReason.NEGLIGIBLE_CHANGE
        if change is not None:
            if self.change is not None and change < self.change:
                return StopReason.DISTANCE_CHANGE
            # Rounding can swap a tied row back and forth for ever, but cannot keep gaining.
            cycling = change <= 0 and iteration >= 1000 and self.iterations == math.inf
            if cycling or (tired and change < _NEGLIGIBLE):
                return StopReason.NEGLIGIBLE_CHANGE
        if self.shift is not None and shift <= self.shift:
            return StopReason.CENTER_SHIFT
        return StopReason.ITERATIONS if iteration >= self.iterations else None

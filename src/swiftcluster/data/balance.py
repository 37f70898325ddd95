"""The options that limit the groups: `group_size`, `group_weight` and `balance`."""

import math
import numbers
from typing import Any, NamedTuple, Self

from swiftcluster.core.problem import Problem
from swiftcluster.data import options
from swiftcluster.errors import Option, OptionError

LIMIT_OPTIONS = "group_size", "group_weight", "balance"


class AskedLimits(NamedTuple):
    """One of those options, already checked."""

    option: Option
    value: Any

    @classmethod
    def of(cls, group_size: Any, group_weight: Any, balance: Any) -> Self | None:
        values = zip(map(Option, LIMIT_OPTIONS), (group_size, group_weight, balance), strict=True)
        given = [(option, value) for option, value in values if value is not None]
        if len(given) > 1:
            raise OptionError(given[0][0], " cannot be combined with ", given[1][0], "; give one")
        if not given:
            return None
        (option, value), checks = given[0], (options.as_size_limits, _as_weights, _as_fraction)
        return cls(option, checks[LIMIT_OPTIONS.index(option.name)](value))

    @property
    def setting(self) -> Any:
        """As a checkpoint knows it."""
        return self.value if self.option.name == "group_size" else (self.option.name, self.value)

    def applied(self, problem: Problem, rows: int, weight: float | None) -> Problem:
        """`weight` is that of all the rows, if they have weights."""
        name, limits = self.option.name, self.value
        if name == "balance":
            share = (rows if weight is None else weight) / problem.groups
            limits = max(share * (1 - limits), 0), share * (1 + limits)
            if weight is None:  # Whole rows may not come as near as that.
                limits = min(limits[0], math.floor(share)), max(limits[1], math.ceil(share))
        if weight is not None:
            return problem._replace(group_weight=limits) if limits != (0, math.inf) else problem
        if name != "group_size":
            limits = math.ceil(limits[0]), math.floor(min(limits[1], max(rows, limits[0] + 1)))
            if limits[0] > limits[1]:
                raise OptionError(self.option, " allows no whole number of rows; widen it")
        return problem._replace(group_size=options.feasible_sizes(limits, rows, problem.groups))


def _as_number(value: Any, option: Option) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"{option} takes numbers, not {value!r:.40}")
    if not float(value) >= 0:
        raise OptionError(option, f" has {value}; give 0 or more")
    return float(value)


def _as_fraction(value: Any) -> float:
    if (fraction := _as_number(value, Option("balance"))) > 1:
        raise OptionError(Option("balance"), f" is {value}; give a fraction, such as 0.05 for 5%")
    return fraction


def _as_weights(limits: Any) -> tuple[float, float]:
    option = Option("group_weight")
    try:
        smallest, largest = limits
    except (TypeError, ValueError):
        raise TypeError(
            f"group_weight must be (smallest, largest), such as (None, 500), not {limits!r:.40}"
        ) from None
    smallest = 0.0 if smallest is None else _as_number(smallest, option)
    largest = math.inf if largest is None else _as_number(largest, option)
    if smallest > largest or smallest == math.inf:
        raise OptionError(option, f" asks for at least {smallest:g} but at most {largest:g}")
    return smallest, largest

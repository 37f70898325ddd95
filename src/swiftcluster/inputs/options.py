"""The options of `ClusterModel` that do not depend on the kind of data."""

import numbers
from collections.abc import Collection, Iterable
from typing import Any

from swiftcluster.solver.stopping import StopRule

REFINEMENTS = ("auto", "off", "standard", "thorough")


def positive_count(value: Any, name: str) -> int:
    if type(value) is not int and (
        isinstance(value, bool) or not isinstance(value, numbers.Integral)
    ):
        raise TypeError(f"{name} must be a whole number, not {value!r:.40}")
    if value < 1:
        raise ValueError(f"{name} is {value}; give 1 or more")
    return int(value)


def one_of(value: Any, choices: Collection[str], name: str) -> str:
    if not isinstance(value, str) or value not in choices:
        listed = ", ".join(f'"{choice}"' for choice in choices)
        raise ValueError(f"{name} is {value!r:.40}; choose one of {listed}")
    return value


def as_rules(rules: StopRule | Iterable[StopRule] | None) -> tuple[StopRule, ...]:
    if rules is None:
        return ()
    listed = tuple(rules) if isinstance(rules, Iterable) else (rules,)
    if not all(isinstance(rule, StopRule) for rule in listed):
        raise TypeError(
            f"stopping_rules must be StopRule objects, such as [StopRule.iterations(15)], "
            f"not {rules!r:.60}"
        )
    return listed

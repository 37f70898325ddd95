"""The options of `ClusterModel` that do not depend on the kind of data."""

import numbers
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from swiftcluster.core.stopping import StopRule
from swiftcluster.errors import Option, OptionError

REFINEMENTS = ("auto", "off", "standard", "thorough")
METRICS, SCALES, MISSING = (
    ("euclidean", "cosine", "geographic"),
    ("none", "standard", "auto"),
    ("error", "ignore"),
)


def positive_count(value: Any, name: str, least: int = 1) -> int:
    if type(value) is not int and (
        isinstance(value, bool) or not isinstance(value, numbers.Integral)
    ):
        raise TypeError(f"{name} must be a whole number, not {value!r:.40}")
    if value < least:
        raise ValueError(f"{name} is {value}; give {least} or more")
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


def as_names(names: Any, option: str) -> tuple[str, ...]:
    """Column names as text, so that they mean the same in every library and in a model file."""
    if isinstance(names, str | numbers.Integral) and not isinstance(names, bool):
        return (str(names),)
    if not isinstance(names, Iterable):
        raise TypeError(f"{option} must be a list of column names, not {names!r:.40}")
    texts = tuple(map(str, names))
    if len(set(texts)) < len(texts):
        twice = Counter(texts).most_common(1)[0][0]
        raise ValueError(f"{option} has the name {twice!r} more than once; make the names differ")
    return texts


def as_codes(codes: Any) -> tuple[str, ...]:
    """One or more numbers or words, as text."""
    if codes is None:
        return ()
    codes = [codes] if isinstance(codes, str | numbers.Real) else codes
    if isinstance(codes, Mapping) or not isinstance(codes, Iterable):
        raise TypeError(f"missing_values must be a list, such as [99, -1], not {codes!r:.40}")
    return tuple(dict.fromkeys(str(code).strip().removesuffix(".0") for code in codes))


def as_answers(ordered: Any) -> list[tuple[str, ...]] | dict[str, tuple[str, ...]]:
    """A list of answers, several such lists, or a mapping from columns to lists."""

    def scale(answers: Any) -> tuple[str, ...]:
        if isinstance(answers, str | set | frozenset) or not isinstance(answers, Iterable):
            raise TypeError(
                f'ordered must list answers, such as ["Low", "Medium", "High"], not {answers!r:.40}'
            )
        return tuple(map(str, answers))

    if isinstance(ordered, Mapping):
        return {str(name): scale(answers) for name, answers in ordered.items()}
    if isinstance(ordered, list | tuple) and all(isinstance(a, list | tuple) for a in ordered):
        return list(map(scale, ordered))
    return [] if ordered is None else [scale(ordered)]


def as_size_limits(limits: Any) -> tuple[int | None, int | None]:
    try:
        smallest, largest = limits
    except (TypeError, ValueError):
        raise TypeError(
            f"group_size must be (smallest, largest), such as (10, None), not {limits!r:.40}"
        ) from None
    return (
        None if smallest is None else positive_count(smallest, "the smallest group_size", 0),
        None if largest is None else positive_count(largest, "the largest group_size"),
    )


def feasible_sizes(
    limits: tuple[int | None, int | None], rows: int, groups: int
) -> tuple[int, int] | None:
    """The limits in the solver's form, or None if they limit nothing."""
    smallest, largest = limits[0] or 0, rows if limits[1] is None else limits[1]
    if limits[1] is not None and smallest > largest:
        raise OptionError(Option("group_size"), f" is {limits}; give the smallest size first")
    if groups * largest < rows:
        raise ValueError(
            f"{groups} groups of at most {largest} rows cannot hold the data: {groups} x {largest} "
            f"< {rows}; allow {-(-rows // groups)} rows or more, or ask for more groups"
        )
    if groups * smallest > rows:
        raise ValueError(
            f"the data cannot fill {groups} groups of at least {smallest} rows: {groups} x "
            f"{smallest} > {rows}; require {rows // groups} rows or fewer, or ask for fewer groups"
        )
    return (smallest, min(largest, rows)) if smallest or largest < rows else None

"""A digest of the source that one variant of a kernel is compiled from."""

import hashlib
from collections.abc import Callable, Iterator
from typing import Any


def fingerprint(function: Callable[..., Any], kinds: tuple[Any, ...]) -> str:
    """It covers the kernel's bytecode, and that of each helper and constant that it reaches."""
    records = list(dict.fromkeys(_records(kinds)))
    parts: list[Any] = [kinds, [(record.fields, record.any_arrays) for record in records]]
    reached = [function]
    for each in reached:  # It grows on the way.
        code = each.__code__
        parts += [code.co_code, code.co_consts, code.co_names, code.co_argcount]
        parts += [getattr(each, "is_inlined", None), each.__annotations__]
        for name in code.co_names:
            value = each.__globals__.get(name)
            if hasattr(value, "is_inlined"):
                dispatch = getattr(value, "dispatch", None)
                helpers: Any = map(dispatch, records) if dispatch else [value]
                reached += [helper for helper in dict.fromkeys(helpers) if helper not in reached]
            elif isinstance(value, int | float):
                parts.append(value)
            else:
                parts.append(getattr(value, "_fields", None))
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def _records(kinds: tuple[Any, ...]) -> Iterator[Any]:
    for kind in kinds:
        if hasattr(kind, "record"):
            yield kind.record
            yield from _records(kind.kinds)

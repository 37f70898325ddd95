"""Which compiled variant of a kernel serves a call, and which variants there are.

A call's *signature* is the kinds of its arguments, with `*` for each `Hint`, `AnyArray` and
`Choices`. A *case* fills some of those in, by name. A *variant* is a signature with one of its
kernel's cases applied; what the case leaves out is read at run time. So however types, widths and
strides are combined, a call reaches one of a few variants, and all give the same results.

Kinds here are words: `f8` for an array, `int`, `float`, `any`, or a number that is compiled in.
"""

import hashlib
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from swiftcluster.compiler.kinds import ANY, AnyArray, Choices, Hint, RecordKind

Kinds = tuple[Any, ...]
# From `field` or `record.field`, where `record` is an argument or field, to a number or a dtype.
Case = Mapping[str, Any]

OPEN = "*"
GENERAL: list[Case] = [{}]


def crossed(*lists: Sequence[Case]) -> list[Case]:
    """Every way to join one case from each list."""
    return [
        {name: value for case in cases for name, value in case.items()}
        for cases in itertools.product(*lists)
    ]


class Slot(NamedTuple):
    """An argument of a kernel, or a field of one at any depth."""

    owner: str
    name: str
    annotation: Any
    kind: Any

    @property
    def choices(self) -> tuple[int, ...]:
        note = getattr(self.annotation, "__metadata__", [None])[0]
        return note.values if isinstance(note, Choices) else ()

    @property
    def is_open(self) -> bool:
        return self.annotation is Hint or self.annotation is AnyArray or bool(self.choices)

    @property
    def is_stray(self) -> bool:
        is_constant = isinstance(self.kind, str) and self.kind.lstrip("-").isdigit()
        return is_constant and not self.is_open

    def wanted_by(self, case: Case) -> str | None:
        value = case.get(f"{self.owner}.{self.name}", case.get(self.name))
        if value is None:
            return None
        return str(int(value)) if isinstance(value, int) else _word(np.dtype(value))


def _word(kind: Any) -> str:
    if isinstance(kind, np.dtype):
        return f"{kind.kind}{kind.itemsize}"
    return kind if isinstance(kind, str) else kind.__name__


def slots_of(owner: Any, kinds: Kinds, name: str = "") -> Iterator[Slot]:
    """Depth first, for a kernel or a record class. A record comes before its fields."""
    for (field, annotation), kind in zip(owner.annotations.items(), kinds, strict=False):
        if isinstance(kind, RecordKind):
            yield Slot(name, field, annotation, kind)
            yield from slots_of(kind.record, kind.kinds, field)
        else:
            yield Slot(name, field, annotation, _word(kind))


def _changed(owner: Any, kinds: Kinds, change: Callable[[Slot], str], name: str = "") -> Kinds:
    return tuple(
        kind.record.kind_with(_changed(kind.record, kind.kinds, change, field))
        if isinstance(kind, RecordKind)
        else change(Slot(name, field, annotation, _word(kind)))
        for (field, annotation), kind in zip(owner.annotations.items(), kinds, strict=False)
    )


def _cases(kernel: Any, slots: list[Slot]) -> Sequence[Case]:
    """The kernel's own, or else the usual ones of its records and then the general one."""
    if kernel.cases is not None:
        return kernel.cases
    records = [slot for slot in slots if isinstance(slot.kind, RecordKind)]
    return [*crossed(*(slot.kind.record.usual_cases(slot.name) for slot in records)), *GENERAL]


def _fits(case: Case, slots: list[Slot]) -> bool:
    return all(slot.kind == OPEN or slot.wanted_by(case) in (None, slot.kind) for slot in slots)


def _applied(kernel: Any, kinds: Kinds, case: Case) -> Kinds:
    def filled(slot: Slot) -> str:
        if slot.annotation is Hint or slot.annotation is AnyArray:
            return slot.wanted_by(case) or ("int" if slot.annotation is Hint else ANY)
        return slot.wanted_by(case) or slot.kind

    return _changed(kernel, kinds, filled)


def signature_of(kernel: Any, kinds: Kinds) -> Kinds:
    return _changed(kernel, kinds, lambda slot: OPEN if slot.is_open else slot.kind)


def without_strays(kernel: Any, kinds: Kinds) -> Kinds:
    """With a plain number for each Constant whose annotation does not provide for one."""
    return _changed(kernel, kinds, lambda slot: "int" if slot.is_stray else slot.kind)


def variant_for(kernel: Any, kinds: Kinds) -> Kinds:
    """By the first case that fits a call. If none does, everything in the call is compiled in."""
    slots = list(slots_of(kernel, kinds))
    for case in _cases(kernel, slots):
        if _fits(case, slots):
            return _applied(kernel, kinds, case)
    return _changed(kernel, kinds, lambda slot: slot.kind)


def variants_of(kernel: Any, signature: Kinds) -> list[Kinds]:
    slots, found = list(slots_of(kernel, signature)), []
    for case in _cases(kernel, slots):
        free = {s.name: s.choices for s in slots if s.choices and s.wanted_by(case) is None}
        choices = ([{name: value} for value in values] for name, values in free.items())
        if _fits(case, slots):
            found += [_applied(kernel, signature, whole) for whole in crossed([case], *choices)]
    return list(dict.fromkeys(found))


def spelled(kernel: Any, kinds: Kinds) -> str:
    """A signature or a variant as a line of text."""
    function = kernel.function
    return f"{function.__module__}.{function.__name__}({' '.join(map(str, kinds))})"


def symbol_of(kernel: Any, variant: Kinds) -> str:
    digest = hashlib.sha256(spelled(kernel, variant).encode()).hexdigest()
    return f"{kernel.function.__name__}_{digest[:16]}"

"""The list of signatures that the package calls its kernels with. A wheel holds their variants.

`make signatures` extends it while tests run, and then runs this module to tidy it.
"""

import functools
import importlib
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from swiftcluster.compiler import variants
from swiftcluster.compiler.kinds import RecordKind
from swiftcluster.compiler.language import Kernel, Record
from swiftcluster.compiler.loader import unlisted_error
from swiftcluster.compiler.variants import Kinds

_PACKAGE = Path(__file__).parent.parent
LIST = _PACKAGE / "signatures.txt"


@functools.cache
def declared() -> tuple[dict[str, Kernel], dict[str, type[Record]]]:
    """Every kernel of the package by its full name, and every record by its own."""
    kernels, records = {}, {}
    for path in sorted(_PACKAGE.rglob("*.py")):
        if re.search(r"(?m)^@Kernel|^class \w+\(Record\)", path.read_text("utf-8")):
            name = ".".join(path.relative_to(_PACKAGE.parent).with_suffix("").parts)
            for value in vars(importlib.import_module(name)).values():
                if isinstance(value, Kernel):
                    kernels[f"{value.function.__module__}.{value.function.__name__}"] = value
                elif isinstance(value, type) and issubclass(value, Record):
                    records[value.__name__] = value
    return kernels, records


def _kinds(words: Iterator[str]) -> Kinds:
    kinds: list[Any] = []
    while (word := next(words)) != ")":
        if word.endswith("("):
            record, fields = declared()[1][word[:-1]], _kinds(words)
            if len(fields) != len(record.fields):
                raise LookupError(word)
            kinds.append(record.kind_with(fields))
        else:
            kinds.append(word)
    return tuple(kinds)


def _agrees(slot: variants.Slot) -> bool:
    if isinstance(slot.kind, RecordKind):
        return slot.annotation not in (int, float) and not slot.is_open
    is_int = slot.kind == "int" or slot.is_stray
    return slot.is_open == (slot.kind == variants.OPEN) and (is_int or slot.annotation is not int)


def parsed(line: str) -> tuple[Kernel, Kinds] | None:
    """None if the line no longer describes a kernel."""
    words = iter(re.findall(r"[^ ()]+\(?|\)", line))
    try:
        kernel, signature = declared()[0][next(words)[:-1]], _kinds(words)
    except (LookupError, StopIteration):
        return None
    supplied = len(kernel.annotations) - len(signature)  # The part and the worker.
    current = 0 <= supplied <= 2 and all(map(_agrees, variants.slots_of(kernel, signature)))
    return (kernel, signature) if current else None


def lines() -> list[str]:
    return LIST.read_text("utf-8").splitlines()


def faults() -> list[str]:
    """What would leave a wheel without a variant that it needs."""
    found, unlisted = [], {kernel: name for name, kernel in declared()[0].items()}
    for line in lines():
        if (entry := parsed(line)) is None:
            found.append(f"{line.partition('(')[0]} has changed; run `make signatures`")
            continue
        unlisted.pop(entry[0], None)
        found += [
            f"{line.partition('(')[0]}: annotate `{slot.name}` as a Hint or with Choices"
            for slot in variants.slots_of(*entry)
            if slot.is_stray
        ]
    found += [f"{name} is not listed; run `make signatures`" for name in unlisted.values()]
    return list(dict.fromkeys(found))


def listed_variants() -> list[tuple[Kernel, Kinds]]:
    if found := faults():
        raise RuntimeError("\n".join(found))
    entries = filter(None, map(parsed, lines()))
    each = ((kernel, v) for kernel, kinds in entries for v in variants.variants_of(kernel, kinds))
    return list(dict.fromkeys(each))


def check(kernel: Kernel, kinds: Kinds, variant: Kinds) -> None:
    """Obeys SWIFTCLUSTER_UNLISTED: `refuse` a call that a wheel could not serve, or `add` it."""
    signature = variants.signature_of(kernel, kinds)
    line = variants.spelled(kernel, signature)
    if not line.startswith(f"{_PACKAGE.name}."):
        return
    known = line in lines()
    if not known and os.environ["SWIFTCLUSTER_UNLISTED"] == "add":
        with LIST.open("a", encoding="utf-8", newline="\n") as listing:
            listing.write(line + "\n")
        known = True
    if not known or variant not in variants.variants_of(kernel, signature):
        raise unlisted_error(kernel, variant)


if __name__ == "__main__":
    LIST.write_text("".join(f"{line}\n" for line in sorted({*filter(parsed, lines())})), "utf-8")
    if unsolved := faults():
        sys.exit("\n".join(unsolved))
    print(len(lines()), "signatures,", len(listed_variants()), "variants on this CPU")

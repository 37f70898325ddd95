"""The kinds of a kernel's arguments, and the annotations that say which are compiled in."""

from typing import Annotated, Any, NamedTuple

import numpy as np

from swiftcluster.numeric import Array

Literal = Annotated[int, "stays a compile-time number inside the helper that takes it"]
Hint = Annotated[int, "a Constant here is compiled in only where one of the kernel's cases asks"]
AnyArray = Annotated[Array, "a record's field that is only read; its type is treated as a Hint"]

# An `AnyArray` whose type is not compiled in is told by one of these. The low bits are its size.
ELEMENT_CODES = {
    np.dtype(name): 16 * place + int(name[1])
    for place, name in enumerate(["f8", "f4", "f2", "i8", "i4", "i2", "i1", "u8", "u4", "u2", "u1"])
}
ANY = "any"


class Choices(NamedTuple):
    """In `Annotated[int, Choices((8, 16))]`: every value of a Constant that must be compiled in.

    Within one call, all such arguments and fields of one name have the same value.
    """

    values: tuple[int, ...]


class RecordKind:
    """A record class with the kinds of its fields. There is one object for each combination."""

    def __init__(self, record: Any, kinds: tuple[Any, ...]) -> None:
        self.record, self.kinds = record, kinds

    def __repr__(self) -> str:
        return f"{self.record.__name__}({' '.join(map(str, self.kinds))})"

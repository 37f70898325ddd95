"""Declaring kernels, and calling them.

A kernel takes arrays, numbers and records. It sees an array as a flat run of elements from its
first one, allocates nothing and raises nothing. It is compiled once for each combination of
argument types and constants.
"""

import array
import struct
from collections.abc import Callable, Iterable
from typing import Annotated, Any, ClassVar, TypeVar, dataclass_transform

import numpy as np

from swiftcluster.compiler import cache
from swiftcluster.numeric import Array

Function = TypeVar("Function", bound=Callable[..., Any])

_DOUBLE, _WORD = struct.Struct("d"), struct.Struct("q")


class Constant(int):
    """A whole number that is compiled into the kernel, so that loops unroll and branches fold."""


Literal = Annotated[int, "stays a compile-time number inside the helper that takes it"]


class RecordKind:
    """A record class with the kinds of its fields. There is one object for each combination."""

    def __init__(self, record: type["Record"], kinds: tuple[Any, ...]) -> None:
        self.record, self.kinds = record, kinds

    def __repr__(self) -> str:
        return f"{self.record.__name__}{self.kinds}"


def _pack(values: Iterable[Any]) -> tuple["array.array[int]", tuple[Any, ...]]:
    """One 64-bit slot and one kind for each value."""
    slots: list[int] = []
    kinds: list[Any] = []
    for value in values:
        kind = type(value)
        if kind is np.ndarray:
            # The kernel reads the data pointer from the array object: asking NumPy costs 1 us.
            slots.append(id(value))
            kinds.append(value.dtype)
        elif kind is int or kind is bool:
            slots.append(value)
            kinds.append(int)
        elif isinstance(value, Record):
            slots.append(value.address)
            kinds.append(value.kind_of_record)
        elif kind is Constant:
            slots.append(value)
            kinds.append(str(value))
        elif isinstance(value, float):
            slots.append(_WORD.unpack(_DOUBLE.pack(value))[0])
            kinds.append(float)
        else:
            raise TypeError(f"a kernel cannot take a {kind.__name__}")
    return array.array("q", slots), tuple(kinds)


@dataclass_transform(kw_only_default=True, frozen_default=True)
class Record:
    """Named arguments that travel together. It is packed once, and keeps its arrays alive."""

    fields: ClassVar[tuple[str, ...]]
    _kinds: ClassVar[dict[tuple[Any, ...], RecordKind]]

    def __init_subclass__(cls) -> None:
        cls.fields, cls._kinds = tuple(cls.__annotations__), {}

    def __init__(self, **values: Any) -> None:
        self.__dict__ = values
        self._slots, kinds = _pack(map(values.__getitem__, self.fields))
        self.address = self._slots.buffer_info()[0]
        self.kind_of_record = self._kinds.get(kinds) or self._kinds.setdefault(
            kinds, RecordKind(type(self), kinds)
        )

    def exchange(self, field: str, values: Array) -> None:
        """Puts another array of the same type and layout in a field."""
        self.__dict__[field] = values
        self._slots[self.fields.index(field)] = id(values)


class Call:
    """A kernel with its arguments, ready to run."""

    __slots__ = ("_arguments", "_places", "_slots", "address", "entry")

    def __init__(self, kernel: "Kernel", arguments: tuple[Any, ...]) -> None:
        self._arguments, self._places = list(arguments), kernel.places
        self._slots, kinds = _pack(arguments)
        self.address = self._slots.buffer_info()[0]
        self.entry = kernel.entries.get(kinds) or kernel.entries.setdefault(
            kinds, cache.load(kernel.function, kinds)
        )

    def update(self, **values: "int | Array") -> None:
        """Replaces arguments with others of their kind, which is cheaper than binding anew."""
        for name, value in values.items():
            place = self._places[name]
            self._arguments[place] = value
            self._slots[place] = value if isinstance(value, int) else id(value)

    def __call__(self) -> int:
        return self.entry.run(self.address, 0, 0)


class Kernel:
    """Decorates a function that Python calls. `Team.run` supplies its `part` and `worker`."""

    def __init__(self, function: Callable[..., int | None]) -> None:
        self.function = function
        self.places = {name: place for place, name in enumerate(function.__code__.co_varnames)}
        self.entries: dict[tuple[Any, ...], cache.Entry] = {}

    def bind(self, *arguments: Any) -> Call:
        return Call(self, arguments)

    def __call__(self, *arguments: Any) -> int:
        return Call(self, arguments)()


def inline(function: Function) -> Function:
    """Marks a helper of kernels. Over `singledispatch`, it follows its first record's class."""
    function.is_inlined = True  # type: ignore[attr-defined]
    return function


def outline(function: Function) -> Function:
    """Marks a large or rarely run helper, which stays a function of its own."""
    function.is_inlined = False  # type: ignore[attr-defined]
    return function

"""Declaring kernels, and calling them.

A kernel takes arrays, numbers and records. It sees an array as a flat run of elements from its
first one, allocates nothing and raises nothing. `variants` says for which argument types and
constants it is compiled.
"""

import array
import struct
from collections.abc import Callable, Iterable, Sequence
from typing import Any, ClassVar, TypeVar, dataclass_transform

import numpy as np

from swiftcluster.compiler import loader
from swiftcluster.compiler.kinds import ELEMENT_CODES, AnyArray, RecordKind
from swiftcluster.compiler.kinds import Literal as Literal
from swiftcluster.compiler.variants import GENERAL, Case
from swiftcluster.numeric import Array

Function = TypeVar("Function", bound=Callable[..., Any])

_DOUBLE, _WORD = struct.Struct("d"), struct.Struct("q")
_HEADER = object.__basicsize__  # Slots skip it, since builds of Python differ.


class Constant(int):
    """A whole number that may be compiled in, so that loops unroll and branches fold."""


def _pack(values: Iterable[Any]) -> tuple["array.array[int]", tuple[Any, ...]]:
    """One 64-bit slot and one kind for each value."""
    slots: list[int] = []
    kinds: list[Any] = []
    for value in values:
        kind = type(value)
        if kind is np.ndarray:
            # The kernel reads the data pointer from the array object: asking NumPy costs 1 us.
            slots.append(id(value) + _HEADER)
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
    annotations: ClassVar[dict[str, Any]]
    any_arrays: ClassVar[list[str]]  # A slot for the type of each follows those of the fields.
    _floats: ClassVar[list[str]]
    _kinds: ClassVar[dict[tuple[Any, ...], RecordKind]]

    def __init_subclass__(cls) -> None:
        cls.annotations, cls._kinds = cls.__annotations__, {}
        cls.fields = tuple(cls.annotations)
        cls.any_arrays = [name for name in cls.fields if cls.annotations[name] is AnyArray]
        cls._floats = [name for name in cls.fields if cls.annotations[name] is float]

    def __init__(self, **values: Any) -> None:
        self.__dict__ = values
        for name in self._floats:
            values[name] = float(values[name])
        self._slots, kinds = _pack(map(values.__getitem__, self.fields))
        for name in self.any_arrays:
            self._slots.append(ELEMENT_CODES[values[name].dtype])
        self.address = self._slots.buffer_info()[0]
        self.kind_of_record = self._kinds.get(kinds) or self.kind_with(kinds)

    @classmethod
    def kind_with(cls, kinds: tuple[Any, ...]) -> RecordKind:
        return cls._kinds.setdefault(kinds, RecordKind(cls, kinds))

    @staticmethod
    def usual_cases(name: str) -> Sequence[Case]:
        """For kernels that state no cases, and take such a record under this name."""
        return GENERAL

    def exchange(self, field: str, values: Array) -> None:
        """Puts another array of the same type and layout in a field."""
        self.__dict__[field] = values
        self._slots[self.fields.index(field)] = id(values) + _HEADER


class Call:
    """A kernel with its arguments, ready to run."""

    __slots__ = ("_arguments", "_places", "_slots", "address", "entry")

    def __init__(self, kernel: "Kernel", arguments: tuple[Any, ...]) -> None:
        self._arguments, self._places = list(arguments), kernel.places
        for place in kernel.floats:
            self._arguments[place] = float(arguments[place])
        self._slots, kinds = _pack(self._arguments)
        self.address = self._slots.buffer_info()[0]
        self.entry = kernel.entries.get(kinds) or kernel.entries.setdefault(
            kinds, loader.load(kernel, kinds)
        )

    def update(self, **values: "float | Array") -> None:
        """Replaces arguments with others of their kind, which is cheaper than binding anew."""
        for name, value in values.items():
            place = self._places[name]
            self._arguments[place] = value
            if isinstance(value, float):
                value = _WORD.unpack(_DOUBLE.pack(value))[0]
            self._slots[place] = value if isinstance(value, int) else id(value) + _HEADER

    def __call__(self) -> int:
        return self.entry.run(self.address, 0, 0)


class Kernel:
    """Decorates a function that Python calls. `Team.run` supplies its `part` and `worker`."""

    def __init__(
        self, function: Callable[..., int | None], cases: Sequence[Case] | None = None
    ) -> None:
        self.function, self.cases = function, cases
        names = function.__code__.co_varnames[: function.__code__.co_argcount]
        self.places = {name: place for place, name in enumerate(names)}
        self.annotations = {name: function.__annotations__.get(name) for name in names}
        self.floats = [self.places[name] for name in names if self.annotations[name] is float]
        self.entries: dict[tuple[Any, ...], loader.Entry] = {}

    @classmethod
    def for_cases(cls, *lists: Sequence[Case]) -> Callable[[Callable[..., int | None]], "Kernel"]:
        """A kernel that is compiled for just these cases. A call takes the first that fits it."""
        return lambda function: cls(function, [case for cases in lists for case in cases])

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

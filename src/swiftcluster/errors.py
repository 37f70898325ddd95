"""Errors that are about an option, which the library and the command line spell differently."""

from collections.abc import Callable
from typing import NamedTuple


class Option(NamedTuple):
    """An option of `ClusterModel`, with a value if the message is about that one."""

    name: str
    value: str | None = None

    def __str__(self) -> str:
        return self.name if self.value is None else f'{self.name}="{self.value}"'


class OptionError(ValueError):
    """A `ValueError` whose arguments are the parts of its message: text, and `Option`s.

    >>> error = OptionError("a gap; fit with ", Option("missing", "ignore"))
    >>> str(error), error.worded(lambda option: f"--{option.name} {option.value}")
    ('a gap; fit with missing="ignore"', 'a gap; fit with --missing ignore')
    """

    def worded(self, spell: Callable[[Option], str]) -> str:
        return "".join(spell(part) if isinstance(part, Option) else part for part in self.args)

    def __str__(self) -> str:
        return self.worded(str)


def about(name: str | Option, rest: str, before: str = "") -> ValueError:
    """An error about the data, or about an option that holds centres."""
    return (
        OptionError(before, name, rest)
        if isinstance(name, Option)
        else ValueError(before + name + rest)
    )


class ForeignCheckpointError(ValueError):
    """A checkpoint is whole, but is from another run."""

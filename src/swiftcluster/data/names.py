"""The names of groups."""

import numbers
from collections.abc import Iterable, Mapping, Set
from typing import Any

from swiftcluster.errors import Option, OptionError
from swiftcluster.wording import counted, quoted

_NAMES = Option("names")
_LONGEST = 200


def group_names(names: Any, groups: int, earlier: tuple[str, ...] | None = None) -> tuple[str, ...]:
    """From a list, or from a mapping whose keys are groups' numbers or `earlier` names.

    >>> group_names({1: "Loyal"}, 2), group_names({"New": "Fresh"}, 2, ("New", "Loyal"))
    (('Group 0', 'Loyal'), ('Fresh', 'Loyal'))
    """
    if isinstance(names, Mapping):
        chosen = list(earlier or (f"Group {group}" for group in range(groups)))
        for key, name in names.items():
            group = earlier.index(key) if earlier and key in earlier else key
            if not isinstance(group, numbers.Integral) or not 0 <= int(group) < groups:
                raise OptionError(_NAMES, f" has {key!r:.40}, but the groups are 0 to {groups - 1}")
            chosen[int(group)] = name
    elif isinstance(names, Iterable) and not isinstance(names, str | bytes | Set):
        chosen = list(names)
    else:
        raise TypeError(f"names must be a list or a mapping, not {names!r:.40}")
    if len(chosen) != groups:
        given = counted(len(chosen), "name")
        raise OptionError(_NAMES, f" has {given}; give one for each of the {groups} groups")
    seen = set()
    for name in chosen:
        if not isinstance(name, str):
            raise TypeError(f"a group's name must be text, not {name!r:.40}")
        if not name.strip() or len(name) > _LONGEST:
            raise OptionError(_NAMES, f" has {quoted(name)}; give 1 to {_LONGEST} characters")
        if name in seen:
            raise OptionError(_NAMES, f" has {quoted(name)} more than once; make the names differ")
        seen.add(name)
    return tuple(map(str, chosen))

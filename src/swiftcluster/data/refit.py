"""What a fit takes over from the earlier clustering that it starts from."""

from typing import Any

import numpy as np

from swiftcluster.data import kinds
from swiftcluster.data.opening import Request
from swiftcluster.data.preparation import Preparation
from swiftcluster.data.schema import EncodedRows, Schema, are_bare, vector_of
from swiftcluster.errors import Option, OptionError
from swiftcluster.numeric import Array
from swiftcluster.wording import counted, listed, quoted

_START = Option("initialization_rule")


def inherited_steps(earlier: Preparation, *given: str) -> tuple[str, ...]:
    """The metric, scale and missing: the earlier ones, where the defaults are given."""
    names, defaults = ("metric", "scale", "missing"), Preparation._field_defaults
    return tuple(
        getattr(earlier, name) if value == defaults[name] else value
        for name, value in zip(names, given, strict=True)
    )


def table_columns(schema: Schema) -> list[str] | None:
    """The columns of a table that a fit used, unless their names only count."""
    names = schema.names
    if names is None or (are_bare(names) and not schema.is_encoded):
        return None
    whole = {vector_of(name) for name in names if name.endswith("[1]")}
    return [*dict.fromkeys(v if (v := vector_of(name)) and v in whole else name for name in names)]


def inherited_request(earlier: Schema, data: Any, request: Request) -> Request:
    """The request, with the earlier fit's way of reading a table wherever it names none."""
    if isinstance(data, EncodedRows) or (columns := table_columns(earlier)) is None:
        return request
    own: dict[str, Any] = {"categorical": list(earlier.categories or ()) or None}
    if earlier.coding:
        own |= earlier.coding._asdict()
    paths = kinds.paths_in(data)
    if (
        not paths[0].endswith(".npy")
        if paths
        else kinds.is_frame(data) or kinds.is_batches(data) or hasattr(data, "map_partitions")
    ):
        own["columns"] = columns
    elif earlier.is_encoded or getattr(data, "shape", ())[1:] == (earlier.width,):
        own["column_names"] = earlier.names
    return request._replace(**{a: b for a, b in own.items() if getattr(request, a) is None})


def aligned(values: Array, earlier: Schema, later: Schema) -> Array:
    """Figures for the earlier fit's columns, as the later one has them. A new category gets 0."""
    if not (table_columns(earlier) and table_columns(later)) or earlier.columns == later.columns:
        if earlier.width != later.width:
            had = counted(earlier.width, "column")
            raise OptionError(_START, f" has {had}, but the data has {later.width}")
        return values
    old, new = _keys(earlier), _keys(later)
    if differing := {(name, kind is None) for name, kind in old} ^ {
        (name, kind is None) for name, kind in new
    }:
        names = listed(sorted({quoted(name) for name, _ in differing}))
        raise OptionError(_START, f" and this fit differ in their use of {names}; make them agree")
    places = {key: place for place, key in enumerate(old)}
    padded = np.concatenate([values, np.zeros((*values.shape[:-1], 1))], axis=-1)
    return padded[..., [places.get(key, -1) for key in new]]


def _keys(schema: Schema) -> list[tuple[str, str | None]]:
    """Each column of the matrix as a name and a category, in whatever letter case they come."""
    names, categories = schema.names or (), schema.categories or {}
    distinct = len({name.casefold() for name in names}) == len(names)
    return [
        (name.casefold() if distinct else name, category and category.casefold())
        for name in names
        for category in categories.get(name, [None])
    ]

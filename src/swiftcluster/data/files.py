"""From paths to rows."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from swiftcluster.data import options
from swiftcluster.data.kinds import StoredRows
from swiftcluster.data.schema import Schema
from swiftcluster.sources.budget import Budget
from swiftcluster.sources.stored import array_files

if TYPE_CHECKING:
    from swiftcluster.data.opening import Request
    from swiftcluster.tables.columns import Choice
    from swiftcluster.tables.table import Table


def read_files(paths: list[str], request: "Request") -> tuple[Any, "Request"]:
    """The rows, and the request without what reading them has settled."""
    by_name = request.columns, request.categorical
    weights = request.weights if isinstance(request.weights, str) else None
    if by_name == (None, None) and weights is None and (stored := array_files(paths)):
        return StoredRows(stored, None), request
    if request.column_names is not None:
        raise ValueError("column_names is for arrays; choose a table file's columns with columns")
    from swiftcluster.tables.loading import load_table
    from swiftcluster.tables.parts import Parts
    from swiftcluster.tables.sheet import ReadOptions

    parts = Parts(paths, ReadOptions(), request.budget)
    loaded = load_table(parts, lambda table: _choice(table, request, weights), strict=True)
    features, categorical = loaded.features, loaded.choice.categorical or None
    named = loaded.table.first.named and not categorical
    return features.data, request._replace(
        weights=request.weights if weights is None else features.weights,
        column_names=features.names if named else None,
        categorical=categorical,
    )


def _choice(table: "Table", request: "Request", weights: str | None) -> "Choice":
    """Unless `columns` says otherwise: the vector column if there is one, and else all columns."""
    from swiftcluster.tables.columns import Choice

    def found(names: Any, option: str) -> list[str]:
        given = () if names is None else options.as_names(names, option)
        return [table.first.require(name) for name in given]

    used, categorical = found(request.columns, "columns"), found(request.categorical, "categorical")
    weights = weights and table.first.require(weights)
    others = [name for name in table.names if name != weights]
    vectors = [name for name in others if table.is_vector(name)]
    if request.columns is None and len(vectors) > 1:
        raise ValueError(f"{table.first.source} has several vector columns; choose with columns=")
    used = list(
        dict.fromkeys((vectors or others if request.columns is None else used) + categorical)
    )
    if not used:
        raise ValueError("the data has no columns")
    for name in used:
        if not (table.is_array or name in table.numbers or name in vectors or name in categorical):
            raise TypeError(
                f"column {name!r} of {table.first.source} does not hold numbers; leave it out with "
                f"columns=[...], or fit with categorical=[{name!r}]"
            )
    return Choice(used, categorical, {}, weights)


def rows_for(paths: list[str], schema: Schema, budget: Budget) -> Iterator[Any]:
    """The columns that a fit used, from table files, a part at a time."""
    from swiftcluster.tables.loading import features_in_parts
    from swiftcluster.tables.parts import Parts
    from swiftcluster.tables.sheet import ReadOptions

    parts = Parts(paths, ReadOptions(), budget)
    for _, features in features_in_parts(parts, schema.names, schema.categories or {}, strict=True):
        yield features.data

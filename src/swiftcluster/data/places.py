"""A fit's coordinates: which columns they are, and its results as places on the globe."""

from typing import Any

import numpy as np

from swiftcluster.core.block import Block
from swiftcluster.core.source import Source
from swiftcluster.data import options
from swiftcluster.data.globe import Globe, globe_of_pair, kilometres
from swiftcluster.data.preparation import Preparation
from swiftcluster.errors import Option, OptionError
from swiftcluster.numeric import Array
from swiftcluster.solver.solve import Solution

_GEOGRAPHIC, _COORDINATES = Option("metric", "geographic"), Option("coordinates")
_ROWS_AT_ONCE = 1 << 16


def with_globe(preparation: Preparation, coordinates: Any, sparse: bool) -> Preparation:
    """`coordinates` names a latitude and a longitude, among any other columns."""
    schema, geographic = preparation.schema, preparation.metric == "geographic"
    if not geographic and coordinates is None:
        return preparation
    if sparse:
        raise OptionError(_GEOGRAPHIC if geographic else _COORDINATES, " needs dense rows")
    if geographic and preparation.scale != "none":
        scale = Option("scale", preparation.scale)
        raise OptionError(_GEOGRAPHIC, " measures in kilometres, so leave out ", scale)
    globe = (
        globe_of_pair(schema.width, schema.names, bool(schema.categories)) if geographic else None
    )
    if coordinates is not None:
        names, columns = options.as_names(coordinates, "coordinates"), schema.columns or ()
        if len(names) != 2 or not set(names) <= set(columns) & set(schema.names or ()):
            raise OptionError(
                _COORDINATES, " must name two of the numeric columns: latitude, then longitude"
            )
        if preparation.metric == "cosine" or (not geographic and preparation.scale == "none"):
            raise OptionError(
                _COORDINATES,
                " weighs places against the other columns by their spreads, so it needs ",
                Option("scale", "standard"),
                " and Euclidean distance",
            )
        globe = Globe(*map(columns.index, names))
    return preparation._replace(globe=globe)


def coordinate_names(preparation: Preparation) -> list[str] | None:
    """Those of latitude and longitude, if they stand beside other columns."""
    columns, globe = preparation.schema.columns, preparation.globe
    beside = preparation.metric != "geographic"
    return [columns[at] for at in globe] if columns and globe and beside else None


def mean_places(preparation: Preparation, solution: Solution, means: Array) -> Array:
    """The groups' means, with the places that their mean vectors point to as coordinates."""
    assert preparation.globe
    columns, vectors = list(preparation.globe), solution.means
    if preparation.metric == "geographic":  # As the centres were made, so that the bits agree.
        lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None]
        vectors = np.divide(vectors, lengths, out=solution.centers.copy(), where=lengths > 0)
    means = means.copy()
    means[:, columns] = preparation.restore_centers(vectors)[:, columns]
    return means


def squared_kilometres(source: Source, solution: Solution) -> Array:
    """Each group's weighted sum of squared great-circle distances to its centre."""
    labels = None if source.whole is None else solution.labels
    return np.sum(list(source.map(_squares, solution.centers, solution.tie_order, labels)), 0)


def _squares(block: Block, centers: Array, tie_order: Array, labels: Array | None) -> Array:
    labels = tie_order[block.assign(centers[tie_order])] if labels is None else labels
    totals = np.zeros(len(centers))
    for start in range(0, block.count, _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        steps = block.take(rows) - centers.take(labels[rows], 0)
        squares = kilometres(np.sqrt(np.einsum("ij,ij->i", steps, steps))) ** 2
        squares *= 1 if block.weights is None else block.weights[rows]
        totals += np.bincount(labels[rows], squares, len(centers))
    return totals

"""Latitude and longitude on the command line, and errors that name a row as the file has it."""

import contextlib
import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from swiftcluster import Clustering
from swiftcluster.core.limits import WeightLimitError
from swiftcluster.data.globe import CoordinateError, named_coordinates, out_of_range, wrapped
from swiftcluster.data.loading import Loaded
from swiftcluster.data.outline import Outline
from swiftcluster.formats.cleaning.cells import CleanBatch
from swiftcluster.formats.geojson import Position
from swiftcluster.sources.stored import rows_in

_SURVEYED_ROWS = 1000
NO_PLACES = (
    "GeoJSON needs a fit on latitude and longitude; give the columns those names, or use "
    "--metric geographic, or write another format"
)


def with_both_coordinates(loaded: Loaded) -> list[str] | None:
    """The columns to use, if one coordinate was left out only for being constant or a count."""
    used, left_out = list(loaded.choice.used), loaded.choice.left_out
    idle = [name for name, why in left_out.items() if why in ("constant", "row counter")]
    pair = set(named_coordinates(used + idle) or ())
    if len(pair & set(idle)) != 1:
        return None
    return [name for name in loaded.table.first.batch.names if name in pair or name in used]


def place_settings(loaded: Loaded, metric: str | None, scale: str | None) -> dict[str, Any]:
    """The model's options for any coordinates. An explicit --metric takes columns as they come."""
    schema = loaded.rows.schema
    numeric = [name for name in schema.names or () if name not in (schema.categories or ())]
    pair = None if metric else named_coordinates(numeric)
    if metric == "geographic":
        return {"scale": scale or "none"}
    if pair and schema.width == 2:
        return {"metric": "geographic", "scale": "none"}
    if not pair or scale == "none":
        return {}
    places = [(schema.columns or ()).index(name) for name in pair]
    first, second = rows_in(loaded.rows.values, 0, min(_SURVEYED_ROWS, loaded.rows.values.count))[
        :, places
    ].T
    if (out_of_range(first, second) & out_of_range(second, first)).mean() > 0.5:
        loaded.outline.note(f"{pair[0]} and {pair[1]} are not degrees, so count as plain numbers.")
        return {}
    return {"coordinates": pair}


@contextlib.contextmanager
def naming_rows(outline: Outline, balanced: bool = False) -> Iterator[None]:
    try:
        yield
    except CoordinateError as error:
        raise ValueError(
            f"{outline.place(error.row)} {error.fault}; mend that, or fit with --metric euclidean "
            "if they are not degrees"
        ) from None
    except WeightLimitError as error:
        smallest, largest = error.workable
        remedy = f"--min-weight {smallest:.12g} --max-weight {largest:.12g}"
        fraction = max(1 - smallest / error.share, largest / error.share - 1)
        if balanced and fraction < 1:
            remedy = f"--balance {math.ceil(1000 * fraction + 1e-6) / 1000:g}"
        raise ValueError(error.worded(outline.place(error.row), remedy)) from None


def features_of(
    clustering: Clustering | None,
) -> tuple[Callable[[CleanBatch], list[Position]], list[tuple[Position, dict[str, Any]]]]:
    """For GeoJSON: how to find a batch's positions, and the centres with their properties."""
    if clustering is None or not (globe := clustering.predictor.preparation.globe):
        raise ValueError(NO_PLACES)
    columns, known = list(globe), clustering.columns

    def positions(clean: CleanBatch) -> list[Position]:
        batch = clean.batch
        names = [(known and batch.find(known[at])) or batch.names[at] for at in columns]
        found = [numbers.values for numbers in map(clean.values, names) if numbers]
        return _positions(*found) if len(found) == 2 else [None] * clean.count

    centers = []
    for group, position in enumerate(_positions(*clustering.centers[:, columns].T)):
        own = {"center": True, "group": group, "size": int(clustering.sizes[group])}
        named = {"name": clustering.names[group]} if clustering.names else {}
        centers.append((position, own | named | {"weight": float(clustering.weights[group])}))
    return positions, centers


def _positions(latitudes: Any, longitudes: Any) -> list[Position]:
    lacking = np.isnan(latitudes + longitudes) | out_of_range(latitudes, longitudes)
    pairs = zip(wrapped(longitudes * 1.0).tolist(), (latitudes * 1.0).tolist(), strict=True)
    return [None if blank else pair for blank, pair in zip(lacking.tolist(), pairs, strict=True)]

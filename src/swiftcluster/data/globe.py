"""Latitude and longitude: recognising them, and turning them into points on the unit sphere."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from swiftcluster.core.values import UnusableValueError
from swiftcluster.errors import Option, OptionError
from swiftcluster.numeric import Array
from swiftcluster.wording import counted, quoted

EARTH_RADIUS = 6371.0088  # Kilometres: the mean radius.
_WORDS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_LATITUDES, _LONGITUDES = {"lat", "latitude"}, {"lon", "lng", "long", "longitude"}


class CoordinateError(ValueError):
    """A row whose coordinates are out of range."""

    def __init__(self, row: int, fault: str) -> None:
        super().__init__(row, fault)
        self.row, self.fault = row, fault

    def __str__(self) -> str:
        return f"row {self.row} {self.fault}"


class Globe(NamedTuple):
    """Where latitude and longitude are among a matrix's columns.

    On the sphere, x and y take those two places, and z is added as the last column.
    """

    latitude: int
    longitude: int

    @property
    def axes(self) -> list[int]:
        return [self.latitude, self.longitude, -1]

    def embedded(self, values: Array) -> Array:
        """A row that lacks either coordinate gets NaN in all three."""
        latitudes, longitudes = self._of(values)
        if out_of_range(latitudes, longitudes).any():
            raise UnusableValueError
        points = np.empty((len(values), values.shape[1] + 1))
        points[:, :-1] = values
        for axis, column in zip(self.axes, unit_vectors(latitudes, longitudes), strict=True):
            points[:, axis] = column
        return points

    def restored(self, points: Array) -> Array:
        """The places that the points lie beneath, with longitudes from -180 to 180."""
        x, y, z = points[:, self.axes].T
        values = points[:, :-1].copy()
        values[:, self.latitude] = np.degrees(np.arctan2(z, np.hypot(x, y)))
        values[:, self.longitude] = np.degrees(np.arctan2(y, x))
        return values

    def check(self, values: Array, start: int = 0) -> None:
        latitudes, longitudes = self._of(values)
        if (wrong := out_of_range(latitudes, longitudes)).any():
            row = int(wrong.argmax())
            latitude, longitude = latitudes[row], longitudes[row]
            fault = f"has latitude {latitude:.10g} and longitude {longitude:.10g}"
            if out_of_range(longitude, latitude):
                fault += "; latitudes run from -90 to 90 degrees, and longitudes from -180 to 360"
            else:
                fault += ", which look swapped, since latitudes run from -90 to 90 degrees"
            raise CoordinateError(start + row, fault)

    def _of(self, values: Array) -> tuple[Array, Array]:
        return values[:, self.latitude].astype(float), values[:, self.longitude].astype(float)


def out_of_range(latitudes: Array, longitudes: Array) -> Array:
    return (np.abs(latitudes) > 90) | (longitudes < -180) | (longitudes > 360)


def unit_vectors(latitudes: Array, longitudes: Array) -> tuple[Array, Array, Array]:
    """x, y and z. One place has one vector: at a pole, and at 180 or -180 degrees, too."""
    turn = np.radians(wrapped(longitudes))
    ring = np.sin(np.radians(90 - np.abs(latitudes)))
    return ring * np.cos(turn), ring * np.sin(turn), np.sin(np.radians(latitudes)) + 0 * turn


def wrapped(longitudes: Array) -> Array:
    """
    >>> wrapped(np.array([-180, 10, 180, 350])).tolist()
    [180, 10, 180, -10]
    """
    return longitudes + 360 * ((longitudes <= -180).astype(np.int16) - (longitudes > 180))


def kilometres(chords: Array) -> Array:
    """Great-circle distances, from straight ones between points of the unit sphere."""
    return 2 * EARTH_RADIUS * np.arcsin(np.minimum(chords / 2, 1))


def _besides(name: str, kinds: set[str]) -> list[str] | None:
    """The other words of a name that has one of these."""
    words = [word.lower() for word in _WORDS.findall(name)]
    others = [word for word in words if word not in kinds]
    return others if len(others) == len(words) - 1 else None


def named_coordinates(names: Sequence[str]) -> tuple[str, str] | None:
    """The names of latitude and longitude, if there is just one such pair.

    >>> named_coordinates(["shopLng", "long_term", "Shop Lat"])
    ('Shop Lat', 'shopLng')
    """
    latitudes, longitudes = (
        {tuple(others): name for name in names if (others := _besides(name, kinds)) is not None}
        for kinds in (_LATITUDES, _LONGITUDES)
    )
    pairs = [
        (name, longitudes[others]) for others, name in latitudes.items() if others in longitudes
    ]
    return pairs[0] if len(pairs) == 1 else None


def globe_of_pair(width: int, names: Sequence[str] | None, categorical: bool) -> Globe:
    """For two columns: by their names if they have such, else latitude first."""
    if width != 2 or categorical:
        raise OptionError(
            Option("metric", "geographic"),
            " takes two numeric columns, latitude and longitude, but the data has "
            f"{counted(len(names or range(width)), 'column')}{' with categories' * categorical}; "
            "choose them with ",
            Option("columns"),
        )
    first, second = (
        (_besides(name, _LATITUDES) is not None) - (_besides(name, _LONGITUDES) is not None)
        for name in names or ("", "")
    )
    if names and first == second != 0:
        kind = "latitudes" if first > 0 else "longitudes"
        raise ValueError(f"{quoted(names[0])} and {quoted(names[1])} are both named as {kind}")
    return Globe(1, 0) if first < second else Globe(0, 1)

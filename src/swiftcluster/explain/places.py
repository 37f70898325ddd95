"""Places in figures and in words."""

import math
from typing import Any

import numpy as np

from swiftcluster.data.preparation import Preparation
from swiftcluster.numeric import Array
from swiftcluster.solver.solve import Solution

_RESOLVED = 1e-9  # Below this, 1 less a mean vector's squared length is mostly rounding.
_WRAPPED = 1.5  # Longitudes that deviate this much more than the places do cross the date line.


def degrees_text(value: float, longitude: bool) -> str:
    """
    >>> degrees_text(-17.5, False), degrees_text(180, True)
    ('17.5°S', '180°')
    """
    value = round(value, 5)
    side = "" if value in (0, 180, -180) else ("NS", "EW")[longitude][int(value < 0)]
    return f"{abs(value):.8g}°{side}"


def place_text(latitude: float, longitude: float) -> str:
    return f"{degrees_text(round(latitude, 3), False)} {degrees_text(round(longitude, 3), True)}"


def describe_coordinates(
    summary: Any, preparation: Preparation, solution: Solution, between: Array
) -> tuple[float, float]:
    """Puts the place's own figures in both its columns. Gives its squares: in groups, and in all.

    Plain means and deviations of longitudes would be wrong across the date line. `between` has
    each prepared column's squares between the groups.
    """
    assert preparation.globe
    columns, axes, weights = list(preparation.globe), preparation.globe.axes, solution.weights
    means = np.where(np.isnan(solution.means), solution.centers, solution.means)
    if preparation.divisors is None:
        unit, lengths = 1, np.square(means).sum(1)
        within = float(weights @ (1 - lengths))
        if within < _RESOLVED * weights.sum():
            within = solution.inertia
        total = within + between.sum()
    else:  # The three axes were scaled to a variance of 1 together.
        unit, total = preparation.divisors[-1], weights.sum()
        within = max(total - between[axes].sum(), 0)
    overall = preparation.restore_centers(np.average(means, 0, weights)[None])[0, columns]
    spread = math.degrees(unit * math.sqrt(total / weights.sum()))
    (north, east), parallel = summary.deviations[columns], math.cos(math.radians(overall[0]))
    if east * parallel > _WRAPPED * spread:
        east = min(math.sqrt(max(spread**2 - north**2, 0)) / parallel, 180)
    summary.overall_means, summary.deviations = (
        summary.overall_means.copy(),
        summary.deviations.copy(),
    )
    summary.overall_means[columns], summary.deviations[columns] = overall, (north, east)
    summary.column_variance_explained[columns] = 1 - within / total if total else np.nan
    return within, total

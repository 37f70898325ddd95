"""Choosing a palette: distinct colours and their counts go to the solver."""

import numpy as np

from swiftcluster import engine
from swiftcluster.core.problem import Problem
from swiftcluster.core.stopping import Limits
from swiftcluster.images.colors import OPAQUE, without_repeats
from swiftcluster.images.matching import Gamut
from swiftcluster.numeric import Array
from swiftcluster.solver.solve import solve

# Opaque colours are moved this far along the alpha axis, so that they form groups of their own.
_APART = 4096
_LIMITS = Limits(change=1e-4)  # An iteration that gains less adds under 0.0005 dB.
# With few colours, one descent can miss by tenths of a decibel. With many, refinement gains under
# a tenth, and would take most of a small picture's time.
_FEW_COLORS, _PIXELS_TO_A_COLOR = 32, 4096


def fit_palette(
    gamut: Gamut, count: int, pinned: Array, random: "np.random.Generator"
) -> tuple[Array, Array]:
    """`count` entries, the pinned ones first, or all the colours; and each colour's entry."""
    if len(gamut.colors) <= count:
        everything = without_repeats(pinned, gamut.colors)
        if len(everything) <= count:
            return everything, gamut.labels(everything)
    if len(pinned) == count:
        return pinned, gamut.labels(pinned)
    entries = np.concatenate([pinned, gamut.space.colors(_centers(gamut, count, pinned, random))])
    if gamut.is_opaque.any() and not (entries[:, 3] == OPAQUE).any():
        entries[-1] = gamut.colors[np.argmax(gamut.weights * gamut.is_opaque)]
    return _all_in_use(gamut, entries, len(pinned))


def _centers(gamut: Gamut, count: int, pinned: Array, random: "np.random.Generator") -> Array:
    """The centres that are not pinned."""
    points, fixed = gamut.points, gamut.space.points(pinned).astype(np.float64)
    if gamut.space.has_alpha:
        points = points.copy()
        points[gamut.is_opaque, 3] += _APART
        fixed[pinned[:, 3] == OPAQUE, 3] += _APART
    refine = count <= _FEW_COLORS or gamut.weights.sum() >= _PIXELS_TO_A_COLOR * count
    refinement = "standard" if refine else "off"
    problem = Problem(
        count, limits=_LIMITS, refinement=refinement, fixed_centers=fixed if len(fixed) else None
    )
    rows = engine.in_memory(points, gamut.weights)
    return engine.run(rows, solve, problem, random, threads=gamut.team.threads).means[len(pinned) :]


def _all_in_use(gamut: Gamut, entries: Array, pinned: int) -> tuple[Array, Array]:
    """Rounding can leave an entry with no pixels. It becomes the colour that is served worst."""
    while True:
        labels = gamut.labels(entries)
        idle = pinned + np.flatnonzero(np.bincount(labels, minlength=len(entries))[pinned:] == 0)
        if not len(idle):
            return entries, labels
        # An entry that stands on a colour keeps it, so this ends.
        errors = np.square(gamut.points - gamut.space.points(entries)[labels]).sum(axis=1)
        worst = np.argpartition(-errors * gamut.weights, len(idle) - 1)[: len(idle)]
        entries[idle] = gamut.colors[worst]

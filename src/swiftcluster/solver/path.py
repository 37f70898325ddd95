"""Good clusterings for a rising series of k, each grown from the one before."""

import contextlib
from collections.abc import Iterator

import numpy as np

from swiftcluster.core.problem import Run
from swiftcluster.core.source import Source
from swiftcluster.numeric import Array
from swiftcluster.solver import refinement
from swiftcluster.solver.lloyd import Descent, descend
from swiftcluster.solver.repair import TooFewRowsError
from swiftcluster.solver.seeding import extended, starting_centers

# Each k inherits the search for all before it, so it needs only this share of a run's effort.
_SHARE = 1 / 8


def with_groups(run: Run, groups: int) -> Run:
    return run._replace(problem=run.problem._replace(groups=groups))


def descents(source: Source, candidates: list[int], run: Run) -> Iterator[Descent]:
    """A descent for each candidate, until distinct rows run out. The inertia never rises."""
    level = run.problem.refinement
    effort = refinement.EFFORTS.get(level, refinement.EFFORTS["standard"])
    effort = effort._replace(
        breaths=max(1, int(effort.breaths * _SHARE)), cycles=effort.cycles * _SHARE
    )
    widest = with_groups(run, candidates[-1])
    small = refinement.stand_in(source, starting_centers(source, widest), effort, widest)
    last: Descent | None = None
    for groups in candidates:
        step = with_groups(run, groups)
        centers = (
            starting_centers(small, step) if last is None else extended(small, last.following, step)
        )
        if level != "off" and groups not in (1, run.problem.fixed) and not run.is_late():
            centers = _improved(source, small, centers, effort, step)
        try:
            found = descend(source, centers, step)
            if last is not None and found.inertia > last.inertia:
                # Copies of a centre get no rows, so repair moves them to where they must gain.
                copies = last.centers[[-1] * (groups - len(last.centers))]
                found = descend(source, np.concatenate([last.centers, copies]), step)
        except TooFewRowsError:
            if last is None:
                raise
            return
        yield (last := found)


def _improved(
    source: Source, small: Source, centers: Array, effort: refinement.Effort, run: Run
) -> Array:
    if refinement.has_exact_solution(source, run):
        return refinement.exact_centers(source, centers, run)
    with contextlib.suppress(TooFewRowsError):  # The stand-in may have fewer distinct rows.
        centers = refinement.improved(small, centers, effort, run)[0]
    return centers

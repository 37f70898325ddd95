"""Good clusterings for a rising series of k, each grown from the one before."""

import contextlib
from collections.abc import Iterator

import numpy as np

from swiftcluster.core.problem import Run
from swiftcluster.core.source import Source
from swiftcluster.solver import local, plan, search
from swiftcluster.solver.lloyd import Descent, descend
from swiftcluster.solver.repair import TooFewRowsError
from swiftcluster.solver.seeding import extended, starting_centers


def with_groups(run: Run, groups: int) -> Run:
    return run._replace(problem=run.problem._replace(groups=groups))


def descents(source: Source, candidates: list[int], run: Run) -> Iterator[Descent]:
    """A descent for each candidate, until distinct rows run out. The inertia never rises."""
    level = run.problem.refinement
    effort = plan.EFFORTS.get(level, plan.EFFORTS["standard"])
    effort = effort._replace(
        breaths=max(1, int(effort.breaths * plan.SHARE_ON_PATH)),
        cycles=effort.cycles * plan.SHARE_ON_PATH,
    )
    widest = with_groups(run, candidates[-1])
    small = local.reduced(source, starting_centers(source, widest), effort, widest)
    last: Descent | None = None
    for groups in candidates:
        step = with_groups(run, groups)
        centers = (
            starting_centers(small, step) if last is None else extended(small, last.following, step)
        )
        if level != "off" and groups not in (1, run.problem.fixed) and not run.is_late():
            method = plan.method_for(plan.Shape.of(source), step.problem)
            with contextlib.suppress(TooFewRowsError):  # `small` may have fewer distinct rows.
                centers = search.improved(method, source, small, centers, effort, step)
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

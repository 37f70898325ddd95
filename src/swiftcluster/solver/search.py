"""Carrying out a plan: from the rows to the centres at which the last descent starts."""

import contextlib
import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from swiftcluster import clock
from swiftcluster.core.problem import SILENT, InitializationRule, Iteration, Run
from swiftcluster.core.source import Source, only_block
from swiftcluster.core.tally import Tally
from swiftcluster.numeric import Array
from swiftcluster.solver import coreset, local, stochastic
from swiftcluster.solver.lloyd import descend
from swiftcluster.solver.plan import (
    EFFORTS,
    FEWEST_IN_GROUP,
    MOMENTUM,
    ROUGH,
    Effort,
    Method,
    Plan,
    Sampling,
    Shape,
    make_plan,
)
from swiftcluster.solver.repair import TooFewRowsError, assign_to_all, tally_all
from swiftcluster.solver.seeding import seeded_coreset, seeds_from_all_rows, starting_centers

if TYPE_CHECKING:
    from swiftcluster.solver.checkpoint import Checkpoint

_GROSS_MISS = 3  # Times the sample's inertia, which is worth mending even past the deadline.
_TIMED_SHARE, _FEWEST_TIMED = 24, 64
_IN_BULK = 0.75  # A row's time in the last pass, over its time among the few that are timed.
# Shares of the last pass's estimated time. The estimate is rough, and even the briefest search
# gains much, so only a far shorter budget goes without one.
_HOPELESS, _BRIEFEST = 0.6, 0.15


class Start(NamedTuple):
    """Where the last descent begins."""

    centers: Array
    tally: Tally | None = None  # Of all rows, if it has been counted and no group is empty.
    history: tuple[Iteration, ...] = ()  # Earlier iterations that go on record.


def plan_for(source: Source, run: Run) -> Plan:
    one_pass = _pass_seconds(source, run)
    return make_plan(Shape.of(source), run.problem, run.deadline - clock.now() - one_pass, one_pass)


def _pass_seconds(source: Source, run: Run) -> float:
    return source.backend.pass_seconds(source.count, source.columns, run.problem.groups)


def carry_out(
    plan: Plan, source: Source, run: Run, checkpoint: "Checkpoint | None" = None
) -> Start:
    if plan.method is Method.NONE:
        return Start(starting_centers(source, run))
    if plan.method is Method.STOCHASTIC:  # A resumed run must draw the same rows.
        seed = run.seed()
        run = run._replace(
            random=np.random.default_rng(checkpoint.seed(seed) if checkpoint else seed)
        )
    if plan.sampling is Sampling.ALL:
        return _on_all_rows(plan.method, source, run, checkpoint)
    run.observer.noted(f"Searching a sample for centres ({run.problem.refinement} refinement).")
    run, start = run.within(0.7), run.problem.start
    # A sample may have too few distinct rows. If all the rows have, the last descent says so.
    with contextlib.suppress(TooFewRowsError):
        if plan.sampling is Sampling.UNIFORM:
            return _by_uniform_sample(plan, source, run, checkpoint)
        if isinstance(start, InitializationRule):
            sample = seeded_coreset(source, plan.rows, run.within(0.3))
            return Start(_on_sample(plan.method, sample, run, checkpoint))
        start = starting_centers(source, run)
        sample = coreset.importance_sample(source, start, plan.rows, run)
        return Start(_better(source, start, _on_sample(plan.method, sample, run, checkpoint)))
    return Start(starting_centers(source, run))


def _by_uniform_sample(
    plan: Plan, source: Source, run: Run, checkpoint: "Checkpoint | None"
) -> Start:
    """Only if the first pass shows that the sample missed something is a better one drawn."""
    sample, centers = coreset.uniform_sample(source.thinned(plan.rows), plan.rows, run), None
    first = run.within(0.5)
    if plan.method is Method.LOCAL and sample.count < FEWEST_IN_GROUP * run.problem.groups:
        # It cannot pass the check, so it only has to guide the next sample.
        first = first._replace(problem=run.problem._replace(refinement="off"))
    with contextlib.suppress(TooFewRowsError):
        if plan.samples > 1 and sample.count:
            centers = _on_samples(plan, source, sample, first, checkpoint)
        if centers is None and sample.count:
            centers = _on_sample(plan.method, sample, first, checkpoint)
    if centers is None:
        centers = starting_centers(source, run)
    else:
        centers, tally, repaired = assign_to_all(source, centers, run.problem)
        if plan.method is Method.LLOYD or run.is_late():
            sound = tally.inertia <= _GROSS_MISS * tally_all(sample, centers).inertia
        elif plan.method is Method.STOCHASTIC:
            sound = not coreset.missed_a_group(sample, centers, tally)
        else:
            sound = not repaired and coreset.has_same_spreads(sample, centers, tally)
        if sound:
            return Start(centers, tally)
    del sample
    sample = coreset.importance_sample(source, centers, plan.rows, run)
    found = _on_sample(plan.method, sample, run, checkpoint)
    return Start(_better(source, centers, found) if plan.samples > 1 else found)


def _on_samples(
    plan: Plan, source: Source, first: Source, run: Run, checkpoint: "Checkpoint | None"
) -> Array | None:
    def draw(random: "np.random.Generator") -> Source:
        return coreset.uniform_sample(source, plan.rows, run._replace(random=random))

    samples, effort = (
        stochastic.Samples(draw, plan.samples, source.count),
        EFFORTS[run.problem.refinement],
    )
    return stochastic.searched(
        first, _stochastic_start(first, run), effort, run, checkpoint, samples
    )


def _stochastic_start(source: Source, run: Run) -> Array | None:
    """Relocation does the work of k-means++, at a fraction of its cost."""
    return None if run.problem.start is InitializationRule.AV else starting_centers(source, run)


def _on_sample(method: Method, sample: Source, run: Run, checkpoint: "Checkpoint | None") -> Array:
    if method is Method.STOCHASTIC:
        return _on_all_rows(method, sample, run, checkpoint).centers
    run = run._replace(observer=SILENT)
    if method is Method.LLOYD or run.problem.refinement == "off":
        # The sample is sized to the time, and a cut in seeding could lose a far group.
        unhurried = run._replace(deadline=math.inf).limited(ROUGH)
        return descend(sample, starting_centers(sample, unhurried), unhurried, MOMENTUM).following
    return _on_all_rows(method, sample, run, None).centers


def _on_all_rows(
    method: Method, source: Source, run: Run, checkpoint: "Checkpoint | None"
) -> Start:
    problem, effort, observer = run.problem, EFFORTS[run.problem.refinement], run.observer
    given, note = (
        isinstance(problem.start, np.ndarray),
        f"Searching for better centres ({problem.refinement} refinement).",
    )
    if method is Method.STOCHASTIC:
        observer.noted(note)
        if (found := _stochastically(source, effort, run, checkpoint)) is not None:
            return Start(found)
    run = run._replace(observer=SILENT).within(0.7)
    centers, history = starting_centers(source, run.within(0.4)), list[Iteration]()
    if method is Method.OPTIMAL and (found := _optimal(source, centers, run)) is not None:
        return Start(found)
    with contextlib.suppress(TooFewRowsError):
        plain = None
        if (given or seeds_from_all_rows(source, problem.groups)) and not source.sparse:
            # What no refinement gives, so as never to do worse. The record leaves it out where
            # that would seem to break the caller's limits.
            on_record = not problem.limits.spell_out_descent and not problem.is_limited
            plain = descend(source, centers, run._replace(observer=observer) if on_record else run)
            centers, history = plain.following, plain.history if on_record else []
        observer.noted(note)
        if method is Method.HARTIGAN and not run.is_late():
            centers = _better(source, centers, _moved(source, centers, run.within(0.6)))
        else:
            centers = local.searched(source, centers, plain, effort, run)
    return Start(centers, history=tuple(history))


def improved(
    method: Method, source: Source, small: Source, centers: Array, effort: Effort, run: Run
) -> Array:
    """Better centres from given ones, found on `small`, which stands for `source`."""
    if method is Method.HARTIGAN:
        return _moved(small, centers, run)
    found = None
    if method is Method.OPTIMAL:
        found = _optimal(source if source.whole else small, centers, run)
    elif method is Method.STOCHASTIC:
        found = stochastic.searched(small, centers, effort, run)
    return local.candidates(small, centers, effort, run)[0] if found is None else found


def _stochastically(
    source: Source, effort: Effort, run: Run, checkpoint: "Checkpoint | None"
) -> Array | None:
    problem = run.problem
    if run.deadline < math.inf:
        finish, now = _finish_seconds(source, run), clock.now()
        if run.deadline < now + _HOPELESS * finish:
            return starting_centers(source, run._replace(deadline=-math.inf))
        run = run._replace(deadline=max(run.deadline - finish, now + _BRIEFEST * finish))
    start = _stochastic_start(source, run)
    found = stochastic.searched(source, start, effort, run, checkpoint)
    if found is not None and start is not None and isinstance(problem.start, np.ndarray):
        return _better(source, start, found)
    return found


def _finish_seconds(source: Source, run: Run) -> float:
    """What the last pass will take, from the time of a pass over some of the rows."""
    block, guess, groups = only_block(source), _pass_seconds(source, run), run.problem.groups
    some = block.count // _TIMED_SHARE
    if not guess / 2 < run.deadline - clock.now() < 50 * guess or some < 4 * _FEWEST_TIMED:
        return guess
    centers, seconds = block.take(np.arange(groups) * block.count // groups), []
    for count in _FEWEST_TIMED, some:
        rows, began = block.take(slice(count)), clock.now()
        source.backend.open(rows, once=True).tally(centers)
        seconds.append(clock.now() - began)
    each = max(seconds[1] - seconds[0], 0) / (some - _FEWEST_TIMED)
    return seconds[0] + _IN_BULK * each * block.count


def _optimal(source: Source, centers: Array, run: Run) -> Array | None:
    ceiling = tally_all(source, centers).inertia
    if not ceiling:
        return centers
    return source.backend.optimal_1d(only_block(source), run.problem.groups, ceiling, run.deadline)


def _moved(source: Source, centers: Array, run: Run) -> Array:
    problem, block = run.problem, only_block(source)
    means = source.backend.sparse_hartigan(
        block, centers, problem.spherical, run.random, run.deadline
    )
    return problem.admissible(means, centers)


def _better(source: Source, start: Array, found: Array) -> Array:
    before = tally_all(source, start).inertia
    return found if tally_all(source, found).inertia < before else start

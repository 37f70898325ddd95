"""The stochastic search: mini-batches, a decaying step, and relocation of centres.

It follows e-means (Bessa et al., 2026) in keeping each centre as a moving average whose memory
lengthens, and in moving the centres that are cheapest to lose to split the costliest groups. Here
every row also remembers what it added to its group. So a visit can take that out again and choose
by Hartigan's criterion, and once nothing is forgotten any more the centres are exact means.
"""

import hashlib
import math
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from swiftcluster import clock
from swiftcluster.core.backend import GroupSurvey, SearchSettings, StochasticSearch
from swiftcluster.core.block import Block
from swiftcluster.core.problem import Run
from swiftcluster.core.source import Source, only_block
from swiftcluster.numeric import Array
from swiftcluster.solver import plan
from swiftcluster.solver.limits import limited_shares

if TYPE_CHECKING:
    from swiftcluster.solver.checkpoint import Checkpoint

_LARGEST_MASS = 2.0**128  # It grows exponentially, and would overflow in a long search.


class Samples(NamedTuple):
    """Where memory holds too few rows for each group: more samples, each to be visited once."""

    draw: Callable[["np.random.Generator"], Source]
    total: int  # Of samples, with the first.
    rows: int  # That they are drawn from.


def _shuffled(block: Block, random: "np.random.Generator") -> Array:
    return random.permutation(block.count if block.weights is None else block.weights.nonzero()[0])


def searched(
    source: Source,
    centers: Array | None,
    effort: plan.Effort,
    run: Run,
    checkpoint: "Checkpoint | None" = None,
    samples: Samples | None = None,
) -> Array | None:
    """Better centres, from these or from random rows. None if codes are too coarse for the rows."""
    block, problem = only_block(source), run.problem
    order = _shuffled(block, run.random)
    if len(order) < problem.groups:
        return None
    if centers is None:  # Copies among them get no rows, and are the first to be relocated.
        centers = block.take(order[-problem.groups :])
        centers = problem.admissible(centers, centers)
    shares = limited_shares(source, problem)
    if shares and (shares[0] * plan.TIGHT > 1 or shares[1] < plan.TIGHT):
        effort = effort._replace(
            epochs=max(effort.epochs, plan.TIGHT_EPOCHS * plan.EFFORTS["standard"].epochs)
        )
    schedule = plan.make_schedule(len(order), block.columns, problem.groups, effort)
    if samples:
        schedule = schedule._replace(visits=samples.total * len(order))
    for fine in False, True:
        settings = SearchSettings(*schedule[1:4], problem.fixed, problem.spherical, fine)
        search = source.backend.stochastic(block, centers, order, settings)
        name = "" if checkpoint is None else _name_of(centers, len(order), settings)
        if _Course(search, schedule, len(order), run, shares, samples).follow(checkpoint, name):
            return problem.admissible(search.centers(), centers)
        del search  # Its codes go first.
    return None


def _name_of(centers: Array, rows: int, settings: SearchSettings) -> str:
    """What tells this search from the others of a run."""
    return hashlib.sha256(centers.tobytes() + repr((rows, *settings)).encode()).hexdigest()


class _Course:
    """One search from start to end. A deadline shortens the schedule; it does not cut it off."""

    def __init__(
        self,
        search: StochasticSearch,
        schedule: plan.Schedule,
        rows: int,
        run: Run,
        shares: tuple[float, float] | None,
        samples: Samples | None,
    ) -> None:
        self._shares, self._samples, self._left = shares, samples, rows
        self._sample, self._seed = 0, run.seed() if samples else 0
        rows = min(schedule.visits, samples.rows) if samples else rows
        self._search, self._schedule, self._rows, self._run = search, schedule, rows, run
        # Old visits are forgotten by giving new ones more and more mass.
        self._visits, self._surveyed, self._mass, self._distance = 0.0, 0.0, 1.0, math.nan

    def follow(self, checkpoint: "Checkpoint | None", name: str) -> bool:
        """False if the codes prove too coarse."""
        search, schedule, run = self._search, self._schedule, self._run
        groups = run.problem.groups
        if checkpoint and (state := checkpoint.search_state(name)):
            self._resume(state)
        began, before, (first, last) = clock.now(), self._visits, schedule.effort.relocation
        total, done = float(schedule.visits), self._visits / schedule.visits
        while done < 1:
            if self._samples and self._left <= 0:
                self._load(self._samples, self._sample + 1)
            count = search.step(self._mass, done < last)
            self._visits, self._left = self._visits + count, self._left - count
            if self._shares and done >= plan.PRICING_BEGINS:
                rate = min(count / self._rows, plan.FASTEST_REPRICING) * (1.05 - done)
                search.reprice(*self._shares, rate)
            if run.deadline < math.inf:
                now = clock.now()
                pace = (self._visits - before) / max(now - began, 1e-9)
                # Half a batch less, so that the last step ends at the deadline on average.
                affordable = self._visits + (run.deadline - now) * pace - count / 2
                total = max(min(schedule.visits, affordable), self._visits)
            done = self._visits / total
            forgetting = max(1 - done / plan.FORGETTING_ENDS, 0) ** 1.5
            self._mass *= math.exp(forgetting * count / schedule.window(self._rows, groups, total))
            if self._mass > _LARGEST_MASS:
                search.rescale(1 / _LARGEST_MASS)
                self._mass /= _LARGEST_MASS
            due = self._visits >= self._surveyed + schedule.interval(groups, total)
            # A sample has little enough to say of each group once all of it is visited.
            if first <= done < last and (self._left <= 0 if self._samples else due):
                survey = search.survey()
                self._surveyed, self._distance = self._visits, float(survey.costs.sum())
                if not survey.error <= plan.COARSEST_CODES * self._distance:
                    return False
                self._relocate(survey, done / last)
            run.observer.searched(done, self._distance)
            if checkpoint and checkpoint.is_due():
                course = self._visits, self._surveyed, self._mass, self._distance
                own = {"course": np.array(course), "sample": np.array([self._sample, self._left])}
                checkpoint.record_search(name, search.state() | own)
        return True

    def _load(self, samples: Samples, number: int) -> None:
        random = np.random.default_rng([self._seed, number])
        block = only_block(samples.draw(random))
        order = _shuffled(block, random)
        self._search.load(block, order)
        self._sample, self._left = number, len(order)

    def _resume(self, state: dict[str, Array]) -> None:
        number, left = state["sample"].tolist()
        if self._samples and number:
            self._load(self._samples, number)
        if self._search.restore(state):
            self._visits, self._surveyed, self._mass, self._distance = state["course"].tolist()
            self._left = left
            self._run.observer.noted("Continuing the search from the checkpoint.")

    def _relocate(self, survey: GroupSurvey, progress: float) -> None:
        problem, (least, most) = self._run.problem, plan.OPTIMISM
        losses = np.where(survey.known < plan.KNOWN_MARGINS, np.inf, survey.margins)
        losses[: problem.fixed] = np.inf
        typical = survey.costs * (survey.projections.sum() / max(self._distance, 1e-300))
        spreads = survey.projections ** (1 - plan.SHRINKAGE) * typical**plan.SHRINKAGE
        # Cutting a normal distribution at its mean takes 2 / pi of its variance.
        gains = spreads * (2 / math.pi * (least + (most - least) * progress))
        # A few stray rows hardly turn an axis, but a centre of their own saves at least this.
        strays = survey.peaks * survey.sizes > plan.STRAY * survey.costs
        by_row = strays & (survey.peaks > gains)
        gains[by_row] = survey.peaks[by_row]
        losses, gains = losses + survey.rents, gains + survey.rents
        gains[survey.sizes < 2] = 0
        count = 1 + int(plan.RELOCATED * (problem.groups - problem.fixed))
        cheapest = losses.argsort(kind="stable")[:count]
        self._search.relocate(cheapest, losses, (-gains).argsort(kind="stable"), gains, by_row)

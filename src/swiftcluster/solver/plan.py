"""The plan of a search: a pure function of the problem's shape and its time budget.

Every tuning constant of the search is here. They count work, not seconds, so that a seed repeats.
"""

import enum
import math
from typing import NamedTuple

import numpy as np

from swiftcluster.core.problem import Problem
from swiftcluster.core.source import Source
from swiftcluster.core.stopping import Limits


class Method(enum.Enum):
    """What improves on the starting centres."""

    NONE = enum.auto()
    LLOYD = enum.auto()  # A few iterations on a sample, when there is time for no more.
    OPTIMAL = enum.auto()  # Dynamic programming, for one column.
    LOCAL = enum.auto()  # Breathing and random swaps, for few groups.
    STOCHASTIC = enum.auto()  # Mini-batches with relocation, for many.
    HARTIGAN = enum.auto()  # Single-row moves, for sparse rows.


class Sampling(enum.Enum):
    """The rows that it works on."""

    ALL = enum.auto()
    IMPORTANCE = enum.auto()  # A coreset, which takes two passes.
    UNIFORM = enum.auto()  # Nearly free. The first exact pass shows whether it missed anything.


class Effort(NamedTuple):
    """How hard to search."""

    epochs: float  # Of the stochastic search, on wide rows.
    least_gain: float  # The share of the inertia for which it is followed by a second exact pass.
    breaths: int
    summary_rows: int  # The fewest in a summary for 4 groups or more.
    chains: int
    cycles: float  # For each chain of swaps.
    patience: int  # Failed swaps in a row, for each group, that end a chain.
    finalists: int  # Outcomes of swaps that are compared by a descent on the rows.
    relocation: tuple[float, float] = (0.1, 0.7)  # The part of a stochastic search that has it.
    memory: float = 1  # A factor on the time for which that search remembers a visit.


EFFORTS = {
    # For the many codebooks of a quantizer. It ends a little below 25 iterations of Lloyd's.
    "quick": Effort(
        1.5,
        1e-3,
        breaths=2,
        summary_rows=1024,
        chains=2,
        cycles=3e6,
        patience=1,
        finalists=1,
        relocation=(0.05, 0.35),
        memory=0.65,
    ),
    "standard": Effort(
        5, 1e-3, breaths=6, summary_rows=1024, chains=2, cycles=3e7, patience=5, finalists=2
    ),
    "thorough": Effort(
        14, 1e-4, breaths=40, summary_rows=3072, chains=6, cycles=1e8, patience=60, finalists=6
    ),
}
# When k rises step by step, each inherits the search for all before it.
SHARE_ON_PATH = 1 / 8

# The local search.
ROUGH = Limits(iterations=8, change=2e-3)
FINE = Limits(iterations=100, change=2e-5)
MOMENTUM = 0.8
FEWEST_TO_BREATHE = 16  # Groups. For fewer, swaps alone do as well.

# The stochastic search, by the share of it that is done.
FORGETTING_ENDS = 0.9
RELOCATED = 0.11  # The share of the groups that may move at once.
KNOWN_MARGINS = 0.6  # The share of a group's rows that must vouch for dissolving it.
# A split is credited with these multiples of its estimated gain, first and last. Early axes follow
# the drift of their means, and late ones are tested on rows that they were not fitted to.
OPTIMISM = 0.8, 1.7
SHRINKAGE = 0.22  # Of that estimate towards the group's share of the inertia.
STRAY = 3  # Times its group's mean cost, from which a row may get a centre of its own.
COARSEST_CODES = 0.03  # Their squared error over the mean squared distance.
# Under limits, prices move at a rate of 1 for each epoch, but no faster than this in one step.
PRICING_BEGINS, FASTEST_REPRICING = 0.15, 0.035
# Limits that come within this factor of an equal share get so many times the epochs.
TIGHT, TIGHT_EPOCHS = 2, 4

# Samples.
FEWEST_IN_GROUP = 100  # Rows from which a group's spread can be checked.
_SAMPLE_CELLS = 1 << 25  # The most for a local search, since a cluster has to send them.
_SAMPLES_AN_EPOCH = 6
_NOT_WORTH_A_PASS, _DEAR_ROWS = 2e-4, 200_000
# A time budget below this much, plus this many passes, leaves no room for a local search.
_SEARCH_SECONDS, _SEARCH_PASSES = 0.008, 12


class Shape(NamedTuple):
    """What a plan needs to know of the rows."""

    rows: int
    columns: int
    sparse: bool = False
    room: int | None = None  # The rows that a sample may have, unless all are in memory.

    @classmethod
    def of(cls, source: Source) -> "Shape":
        room = None if source.whole else source.sample_rows
        return cls(source.count, source.columns, source.sparse, room)


class Plan(NamedTuple):
    method: Method
    sampling: Sampling = Sampling.ALL
    rows: int = 0  # In the sample.
    least_gain: float = 0  # The last descent ends once moving the centres would gain less.
    samples: int = 1  # That the search goes through, one after another.

    @property
    def ends_in_one_pass(self) -> bool:
        """Whether the search has seen every row, so that a second exact pass is seldom needed."""
        return self.sampling is Sampling.ALL and self.least_gain > 0


def make_plan(shape: Shape, problem: Problem, spare: float = math.inf, one_pass: float = 1) -> Plan:
    """`spare` is the seconds that a time budget leaves beside the last pass, of `one_pass`."""
    groups, given = problem.groups, isinstance(problem.start, np.ndarray)
    if problem.refinement == "off" or groups in (1, problem.fixed):
        return Plan(Method.NONE)
    effort, method = EFFORTS[problem.refinement], method_for(shape, problem)
    stochastic = method is Method.STOCHASTIC
    if shape.room is not None:
        # Centres from s rows leave about k / s of the inertia to gain.
        wanted = max(min(30_000 * groups, shape.rows // 16), (1 << 16) + 64 * groups)
        wanted = min(wanted, _SAMPLE_CELLS // (shape.columns + 8))
        wanted = _stochastic_rows(groups, effort) if stochastic else wanted
        rows = max(min(wanted, shape.room), 1024 + 8 * groups)
        if given:
            return Plan(method, Sampling.IMPORTANCE, rows)
        dear = shape.rows >= _DEAR_ROWS or (stochastic and _is_dear(shape, groups))
        samples = 1
        if stochastic and rows < min(FEWEST_IN_GROUP * groups, shape.rows / 2):
            # Each costs a read of the source, which is far less than an exact pass.
            samples = int(effort.epochs * min(_SAMPLES_AN_EPOCH, shape.rows / rows))
        return Plan(method, Sampling.UNIFORM, rows, _NOT_WORTH_A_PASS * dear, samples)
    hurried = not given and spare < _SEARCH_SECONDS + _SEARCH_PASSES * one_pass
    if stochastic:
        rows = _stochastic_rows(groups, effort)
        if shape.rows > 2 * rows:
            sampling = Sampling.UNIFORM if hurried else Sampling.IMPORTANCE
            return Plan(method, sampling, rows, min(effort.least_gain, _NOT_WORTH_A_PASS))
        return Plan(method, least_gain=effort.least_gain * _is_dear(shape, groups))
    if hurried and method is Method.LOCAL:
        rows = max(int(shape.rows * max(spare, 0) / one_pass / 50), 512 + 8 * groups)
        return Plan(Method.LLOYD, Sampling.UNIFORM, rows)
    rows = 64 * (effort.summary_rows + groups)
    if given or method is Method.OPTIMAL or shape.rows <= 4 * rows:
        return Plan(method)
    return Plan(method, Sampling.IMPORTANCE, rows)


def method_for(shape: Shape, problem: Problem) -> Method:
    if shape.columns == 1 and not problem.fixed and not problem.spherical:
        return Method.OPTIMAL
    if shape.sparse:
        return Method.LOCAL if problem.fixed else Method.HARTIGAN
    # Below these, swaps end up to several percent lower, and take at most three times as long.
    fewest = 8192 if shape.columns <= 4 else 128 if shape.columns < 32 else 16
    # Where most groups are one row, the search cannot tell what moving a centre would gain.
    if shape.rows < 2.5 * problem.groups:
        return Method.LOCAL
    return Method.STOCHASTIC if problem.groups >= fewest else Method.LOCAL


def _is_dear(shape: Shape, groups: int) -> bool:
    """Whether passes cost too much to go on to a fixed point."""
    return shape.rows * groups * (24 + shape.columns) > 1e8


def _stochastic_rows(groups: int, effort: Effort) -> int:
    return int(200 * effort.epochs * (groups + 64))


def seeding_rows(groups: int) -> int:
    """Rows enough for k-means++ to do as well as it would on all."""
    return 4096 + 14 * groups


def local_rows(columns: int, groups: int, effort: Effort) -> tuple[int, bool]:
    """The size of what breathing and swaps work on, and whether that is a summary."""
    size = max(effort.summary_rows * min(groups, 4) // 4, 20 * groups)
    if columns <= 4 or size * columns <= 32 * effort.summary_rows:
        return size, True
    return 16 * effort.summary_rows + 64 * groups, False


def affords_swaps(rows: int, columns: int, groups: int, effort: Effort) -> bool:
    """Swaps are not worth starting unless the budget covers 40 sweeps of the rows."""
    return effort.cycles > 40 * rows * groups * (columns + 5) / 16


class Schedule(NamedTuple):
    """The course of a stochastic search."""

    visits: int  # Of rows, in all.
    batch: int
    cell: int
    probes: int
    effort: Effort

    def window(self, rows: int, groups: int, visits: float) -> float:
        """The visits after which a row's influence has fallen to 1 / e, at the outset."""
        return self.effort.memory * groups * 10 * (min(rows, visits / 4) / groups / 60) ** 0.4

    def interval(self, groups: int, visits: float) -> float:
        """The visits between two relocations."""
        return max(visits / 16, 3 * groups)


def make_schedule(rows: int, columns: int, groups: int, effort: Effort) -> Schedule:
    # Narrow rows and few groups are cheap to visit, and a small problem can afford more still.
    cheapness = (192 / min(columns, 192) * 200 / min(groups, 200)) ** 0.3
    affordable = 2e9 / (rows * (100 + groups) * (24 + columns))
    epochs = effort.epochs * max(min(cheapness, 2.5), min(affordable / 5, 8))
    batch = max(min(2 * groups + 1024, rows // 8), 16)
    if groups < 1000 or groups * (24 + columns) < 200_000:
        return Schedule(int(epochs * rows), batch, 0, 0, effort)
    cell = 32 if groups <= 16_384 else max(64, groups // 4096)
    probes = 12 if groups < 3000 else 16 if groups < 8192 else 30
    return Schedule(int(epochs * rows), batch, cell, probes, effort)

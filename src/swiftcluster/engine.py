"""The one call beneath every front end: it starts the clock and the threads, and opens the rows."""

import contextlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import Any, TypeVar

import numpy as np

from swiftcluster import clock
from swiftcluster.compiler.team import Team
from swiftcluster.core.problem import SILENT, Observer, Problem, Run
from swiftcluster.core.source import Result
from swiftcluster.cpu.opening import open_block
from swiftcluster.numeric import Array
from swiftcluster.sources.memory import MemorySource

Opened = TypeVar("Opened")
Opening = Callable[[Team], AbstractContextManager[Opened]]


def run(
    rows: Opening[Opened],
    method: Callable[[Opened, Run], Result],
    problem: Problem,
    random: "np.random.Generator",
    *,
    threads: int | None = None,
    observer: Observer = SILENT,
) -> Result:
    """Applies one of the solver's methods to some rows.

    >>> from swiftcluster.solver.solve import solve
    >>> rows = in_memory(np.array([[0.0], [1], [10]]))
    >>> run(rows, solve, Problem(2), np.random.default_rng(0)).centers.tolist()
    [[0.5], [10.0]]
    """
    started = clock.now()
    with Team(threads) as team, rows(team) as opened:
        return method(
            opened, Run(problem, random, observer, started, started + problem.limits.seconds)
        )


def in_memory(values: Any, weights: Array | None = None, **options: Any) -> Opening[MemorySource]:
    """A matrix that needs no preparation, as the `rows` of `run`. `CpuBlock` has the options."""

    @contextlib.contextmanager
    def opened(team: Team) -> Iterator[MemorySource]:
        yield MemorySource(open_block(values, weights, team, **options), team)

    return opened

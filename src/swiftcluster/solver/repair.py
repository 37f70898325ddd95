"""Assigning all rows so that no group is empty."""

import functools
import operator

import numpy as np

from swiftcluster.blocks.block import Block
from swiftcluster.blocks.tally import Tally
from swiftcluster.kernels.machine.language import Array
from swiftcluster.solver.problem import Problem
from swiftcluster.sources.source import Source
from swiftcluster.wording import counted


class TooFewRowsError(ValueError):
    """There are fewer distinct rows than groups. `centers` has a centre on each of them."""

    def __init__(self, distinct: int, centers: Array, weightless: bool = False) -> None:
        super().__init__(distinct, centers, weightless)
        self.distinct, self.centers, self._weightless = distinct, centers, weightless

    def __str__(self) -> str:
        rows = counted(self.distinct, "distinct row") + " of weight above 0" * self._weightless
        return (
            f"the data has {rows}, too few for {len(self.centers)} groups; "
            f"ask for {self.distinct} or fewer"
        )


def tally_all(source: Source, centers: Array, afresh: bool = False) -> Tally:
    return functools.reduce(operator.add, source.map(_tally, centers, afresh))


def _tally(block: Block, centers: Array, afresh: bool) -> Tally:
    return block.tally(centers, afresh)


def _farthest_first(squares: Array, count: int) -> Array:
    """Up to `count` places with different positive squares, which cannot be copies of one row."""
    near_top = min(len(squares), 16 * count + 1024)
    places = np.flatnonzero(squares >= np.partition(squares, -near_top)[-near_top])
    values, first = np.unique(squares[places], return_index=True)
    return places[first[values > 0][::-1][:count]]


def _farthest(block: Block, centers: Array, count: int) -> tuple[Array, Array]:
    squares = block.own_distances(centers)
    if block.weights is not None:
        squares[block.weights == 0] = 0
    chosen = _farthest_first(squares, count)
    return squares[chosen], block.take(chosen)


def assign_to_all(source: Source, centers: Array, problem: Problem) -> tuple[Array, Tally]:
    """Assigns the rows, moving each centre that gets none onto a row far from its own centre."""
    while True:
        tally = tally_all(source, centers)
        members = tally.members[problem.fixed :]
        if np.count_nonzero(members) == len(members):
            return centers, tally
        empty = problem.fixed + np.flatnonzero(members == 0)
        squares, rows = map(
            np.concatenate, zip(*source.map(_farthest, centers, len(empty)), strict=True)
        )
        if not len(squares):
            weightless = bool((tally.members < tally.sizes).any())
            raise TooFewRowsError(int(np.count_nonzero(tally.members)), centers, weightless)
        chosen = _farthest_first(squares, len(empty))
        # A centre that stands on a row keeps it, so each round lowers the inertia.
        centers = centers.copy()
        centers[empty[: len(chosen)]] = rows[chosen]

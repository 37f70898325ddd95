"""Assigning all rows so that no group is empty."""

import functools
import operator
from typing import NamedTuple

import numpy as np

from swiftcluster.core.block import Block
from swiftcluster.core.problem import Problem
from swiftcluster.core.source import Source, only_block
from swiftcluster.core.tally import MOVES, SQUARES, Tally
from swiftcluster.numeric import Array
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


def _relocated(block: Block, tally: Tally, centers: Array) -> Tally | None:
    """scikit-learn's rule: each empty group takes one of the farthest rows, with no new pass."""
    empty = np.flatnonzero(tally.members == 0)
    squares, labels = block.own_distances(centers), block.assign(centers).copy()
    if block.weights is not None:
        squares[block.weights == 0] = 0
    farthest = squares.argpartition(-len(empty))[::-1][: len(empty)]
    labels[farthest] = empty
    relocated = block.tally_of(labels, len(centers))
    relocated.totals[[SQUARES, MOVES]] = tally.totals[[SQUARES, MOVES]]
    return relocated if squares[farthest].all() and relocated.members.all() else None


class Assignment(NamedTuple):
    """Centres of which each has rows, and their tally."""

    centers: Array
    tally: Tally
    repaired: bool  # Whether any centre had to be moved for that.


def assign_to_all(source: Source, centers: Array, problem: Problem) -> Assignment:
    """Assigns the rows, moving each centre that gets none onto a row far from its own centre."""
    repaired = False
    while True:
        tally = tally_all(source, centers)
        members = tally.members[problem.fixed :]
        if np.count_nonzero(members) == len(members):
            return Assignment(centers, tally, repaired)
        if problem.relocates and (relocated := _relocated(only_block(source), tally, centers)):
            return Assignment(centers, relocated, repaired)
        empty = problem.fixed + np.flatnonzero(members == 0)
        squares, rows = map(
            np.concatenate, zip(*source.map(_farthest, centers, len(empty)), strict=True)
        )
        if not len(squares):
            weightless = bool((tally.members < tally.sizes).any())
            raise TooFewRowsError(int(np.count_nonzero(tally.members)), centers, weightless)
        chosen = _farthest_first(squares, len(empty))
        # A centre that stands on a row keeps it, so each round lowers the inertia.
        centers, repaired = centers.copy(), True
        centers[empty[: len(chosen)]] = rows[chosen]

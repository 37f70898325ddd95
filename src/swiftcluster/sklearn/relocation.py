"""scikit-learn's way of filling an empty cluster, so that the same start gives the same result."""

from collections.abc import Callable
from typing import Any

import numpy as np

from swiftcluster.blocks.tally import Tally
from swiftcluster.kernels.machine.language import Array
from swiftcluster.kernels.tally import MOVES, SQUARES
from swiftcluster.sources.memory import MemorySource


class RelocatingSource(MemorySource):
    """Its tallies hand each empty group one of the farthest rows, and assign nothing again.

    Where that would not fill every group, they leave it to the solver's own repair.
    """

    def map(self, task: Callable[..., Any], *arguments: Any) -> tuple[Any]:
        result = task(self.whole, *arguments)
        if isinstance(result, Tally) and np.count_nonzero(result.members) < len(result.members):
            return (self._relocated(result, arguments[0]),)
        return (result,)

    def _relocated(self, tally: Tally, centers: Array) -> Tally:
        block, empty = self.whole, np.flatnonzero(tally.members == 0)
        squares, labels = block.own_distances(centers), block.assign(centers).copy()
        if block.weights is not None:
            squares[block.weights == 0] = 0
        farthest = squares.argpartition(-len(empty))[::-1][: len(empty)]
        if not squares[farthest].all():
            return tally
        labels[farthest] = empty
        relocated = block.tally_of(labels, len(centers))
        if not relocated.members.all():
            return tally
        relocated.totals[[SQUARES, MOVES]] = tally.totals[[SQUARES, MOVES]]
        return relocated.copy()

"""The compiled steps of seeding and search, as the solver sees them. See `core.backend`.

Most are imported on first use, so that a plain fit starts quickly.
"""

import functools
from collections.abc import Callable
from typing import Any, cast

import numpy as np

from swiftcluster.compiler.team import Team
from swiftcluster.core.backend import BatchSupply, SearchSettings, StochasticSearch, SwapChains
from swiftcluster.core.block import Block
from swiftcluster.core.limits import GroupLimits
from swiftcluster.core.tally import Tally
from swiftcluster.cpu import minibatch
from swiftcluster.cpu.assign import planner
from swiftcluster.cpu.assign.exact import ExactAssigner
from swiftcluster.cpu.block import CpuBlock
from swiftcluster.cpu.opening import open_block
from swiftcluster.cpu.seeding.kmeans_plusplus import greedy_picks
from swiftcluster.cpu.subset import Picker
from swiftcluster.numeric import Array


class CpuBackend:
    def __init__(self, team: Team) -> None:
        self.team = team

    def open(self, values: Any, weights: Array | None = None, once: bool = False) -> CpuBlock:
        return open_block(values, weights, self.team, once=once)

    def own(self, block: Block) -> CpuBlock:
        """The block itself, or a copy of its rows if it is of a kind that kernels cannot read."""
        return block if isinstance(block, CpuBlock) else self._copy(block)

    def _copy(self, block: Block) -> CpuBlock:
        return self.open(block.take(slice(None)), block.weights)

    def for_one_pass(self, block: Block) -> Block:
        if not isinstance(block, CpuBlock):
            return block
        return open_block(block.values, block.weights, self.team, gaps=block.gaps, once=True)

    def pass_seconds(self, count: int, columns: int, groups: int) -> float:
        return planner.pass_seconds(count, columns, groups, self.team)

    def kmeans_plusplus(self, block: Block, centers: Array, draws: Array, deadline: float) -> Array:
        complete = self.own(block) if block.gaps is None else self._copy(block)
        return greedy_picks(complete, centers, draws, deadline)

    def optimal_1d(
        self, block: Block, groups: int, ceiling: float, deadline: float
    ) -> Array | None:
        from swiftcluster.cpu.search.optimal_1d import optimal_centers

        return optimal_centers(block, groups, ceiling, deadline)

    def swaps(self, block: Block, centers: Array, fixed: int, seeds: list[int]) -> SwapChains:
        from swiftcluster.cpu.search.swaps import SwapSearch

        return SwapSearch(block, centers, fixed, seeds, self.team)

    def stochastic(
        self, block: Block, centers: Array, order: Array, settings: SearchSettings
    ) -> StochasticSearch:
        from swiftcluster.cpu.search.stochastic.search import CodedSearch

        return CodedSearch(self.own(block), centers, order, settings)

    def sparse_hartigan(
        self,
        block: Block,
        centers: Array,
        spherical: bool,
        random: "np.random.Generator",
        deadline: float,
    ) -> Array:
        from swiftcluster.cpu.sparse.hartigan import improved_means

        return improved_means(cast(Any, block), centers, spherical, random, deadline)

    def cheapest_merges(self, centers: Array, inverses: Array) -> tuple[Array, Array]:
        from swiftcluster.cpu.search.merges import cheapest_partners

        return cheapest_partners(centers, inverses, self.team)

    def limited(
        self, block: Block, limits: GroupLimits, prices: Array | None = None, exactly: bool = True
    ) -> Block:
        from swiftcluster.cpu.assign.constrained.sizes import SizeAssigner
        from swiftcluster.cpu.assign.constrained.weights import WeightAssigner

        own = self.own(block)

        def assigner(direct: ExactAssigner) -> SizeAssigner:
            made = (WeightAssigner if limits.weighted else SizeAssigner)(direct, own, limits)
            made.exactly &= exactly
            made.transport.prices[:-1] = 0 if prices is None else prices
            return made

        return own.reassigned_by(assigner, len(limits.floors))

    def prices(self, limited: Block, centers: Array) -> Array:
        limited.assign(centers)
        return cast(Any, limited).assigner.prices()

    def unweighted(self, block: Block, rows: Array) -> Block:
        return open_block(self.own(block).values[rows], None, self.team, gaps=block.gaps)

    def subsets(self, block: Block, narrow: bool) -> Callable[[Array], tuple[Block, Array | slice]]:
        whole: Any = self.own(block)
        if narrow and whole.sparse:
            return functools.partial(whole.narrowed, spare=whole.copy_buffers())
        picker = Picker(whole, whole.count)

        def subset(rows: Array) -> tuple[Block, slice]:
            values = picker.pick(rows) if len(rows) < whole.count else whole.values
            weights = None if whole.weights is None else whole.weights[rows]
            return open_block(values, weights, self.team, gaps=whole.gaps), slice(None)

        return subset

    def leaves(self, block: Block, centers: Array, children: Array) -> Array:
        return self.own(block).leaves(centers, children)

    def batches(self, block: Block, size: int, random: "np.random.Generator") -> BatchSupply:
        return minibatch.Batches(self.own(block), size, random)

    def blended(self, centers: Array, batch: Tally, weights: Array) -> Array:
        return minibatch.blended(centers, batch, weights, self.team)

    def sparse_running_means(self, centers: Array) -> Any:
        from swiftcluster.cpu.sparse.sums import RunningSums

        return RunningSums(centers)

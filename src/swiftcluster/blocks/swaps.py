"""Running chains of swaps on a small dense block. See `kernels.swaps`."""

import numpy as np

from swiftcluster.blocks.block import Block
from swiftcluster.blocks.matrix import frame_of, room, rounded_up, rows_of
from swiftcluster.kernels import hartigan, swaps
from swiftcluster.kernels.machine.language import Array, Constant
from swiftcluster.kernels.machine.target import LANES
from swiftcluster.kernels.rows import FEW_COLUMNS
from swiftcluster.kernels.tiles import TAME


class SwapSearch:
    """Independent chains from one start. Each gives the same result on any thread."""

    def __init__(self, block: Block, centers: Array, fixed: int, seeds: list[int]) -> None:
        (groups, columns), labels = centers.shape, block.assign(centers)
        # Neighbours share a vector, so that a swap leaves most vectors undisturbed.
        order = labels.argsort(kind="stable")
        weights = np.ones(block.count) if block.weights is None else block.weights
        order = order[weights[order] > 0]
        values = block.take(order)
        count, width = rounded_up(len(order), LANES), rounded_up(columns, LANES)
        self._frame, self._team, self._start = frame_of(rows_of(values)), block.team, centers
        by_row = self._framed(values, count, width)
        self._points = points = hartigan.Points(
            count=count,
            columns=Constant(columns) if columns <= FEW_COLUMNS else columns,
            width=Constant(width) if columns <= FEW_COLUMNS else width,
            by_row=by_row,
            by_vector=_aligned(by_row.reshape(-1, LANES, width)[..., :columns].transpose(0, 2, 1)),
            weights=np.zeros(count, np.float32),
            groups=groups,
            fixed=fixed,
        )
        points.weights[: len(order)] = weights[order] / weights.max()
        means, self._chains = self._framed(centers, groups, width), []
        for seed in seeds:
            chain = swaps.Chain(
                trial=_partition(points),
                best=_partition(points),
                seed=seed,
                state=np.zeros(swaps.STATE + 8),
                sums=room(groups * width, np.float64),
                errors=np.empty(count),
                squares=np.empty(groups),
                losses=np.empty(groups),
            )
            chain.trial.labels[: len(order)] = labels[order]
            chain.trial.means[:] = means.ravel()
            self._chains.append(chain)

    def _framed(self, values: Array, count: int, width: int) -> Array:
        framed = np.zeros((count, width), np.float32)
        offsets = (values - self._frame.origin) * self._frame.unit
        framed[: len(values), : values.shape[1]] = offsets.clip(-TAME, TAME)
        return _aligned(framed).reshape(count, width)

    def extend(self, work: int, patience: int, step: int) -> bool:
        """Runs every chain up to `work` cycles in all. Says whether any is still finding gains."""
        calls = [
            swaps.extend_chain.bind(self._points, chain, work, patience) for chain in self._chains
        ]
        self._team.run_each(calls, len(calls) * step / 3)
        return any(chain.state[swaps.FAILURES] < patience for chain in self._chains)

    def results(self) -> list[Array]:
        """The centres of each different outcome, best first."""
        outcomes = {np.float32(chain.state[swaps.INERTIA]): chain for chain in self._chains}
        groups, columns = self._start.shape
        found = []
        for inertia in sorted(filter(np.isfinite, outcomes)):
            means = outcomes[inertia].best.means.reshape(groups, -1)[:, :columns].astype(np.float64)
            found.append(means / self._frame.unit + self._frame.origin)
        return found


def _aligned(values: Array) -> Array:
    flat = room(values.size, np.float32)
    flat.reshape(values.shape)[...] = values
    return flat


def _partition(points: hartigan.Points) -> hartigan.Partition:
    groups = rounded_up(points.groups, LANES) + LANES
    return hartigan.Partition(
        labels=np.zeros(points.count, np.int32),
        savings=np.zeros(points.count, np.float32),
        means=room(points.groups * points.width, np.float32),
        weights=np.empty(groups),
        inverses=np.zeros(groups, np.float32),
        changed=np.zeros(groups, np.int32),
        visited=np.zeros(points.count // LANES, np.int32),
        listed=np.empty(groups, np.int32),
        counters=np.zeros(hartigan.COUNTERS, np.int64),
    )

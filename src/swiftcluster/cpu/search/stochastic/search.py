"""The memory of a stochastic search, and the order of its kernels. See `core.backend`."""

import numpy as np

from swiftcluster.compiler.target import LANES
from swiftcluster.core.backend import GroupSurvey, SearchSettings
from swiftcluster.core.block import Block
from swiftcluster.cpu.assign.planner import screen_bits
from swiftcluster.cpu.block import CpuBlock
from swiftcluster.cpu.buffers import allocate
from swiftcluster.cpu.codes import new_codes
from swiftcluster.cpu.frame import Frame, frame_of
from swiftcluster.cpu.panels import new_panels
from swiftcluster.cpu.rows import Rows, rows_of
from swiftcluster.cpu.search.stochastic import cells, relocation, steps
from swiftcluster.cpu.search.stochastic.relocation import (
    COST,
    ERROR,
    KNOWN_WEIGHT,
    MARGIN,
    PROJECTION,
    WEIGHT,
)
from swiftcluster.cpu.search.stochastic.state import NO_GROUP, CodedRows, Groups
from swiftcluster.numeric import Array, parts_of, rounded_up

_FLAT_SHIFT = 9  # Without probing, a cell is just the slots that one key can name.
_SPARE_SLOTS = 1.06  # So that the last centres to be filed still have a choice of cells.
_FIRST_FILINGS = 3
_FLOOR_SHARE, _HIGHEST_FLOOR = 0.15, 2.5  # Of the mean size; in rows. See `Groups.floors`.
_PRIOR = 0.5  # The rows that a starting centre counts for.
_FEWEST_COLUMNS_IN_BYTES = 24
_FEWEST_PRICED = 0.15  # Of the mean size.
_DEAREST = 4  # The largest price, in mean squared distances.
_SURVEYED_AT_ONCE = 1 << 22  # Rows between chances for Ctrl-C.


def _zeros(count: int, dtype: type) -> Array:
    values = allocate(count, dtype)
    values.fill(0)
    return values


class CodedSearch:
    """A `core.backend.StochasticSearch` of a dense block."""

    def __init__(
        self, block: CpuBlock, centers: Array, order: Array, settings: SearchSettings
    ) -> None:
        """`order` lists the rows that count, in the order in which they are visited."""
        self._block, self._team, self._settings = block, block.team, settings
        self._bits = 16 if settings.fine else screen_bits(block.columns, _FEWEST_COLUMNS_IN_BYTES)
        self._frame = frame_of(block.rows)
        self._groups = self._new_groups(centers)
        self._centers = self._new_centers(len(centers))
        self._survey = relocation.Survey(
            sums=np.zeros((len(centers), relocation.SUMS)),
            heads=np.empty(len(centers), np.int32),
            following=np.empty(0, np.int32),
            farthest=np.zeros(len(centers), np.int32),
            peaks=np.zeros(len(centers)),
            moved=np.full(len(centers), -1, np.int32),
            votes=np.zeros(len(centers), np.int32),
            roles=np.zeros(len(centers), np.int32),
        )
        self._step, self._last_count = 0, 1
        self._weights_before, self._prices = np.zeros((2, len(centers)))
        self._part = parts_of(len(centers), self._team.threads)  # So a group stays in one cache.
        self._encode = steps.encode_centers.bind(self._groups, self._centers, 1.0)
        self.load(block, order)
        self._file(_FIRST_FILINGS)

    def load(self, block: Block, order: Array) -> None:
        assert isinstance(block, CpuBlock)
        groups, self._block = self._groups, block
        self._order = np.concatenate([order, np.full(2 * LANES, order[-1])]).astype(np.int32)
        self._rows = self._new_rows(order)
        self._survey.exchange("following", allocate(len(order), np.int32))
        self._place = self._visited = self._encoded = 0
        # Earlier rows stay in the means, so they still make a group count as large.
        groups.floors[:] += groups.sizes
        groups.sizes[:] = groups.weights[:] = 0
        arguments = self._rows, groups, self._centers, 0, 0
        self._assign = steps.assign_batch.bind(*arguments, 0, 1.0)
        self._update = steps.update_groups.bind(*arguments, 0, self._part)

    def _new_rows(self, order: Array) -> CodedRows:
        block, count, bits = self._block, len(order), self._bits
        codes = new_codes(self._frame, rounded_up(count, LANES) + 2 * LANES, bits, block.rows.gaps)
        weights = np.ones(count) if block.weights is None else block.weights[order]
        return CodedRows(
            count=count,
            columns=block.columns,
            codes=codes,
            weights=(weights / weights.mean()).astype(np.float32),
            labels=np.full(count + LANES, NO_GROUP, np.int32),
            masses=np.zeros(count),
            visits=np.zeros(count, np.int32),
            rivals=np.full(count, NO_GROUP, np.int32),
            costs=np.zeros(count, np.float32),
            margins=np.zeros(count, np.float32),
            projections=np.zeros(count, np.float32),
        )

    def _new_groups(self, centers: Array) -> Groups:
        (count, columns), width = centers.shape, rounded_up(centers.shape[1], LANES)
        means = _zeros(count * width, np.float32).reshape(count, width)
        means[:, :columns] = ((centers - self._frame.origin) * self._frame.unit).clip(-1e15, 1e15)
        return Groups(
            count=count,
            fixed=self._settings.fixed,
            width=width,
            means=means,
            axes=_zeros(count * width, np.float32),
            masses=np.full(count, _PRIOR),
            weights=np.zeros(count),
            sizes=np.zeros(count, np.int32),
            floors=np.zeros(count),
            surcharges=np.zeros(count),
        )

    def _matrix(self, padded: Array) -> Rows:
        return rows_of(padded[:, : self._block.columns])

    def _new_centers(self, groups: int) -> steps.CodedCenters:
        settings, threads, columns = self._settings, self._team.threads, self._block.columns
        means, probes = self._groups.means, settings.probes
        # Means are in the frame already.
        plain = Frame(origin=np.zeros(columns, np.float32), unit=1.0)
        self._point_codes = new_codes(plain, threads * LANES, self._bits, self._block.rows.gaps)
        shift = (max(settings.cell, 2 * LANES) - 1).bit_length() if probes else _FLAT_SHIFT
        count = parts_of(int(groups * _SPARE_SLOTS) if probes else groups, 1 << shift)
        self._slots = count << shift if probes else rounded_up(groups, 2 * LANES)
        self._cell_means = means[np.arange(count) * groups // count]
        filed = cells.Cells(
            count=count,
            shift=shift,
            probes=probes,
            sizes=np.zeros(count, np.int32)
            if probes
            else np.diff(np.arange(0, groups, 1 << shift), append=groups).astype(np.int32),
            order=np.arange(self._slots, dtype=np.int32).clip(0, groups - 1),
            slots=np.arange(groups, dtype=np.int32),
            panels=new_panels(self._point_codes, rounded_up(count, 2 * LANES), 2, threads),
        )
        # A chunk must give each cell several tiles of rows, and each thread something to do.
        wanted = 96 * count // probes if probes else 128
        chunk = rounded_up(min(wanted, parts_of(settings.batch, 2 * threads)), LANES)
        middle, lists = np.zeros(means.shape[1], np.float32), chunk * max(probes, 1) + 2 * LANES
        if settings.spherical:
            middle[:columns] = -self._frame.origin * self._frame.unit
        return steps.CodedCenters(
            cells=filed,
            points=self._matrix(means.copy() if settings.spherical else means),
            spherical=settings.spherical,
            middle=middle,
            radius=self._frame.unit,
            panels=new_panels(self._point_codes, self._slots, 2, threads),
            stiffness=np.ones(groups),
            discounts=np.ones(self._slots, np.float32),
            chunk=chunk,
            keys=np.empty(2 * chunk * threads, np.int64),
            probed=np.empty(lists * threads, np.int32),
            listed=np.zeros(lists * threads + LANES, np.int32),
            ends=np.empty(count * threads, np.int32),
            old_labels=np.zeros(settings.batch + LANES, np.int32),
            old_masses=np.empty(settings.batch),
            projections=np.empty(settings.batch * threads, np.float32),
        )

    def _file(self, rounds: int) -> None:
        """Steps of k-means on the centres, in which a cell that is full takes no more."""
        filed, team, groups = self._centers.cells, self._team, self._groups.count
        if not filed.probes:
            return
        points, means = self._matrix(self._groups.means), self._matrix(self._cell_means)
        keys = np.empty((rounded_up(groups, LANES), cells.MOST_PROBES), np.int32)
        rank = cells.rank_cells.bind(points, self._point_codes, filed, keys)
        average = cells.average_cells.bind(self._groups.means, filed, means)
        vectors, work = rounded_up(filed.count, 2 * LANES) // LANES, self._groups.means.size
        team.run(average, vectors, work / 8)
        for _ in range(rounds):
            team.run(rank, len(keys) // LANES, work * (1 + filed.count / 400))
            # Those that lose most by their second choice go first.
            first, second = keys[:groups, :2].view(np.float32).T
            cells.file_centers(filed, keys, (first - second).argsort(kind="stable"), groups)
            team.run(average, vectors, work / 8)

    def reprice(self, lightest: float, heaviest: float, rate: float) -> None:
        weights, some = self._groups.weights, slice(0, self._visited, 1 + self._visited // 2048)
        labels, margins = self._rows.labels[some] + 1, self._rows.margins[some]
        sums, counts = (np.bincount(labels, each, len(weights) + 1)[1:] for each in (margins, None))
        # Margins grow with the prices, which could so run away without a bound of their own.
        dearest = _DEAREST * float(self._rows.costs[some].mean(dtype=float))
        step = rate * np.minimum((sums + np.median(margins)) / (counts + 1), dearest / _DEAREST)
        # Most rows chose at earlier prices, so the last batch's moves speak for theirs.
        expected = weights + (weights - self._weights_before) * (
            self._visited / self._last_count - 1
        )
        shares = expected / expected.mean()
        above, below = (
            self._prices + step * np.clip(shares - at, -3, 10) for at in (heaviest, lightest)
        )
        self._prices[:] = above.clip(0, dearest) + below.clip(-dearest, 0)
        # The mean of a few rows lies far out. A price low enough to fill it would then flood it.
        self._prices[self._groups.sizes < _FEWEST_PRICED * self._groups.sizes.mean()] = 0
        self._groups.surcharges[:] = self._prices - self._prices.min()

    def step(self, mass: float, with_axes: bool) -> int:
        rows, groups, centers, team = self._rows, self._groups, self._centers, self._team
        start, filed = self._place, centers.cells
        stop = min(start + self._settings.batch, rows.count)
        count = stop - start
        self._weights_before[:], self._last_count = groups.weights, count
        self._encode_rows(stop)
        least = min(max(_FLOOR_SHARE * self._visited / groups.count, 1.0), _HIGHEST_FLOOR)
        self._encode.update(least=least)
        team.run(self._encode, self._slots // LANES, groups.means.size / 2)
        scored = filed.count + (filed.probes << filed.shift) if filed.probes else groups.count
        self._assign.update(start=start, stop=stop, step=self._step, mass=mass)
        team.run(
            self._assign,
            parts_of(count, centers.chunk),
            count * (20 + scored * (16 + rows.columns) / 400),
        )
        self._update.update(start=start, stop=stop, with_axes=with_axes)
        team.run(self._update, parts_of(groups.count, self._part), count * (10 + rows.columns / 8))
        if with_axes:
            steps.gather_projections(
                rows.projections, rows.labels, centers.projections, start, stop, self._part
            )
        self._place, self._visited = stop % rows.count, max(self._visited, stop)
        self._step += 1
        return count

    def rescale(self, factor: float) -> None:
        self._rows.masses[:] *= factor
        self._groups.masses[:] *= factor

    def _encode_rows(self, stop: int) -> None:
        """Only when first needed, since a short time budget may never reach most of them."""
        start, block = self._encoded, self._block
        if start < stop:
            self._encoded = rounded_up(stop, LANES)
            arguments = block.rows, self._rows.codes, self._order, start, self._encoded
            self._team.split(
                steps.encode_rows,
                *arguments,
                count=self._encoded - start,
                cost=10 + block.columns / 2,
                step=LANES,
            )
            block.check()

    def survey(self) -> GroupSurvey:
        survey, sums = self._survey, self._survey.sums
        sums.fill(0)
        survey.heads.fill(-1)
        survey.peaks.fill(0)
        for start in range(0, self._visited, _SURVEYED_AT_ONCE):
            stop = min(start + _SURVEYED_AT_ONCE, self._visited)
            relocation.survey_groups(self._rows, survey, start, stop)
        weights, known = sums[:, WEIGHT], sums[:, KNOWN_WEIGHT]
        scale = max(weights.sum(), 1e-300) * self._frame.unit**2
        # A margin is stale once the rival has jumped. The others speak for it.
        margins = sums[:, MARGIN] * (weights / np.maximum(known, 1e-300))
        return GroupSurvey(
            self._groups.sizes,
            sums[:, COST] / scale,
            sums[:, PROJECTION] / scale,
            survey.peaks / scale,
            margins / scale,
            np.where(weights > 0, known / np.maximum(weights, 1e-300), 1),
            float(sums[:, ERROR].sum() / scale),
            self._prices * weights / scale,
        )

    def relocate(
        self, cheapest: Array, losses: Array, costliest: Array, gains: Array, by_row: Array
    ) -> int:
        rows, groups, survey, dissolved = self._rows, self._groups, self._survey, cheapest.copy()
        costliest = costliest.copy()
        survey.roles.fill(0)
        pairs = relocation.pair_groups(
            rows, groups, survey, dissolved, losses, costliest, gains, len(dissolved)
        )
        call = relocation.split_groups.bind(
            rows, groups, survey, dissolved, costliest, by_row.astype(np.int32)
        )
        self._team.run(call, pairs, pairs * self._visited / groups.count * (60 + rows.columns))
        survey.moved[dissolved[:pairs]] = self._step - 1
        for prices in self._prices, groups.surcharges:
            prices[dissolved[:pairs]] = prices[costliest[:pairs]]
        self._file(1)
        return pairs

    def _kept(self) -> dict[str, Array]:
        """The arrays that steps change, but for the codes."""
        owners = {
            "row": (self._rows, "labels masses visits rivals costs margins projections"),
            "group": (self._groups, "means axes masses weights sizes floors surcharges"),
            "cell": (self._centers.cells, "sizes order slots"),
            "survey": (self._survey, "moved"),
        }
        return {"cell_means": self._cell_means, "prices": self._prices} | {
            f"{name}_{field}": getattr(owner, field)
            for name, (owner, fields) in owners.items()
            for field in fields.split()
        }

    def state(self) -> dict[str, Array]:
        return self._kept() | {"counters": np.array([self._place, self._visited, self._step])}

    def restore(self, state: dict[str, Array]) -> bool:
        kept = self._kept()
        # Padding follows the CPU's vectors.
        if any(np.shape(state.get(name, ())) != values.shape for name, values in kept.items()):
            return False
        for name, values in kept.items():
            values[...] = state[name]
        self._place, self._visited, self._step = state["counters"].tolist()
        self._encode_rows(self._visited)
        self._file(0)
        return True

    def centers(self) -> Array:
        means = self._groups.means[:, : self._block.columns].astype(np.float64)
        means /= self._frame.unit
        means += self._frame.origin
        return means

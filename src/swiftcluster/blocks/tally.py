"""What an assignment comes to, group by group; and keeping it up to date as rows move."""

import numpy as np

from swiftcluster.blocks.matrix import part_size, parts_of, room, rounded_up
from swiftcluster.kernels import tally as kernels
from swiftcluster.kernels.machine.language import Array
from swiftcluster.kernels.machine.target import LANES
from swiftcluster.kernels.machine.team import Team
from swiftcluster.kernels.rows import Rows

_MOST_SEGMENTS = 64
_NO_WEIGHTS = np.zeros(1)


class Tally:
    """Float64 sums over each group's rows. Tallies add. A block's own lasts until its next pass."""

    def __init__(self, lines: Array, totals: Array, columns: int) -> None:
        self.lines, self.totals, self.columns = lines, totals, columns
        overall = np.add.reduce(totals, 1).tolist()
        self.weight: float = overall[kernels.WEIGHTS]
        self.inertia: float = overall[kernels.SQUARES]
        self.moves: float = overall[kernels.MOVES]
        self.stale: float = overall[kernels.STALE]

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(self.lines + other.lines, self.totals + other.totals, self.columns)

    def copy(self) -> "Tally":
        return Tally(self.lines.copy(), self.totals.copy(), self.columns)

    @property
    def has_gaps(self) -> bool:
        return self.lines.shape[1] > kernels.padded(self.columns)

    @property
    def sums(self) -> Array:
        """Each group's weighted sum of values, k x m."""
        return self.lines[:, : self.columns]

    @property
    def column_weights(self) -> Array:
        """The weight of each group's rows that have a value in each column, k x m."""
        if self.has_gaps:
            return self.lines[:, kernels.padded(self.columns) :][:, : self.columns]
        return np.broadcast_to(self.weights[:, None], self.sums.shape)

    @property
    def weights(self) -> Array:
        return self.totals[kernels.WEIGHTS]

    @property
    def squares(self) -> Array:
        """Each group's weighted sum of squared distances to its centre."""
        return self.totals[kernels.SQUARES]

    @property
    def sizes(self) -> Array:
        return self.totals[kernels.SIZES]

    @property
    def members(self) -> Array:
        """Each group's rows of positive weight."""
        return self.totals[kernels.MEMBERS]

    def means(self, centers: Array, team: Team) -> Array:
        """Each group's mean, or its centre where it has no values."""
        groups, columns = centers.shape
        means, size = np.empty((groups, columns)), part_size(2 + columns / 2)
        call = kernels.divide.bind(
            self.lines, self.totals, centers, means, groups, columns, self.has_gaps, size
        )
        team.run(call, parts_of(groups, size), groups * columns / 2)
        return means


class Ledger:
    """A block's tally, corrected after each pass for just the rows whose label changed."""

    def __init__(
        self,
        rows: Rows,
        cells: int,
        weights: Array | None,
        labels: Array,
        centers: Array,
        team: Team,
    ) -> None:
        groups, columns = centers.shape
        # Long enough that drafts stay small beside the rows; a power of two, to share out evenly.
        affordable = cells // (groups * (16 * columns + 512))
        wanted = max(1, min(_MOST_SEGMENTS, rows.count // 1024, affordable))
        segment_rows = rounded_up(parts_of(rows.count, 1 << (wanted - 1).bit_length()), LANES)
        segments = parts_of(rows.count, segment_rows)
        width = kernels.padded(columns) * (1 + rows.gaps)
        draft_width = kernels.DRAFT_HEAD + width
        drafts = room(segments * groups * draft_width, np.float64)
        counted = room(len(labels), np.int32)
        drafts.fill(0)
        counted[rows.count :] = labels[rows.count :]
        self._books = kernels.Books(
            labels=labels,
            counted=counted,
            weights=_NO_WEIGHTS if weights is None else weights,
            weighted=weights is not None,
            groups=groups,
            gaps=rows.gaps,
            sums=room(groups * width, np.float64).reshape(groups, width),
            totals=np.empty((kernels.STALE + 1, groups)),
            drafts=drafts,
            draft_width=draft_width,
            segments=segments,
            segment_rows=segment_rows,
        )
        self._rows, self._team, self._centers = rows, team, centers
        self._draft = kernels.draft_moves.bind(rows, self._books, centers), rows.count + cells / 8
        cost = 10 + segments * (2 + columns / 4)
        size = part_size(cost, 8)
        post = kernels.post_drafts.bind(self._books, columns, centers, centers, size)
        self._posting = post, parts_of(groups, size), groups * cost
        self.clear()

    def forget(self, centers: Array) -> None:
        """Makes the next update count every row afresh, unless that is what the last one did."""
        if self._passes != 1 or centers is not self._centers:
            self.clear()

    def clear(self) -> None:
        self._passes = 0
        self._books.counted[: self._rows.count] = -1
        self._books.sums.fill(0)
        self._books.totals.fill(0)

    def update(self, centers: Array) -> Tally:
        books, tally = self._books, self._post(centers)
        if tally.stale:
            moves, stale = books.totals[kernels.MOVES].copy(), books.totals[kernels.STALE] > 0
            count, size = self._rows.count, part_size(1)
            self._team.run(
                kernels.forget_stale.bind(books, count, size), parts_of(count, size), count
            )
            books.sums[stale], books.totals[:, stale] = 0, 0
            self._post(centers)
            books.totals[kernels.MOVES] = moves
            tally = Tally(books.sums, books.totals, centers.shape[1])
        return tally

    def _post(self, centers: Array) -> Tally:
        books, (draft, draft_work), (post, post_parts, post_work) = (
            self._books,
            self._draft,
            self._posting,
        )
        draft[2], post[2], post[3] = centers, self._centers, centers
        self._team.run(draft, books.segments, draft_work)
        self._team.run(post, post_parts, post_work)
        self._passes += not self._passes or centers is not self._centers
        self._centers = centers
        return Tally(books.sums, books.totals, centers.shape[1])

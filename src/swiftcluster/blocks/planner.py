"""Choosing an assigner. All give the same groups, so only time and memory are at stake."""

from typing import Protocol

from swiftcluster.blocks import direct
from swiftcluster.blocks.bounds import BoundAssigner
from swiftcluster.blocks.boxes import BoxAssigner, ScanAssigner, scan_cost
from swiftcluster.blocks.codes import code_width
from swiftcluster.blocks.pair import PairAssigner
from swiftcluster.kernels.codes import MOST_COLUMNS_IN_BYTES
from swiftcluster.kernels.machine.language import Array
from swiftcluster.kernels.machine.target import HAS_VNNI, LANES
from swiftcluster.kernels.machine.team import Team
from swiftcluster.kernels.rows import FEW_COLUMNS, Rows
from swiftcluster.kernels.sorting import TRUNK
from swiftcluster.kernels.tiles import MOST_COLUMNS

_MOST_BOX_COLUMNS = 6
_FEWEST_COLUMNS_IN_BYTES = 96
_FREE_BYTES = 1 << 24  # Memory that any fit may use, however small its data.
_LARGE_BYTES = 1 << 28
_MOST_LEAGUES = 128
_CENTER_COPIES = 24  # In 32-bit numbers: sums, drafts, means and earlier centres, all float64.
_FAIR_TRIAL = 4  # Passes, enough that a start with every row tied does not condemn the screen.
# Nanoseconds a row: a scan too brief to improve on, and the first pass of each other strategy.
_BRIEF_SCAN, _SORTING, _ENCODING = 3, 8, 12


class Assigner(Protocol):
    """Writes each row's nearest centre to its labels. Centres are never changed in place."""

    name: str

    def assign(self, centers: Array) -> None: ...


def screen_bits(columns: int) -> int:
    return 8 if HAS_VNNI and _FEWEST_COLUMNS_IN_BYTES <= columns <= MOST_COLUMNS_IN_BYTES else 16


def plan(
    rows: Rows,
    labels: Array,
    centers: Array,
    team: Team,
    once: bool,
    earlier: Assigner | None = None,
) -> Assigner:
    """The assigner for one pass or for many. It inherits what `earlier` has made and learnt."""
    groups, columns = centers.shape
    if rows.count < LANES or rows.count * direct.row_cost(columns, groups) < (
        30e3 if once else 4e3
    ):
        return direct.DirectAssigner(rows, labels, team)
    row_bytes = columns * rows.values.itemsize
    # Narrow data that is large gets no copy that is wider than itself.
    lean = rows.values.itemsize < 4 and rows.count * row_bytes > _LARGE_BYTES
    if groups == 2 and not rows.gaps and not (once and columns <= FEW_COLUMNS):
        return PairAssigner(rows, labels, centers, team, keep=not once)
    if columns <= (FEW_COLUMNS if rows.gaps else MOST_COLUMNS):
        boxed, cost = columns <= _MOST_BOX_COLUMNS, scan_cost(columns, groups)
        keep = not once and not lean
        if keep and rows.count < TRUNK and cost < _BRIEF_SCAN:
            return ScanAssigner(rows, labels, centers, team)
        if not keep and cost < (_SORTING if boxed else _ENCODING):
            return ScanAssigner(rows, labels, centers, team)
        if boxed:
            digits = min(2 + (groups > 2048), 2 * columns) - (once and groups < 256)
            return BoxAssigner(
                rows, labels, centers, team, digits=digits, keep=keep, earlier=earlier
            )
    bits = screen_bits(columns)
    if isinstance(earlier, BoundAssigner):
        coarse = too_coarse(earlier, rows)
        if coarse and earlier.bits == 16:
            return direct.DirectAssigner(rows, labels, team)
        bits = 16 if coarse else earlier.bits
    width = code_width(columns, bits)
    keep = not once and not (lean and 4 * width > row_bytes + 3)
    # Codes, bounds and the copies of the centres together take no more than a float32 copy would.
    spare = (
        row_bytes // 8 if lean else columns - width - _CENTER_COPIES * centers.size // rows.count
    )
    spare = max(2, spare, _FREE_BYTES // (4 * rows.count))
    most_leagues = min(spare, _MOST_LEAGUES) if keep else 1 + groups // 256
    return BoundAssigner(
        rows,
        labels,
        centers,
        team,
        bits=bits,
        most_leagues=most_leagues,
        keep=keep,
        earlier=earlier,
    )


def suffers_from_ties(assigner: Assigner, cells: int, centers: Array) -> bool:
    """Whether it would take long if every row were a close call among all the centres."""
    screens = isinstance(assigner, BoundAssigner | BoxAssigner | ScanAssigner)
    return screens and cells * len(centers) > 5e7


def pass_seconds(count: int, columns: int, groups: int, team: Team) -> float:
    """A rough guess at a first pass with its tally, for fitting work into a time budget."""
    return 1e-4 + 1e-9 * count * (10 + columns * (1 + groups / (25 * LANES))) / team.threads


def too_coarse(assigner: Assigner, rows: Rows) -> bool:
    """Whether a screen has cost more cycles in rechecks than the next finer way would in all."""
    # It shows early, so looking after 1, 2, 4, 8 and so on passes is enough.
    if not isinstance(assigner, BoundAssigner) or assigner.passes & assigner.passes - 1:
        return False
    screened, rechecked = assigner.effort()
    if assigner.bits == 8:  # 16 bits would take as long again to score, and recoding the rows.
        finer = (screened / 128 + rows.count) * rows.columns
    elif assigner.passes < _FAIR_TRIAL:
        return False
    else:
        finer = 6 * assigner.passes * rows.count * direct.row_cost(rows.columns, assigner.groups)
    return rechecked * (100 + rows.columns / 3) > finer

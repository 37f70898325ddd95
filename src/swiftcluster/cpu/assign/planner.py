"""Choosing an assigner. All give the same groups, so only time and memory are at stake."""

import functools
from typing import Protocol

from swiftcluster.compiler.target import LANES
from swiftcluster.compiler.team import Team
from swiftcluster.cpu.assign import exact
from swiftcluster.cpu.assign.brute_float32 import MOST_COLUMNS, Float32Assigner, float32_cost
from swiftcluster.cpu.assign.brute_int16 import Int16Assigner, int16_cost
from swiftcluster.cpu.assign.fallback import PrecisionFallback, ScreeningAssigner
from swiftcluster.cpu.assign.hamerly import FEW_GROUPS, HamerlyAssigner
from swiftcluster.cpu.assign.kd_filter import KdFilterAssigner
from swiftcluster.cpu.assign.yinyang.assigner import SMALL_CELLS, YinyangAssigner
from swiftcluster.cpu.assign.z_order import TRUNK
from swiftcluster.cpu.codes import CODE_BITS, MOST_COLUMNS_IN_BYTES, code_width
from swiftcluster.cpu.rows import FEW_COLUMNS, Rows
from swiftcluster.numeric import Array

_MOST_BOX_COLUMNS = 6
_FEWEST_COLUMNS_IN_BYTES = 96
_FREE_BYTES = 1 << 24  # Memory that any fit may use, however small its data.
_LARGE_BYTES = 1 << 28
_MOST_SETS = 128
_CENTER_COPIES = 24  # In 32-bit numbers: sums, deltas, means and earlier centres, all float64.
# Nanoseconds a row: a negligible scan, a first pass by boxes or in 16 bits, one by Yinyang.
_BRIEF_SCAN, _SORTING, _ENCODING, _BOUNDS = 3, 8, 5 * 16 / LANES, 7 * 16 / LANES
_BRIEF_PASS = 60_000  # Nanoseconds, which bounds cannot shorten by what they take to set up.


class Assigner(Protocol):
    """Writes each row's nearest centre to its labels. Centres are never changed in place."""

    name: str

    def assign(self, centers: Array) -> None: ...


def screen_bits(columns: int, fewest: int = _FEWEST_COLUMNS_IN_BYTES) -> int:
    return CODE_BITS[0] if fewest <= columns <= MOST_COLUMNS_IN_BYTES else 16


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
    if rows.count < LANES or rows.count * exact.row_cost(columns, groups) < (30e3 if once else 4e3):
        return exact.ExactAssigner(rows, labels, team)
    job, before = (rows, labels, centers, team), getattr(earlier, "screen", None)
    in_float64 = functools.partial(HamerlyAssigner, *job, keep=not once)
    few = FEW_GROUPS if columns > MOST_COLUMNS else 2
    few = 0 if rows.gaps and rows.count * columns <= SMALL_CELLS else few  # One kernel less.
    if groups <= few and not (once and columns <= FEW_COLUMNS):
        return in_float64()
    screen, finer = _for_narrow_rows(*job, once, before), None
    if screen is None:
        bits = before.bits if isinstance(before, YinyangAssigner) else screen_bits(columns)
        screen = _in_codes(*job, once, bits, before)
        finer = functools.partial(_in_codes, *job, once, 16) if bits == 8 else None
    return PrecisionFallback(rows, groups, screen, finer, in_float64)


def _is_lean(rows: Rows) -> bool:
    """Narrow data that is large gets no copy that is wider than itself."""
    size = rows.values.itemsize
    return size < 4 and rows.count * rows.columns * size > _LARGE_BYTES


def _for_narrow_rows(
    rows: Rows,
    labels: Array,
    centers: Array,
    team: Team,
    once: bool,
    earlier: ScreeningAssigner | None,
) -> ScreeningAssigner | None:
    groups, columns = centers.shape
    if columns > (FEW_COLUMNS if rows.gaps else MOST_COLUMNS):
        return None
    job, keep = (rows, labels, centers, team), not once and not _is_lean(rows)
    boxed, cost = columns <= _MOST_BOX_COLUMNS, float32_cost(columns, groups)
    if keep and rows.few and rows.count < TRUNK and cost < _BRIEF_SCAN:
        return Float32Assigner(*job)
    if not keep and cost < (_SORTING if boxed else _ENCODING):
        return Float32Assigner(*job)
    # Boxes gain by what they rule out, which takes more centres the more columns there are.
    if boxed and (rows.gaps or columns <= 2 or groups >= 2 << columns):
        digits = min(2 + (groups > 2048), 2 * columns) - (once and groups < 256)
        return KdFilterAssigner(*job, digits=digits, keep=keep, earlier=earlier)
    cost = int16_cost(columns, groups)
    if boxed or not keep or cost < _BOUNDS or rows.count * cost < _BRIEF_PASS:
        return Int16Assigner(*job, keep=keep, earlier=earlier)
    return None


def _in_codes(
    rows: Rows,
    labels: Array,
    centers: Array,
    team: Team,
    once: bool,
    bits: int,
    earlier: ScreeningAssigner | None = None,
) -> ScreeningAssigner:
    (groups, columns), lean = centers.shape, _is_lean(rows)
    width, row_bytes = code_width(columns, bits), columns * rows.values.itemsize
    keep = not once and not (lean and 4 * width > row_bytes + 3)
    # Codes, bounds and the copies of the centres together take no more than a float32 copy would.
    spare = (
        row_bytes // 8 if lean else columns - width - _CENTER_COPIES * centers.size // rows.count
    )
    spare = max(2, spare, _FREE_BYTES // (4 * rows.count))
    leagues = min(spare, _MOST_SETS) if keep else 1 + groups // 128
    return YinyangAssigner(
        rows, labels, centers, team, bits=bits, most_sets=leagues, keep=keep, earlier=earlier
    )


def pass_seconds(count: int, columns: int, groups: int, team: Team) -> float:
    """A rough guess at a first pass with its tally, for fitting work into a time budget."""
    return 1e-4 + 1e-9 * count * (10 + columns * (1 + groups / (25 * LANES))) / team.threads

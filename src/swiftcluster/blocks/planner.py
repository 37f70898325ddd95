"""Choosing an assigner. All give the same groups, so only time and memory are at stake."""

import os
from typing import Protocol

from swiftcluster.blocks import direct
from swiftcluster.blocks.bounds import BoundAssigner
from swiftcluster.blocks.boxes import BoxAssigner
from swiftcluster.blocks.codes import code_width
from swiftcluster.kernels.codes import MOST_COLUMNS_IN_BYTES
from swiftcluster.kernels.machine.language import Array
from swiftcluster.kernels.machine.target import HAS_VNNI, LANES
from swiftcluster.kernels.machine.team import Team
from swiftcluster.kernels.rows import Rows

_MOST_BOX_COLUMNS = int(os.environ.get("BC", 4))
_FEWEST_COLUMNS_IN_BYTES = 96
_FREE_BYTES = 1 << 24  # Memory that any fit may use, however small its data.
_LARGE_BYTES = 1 << 28
_MOST_LEAGUES = 128


class Assigner(Protocol):
    """Writes each row's nearest centre to its labels. Centres are never changed in place."""

    name: str

    def assign(self, centers: Array) -> None: ...


def screen_bits(columns: int) -> int:
    if os.environ.get("BITS"):
        return int(os.environ["BITS"])
    return 8 if HAS_VNNI and _FEWEST_COLUMNS_IN_BYTES <= columns <= MOST_COLUMNS_IN_BYTES else 16


def plan(
    rows: Rows, labels: Array, centers: Array, team: Team, once: bool, bits: int = 0
) -> Assigner:
    """The assigner for rows of this shape, for one pass or for many."""
    groups, columns = centers.shape
    if rows.count < LANES or rows.count * direct.row_cost(columns, groups) < (
        40e3 if once else 6e3
    ):
        return direct.DirectAssigner(rows, labels, team)
    row_bytes = columns * rows.values.itemsize
    # Narrow data that is large gets no copy that is wider than itself.
    lean = rows.values.itemsize < 4 and rows.count * row_bytes > _LARGE_BYTES
    if columns <= _MOST_BOX_COLUMNS and not rows.gaps:
        keep = not once and not lean
        digits = int(groups > (8 if keep else 48)) + (groups > 64) + (groups > 4096)
        digits = int(os.environ.get("DG", digits))
        return BoxAssigner(rows, labels, groups, team, digits=min(digits, 2 * columns), keep=keep)
    bits = bits or screen_bits(columns)
    width = code_width(columns, bits)
    keep = not once and not (lean and 4 * width > row_bytes + 3)
    # Codes and bounds together take no more than a float32 copy would.
    spare = max(2, (row_bytes // 8 if lean else columns - width), _FREE_BYTES // (4 * rows.count))
    most_leagues = min(spare, _MOST_LEAGUES) if keep else 1 + groups // 256
    return BoundAssigner(
        rows, labels, centers, team, bits=bits, most_leagues=most_leagues, keep=keep
    )


def too_coarse(assigner: Assigner, columns: int) -> bool:
    """Whether 8 bits have cost more in rechecks than they saved over 16."""
    if not isinstance(assigner, BoundAssigner) or assigner.bits != 8 or os.environ.get("BITS"):
        return False
    screened, rechecked = assigner.effort()
    return rechecked * (60 + columns / 2) > screened * columns / 128

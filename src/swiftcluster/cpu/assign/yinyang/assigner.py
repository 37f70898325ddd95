"""The assigner for tables and embeddings: its memory, and the order of its kernels."""

import numpy as np

from swiftcluster.compiler.language import Constant
from swiftcluster.compiler.target import LANES
from swiftcluster.compiler.team import Team
from swiftcluster.cpu.assign.yinyang import bounds, scoring
from swiftcluster.cpu.assign.yinyang.center_sets import (
    CenterSets,
    move_centers,
    project_on_main_axes,
)
from swiftcluster.cpu.buffers import allocate
from swiftcluster.cpu.codes import new_codes
from swiftcluster.cpu.frame import frame_of
from swiftcluster.cpu.panels import new_panels
from swiftcluster.cpu.rows import UNLIMITED, Rows, rows_of
from swiftcluster.numeric import Array, parts_of, rounded_up

_CHUNK_BYTES, SMALL_CELLS = 1 << 18, 1 << 17


def _neighbors_together(centers: Array, set_size: int, team: Team) -> Array:
    """An order of the centres, by halving them along their longest axis until sets remain."""
    groups, columns = centers.shape
    order, size = np.arange(groups, dtype=np.int32), 1 << (groups - 1).bit_length()
    rows, axes, positions = rows_of(centers), np.zeros(team.threads * columns), np.empty(groups)
    while size > set_size:
        call = project_on_main_axes.bind(rows, order, size, groups, axes, positions)
        team.run(call, parts_of(groups, size), 2 * centers.size)
        order = order[np.lexsort((positions, np.arange(groups) // size))]
        size //= 2
    return order


class YinyangAssigner:
    def __init__(
        self,
        rows: Rows,
        labels: Array,
        centers: Array,
        team: Team,
        *,
        bits: int,
        most_sets: int,
        keep: bool,
        earlier: object = None,
    ) -> None:
        """`earlier` is the assigner that this replaces, whose codes may still serve."""
        groups = len(centers)
        # Each special shape is compiled on its own, which a small block would never repay.
        special = rows.count * rows.columns > SMALL_CELLS
        vectors = 1 if special and groups <= LANES else 2
        slots = rounded_up(groups, vectors * LANES)
        shift = (max(vectors * LANES, parts_of(slots, most_sets)) - 1).bit_length()
        count = parts_of(slots, 1 << shift)
        # A chunk's codes should stay in cache while each set reads them.
        chunk = min(_CHUNK_BYTES * 8 // (rows.columns * bits), rows.count // (4 * team.threads))
        chunk = min(bounds.LARGEST_CHUNK, rounded_up(max(chunk, 64), LANES))
        self._chunks = parts_of(rows.count, chunk)
        places = chunk * (self._chunks if keep else min(team.threads, self._chunks))
        self._known = bounds.NOTHING
        if isinstance(earlier, YinyangAssigner) and earlier._known and earlier.bits == bits:
            codes, self._known = earlier._bounds.codes, bounds.CODES
        else:
            codes = new_codes(frame_of(rows), places, bits, rows.gaps)
        order = _neighbors_together(centers, 1 << shift if keep else slots * 2, team)
        self._sets = CenterSets(
            panels=new_panels(codes, slots, vectors, team.threads),
            order=np.concatenate([order, np.full(slots - groups, order[-1])]),
            groups=groups,
            slots=slots,
            count=count,
            shift=shift,
            single=Constant(special and 1 << shift == vectors * LANES),
            drifts=allocate(slots, np.float32),
            vector_drifts=allocate(slots // LANES, np.float32),
        )
        self.allowance = np.full(1, UNLIMITED)
        self._bounds: bounds.YinyangBounds = bounds.YinyangBounds(
            codes=codes,
            kept=keep,
            chunk=chunk,
            labels=labels,
            slots=allocate(places, np.int32),
            upper=allocate(places, np.float32),
            lower=allocate(places * count, np.float32),
            allowance=self.allowance,
            # What scoring in 16 bits would take longer.
            credit=codes.width * min(slots, 1 << shift) // (8 * LANES) if bits == 8 else 0,
        )
        self.name = f"{bits}-bit screen" + (f", bounds on {count} sets of centres" if keep else "")
        self.bits: int = bits
        self._team, self._centers = team, rows_of(centers)
        self._move = move_centers.bind(self._sets, self._centers, centers, 0)
        self._call = scoring.assign_by_yinyang.bind(rows, self._bounds, self._sets, centers, 0)
        self._work = rows.count * (5 + slots * (4 + codes.width) / 100)

    def assign(self, centers: Array) -> None:
        self._move.update(before=self._centers.values, fresh=self._known != bounds.BOUNDS)
        self._centers.exchange("values", centers)
        self._team.run(self._move, self._sets.slots // LANES, centers.size)
        self._call.update(centers=centers, known=self._known)
        self._team.run(self._call, self._chunks, self._work)
        whole = self._bounds.kept and self.allowance[0] >= 0
        self._known = bounds.BOUNDS if whole else bounds.NOTHING

"""Running the rounds of greedy k-means++ on one block. See `kernels.seeding`."""

from typing import TYPE_CHECKING

import numpy as np

from swiftcluster.blocks.codes import new_codes, new_panels
from swiftcluster.blocks.matrix import frame_of, parts_of, room, rounded_up
from swiftcluster.blocks.planner import screen_bits
from swiftcluster.kernels import seeding as kernels
from swiftcluster.kernels.machine import clock
from swiftcluster.kernels.machine.language import Array
from swiftcluster.kernels.machine.target import LANES
from swiftcluster.kernels.rows import Rows
from swiftcluster.kernels.seeding import MOST_CANDIDATES, SLICE

if TYPE_CHECKING:
    from swiftcluster.blocks.block import Block


def coded_screen(rows: Rows) -> kernels.Screen:
    codes = new_codes(frame_of(rows), rounded_up(rows.count, LANES), screen_bits(rows.columns))
    return kernels.Screen(
        codes=codes,
        panels=new_panels(codes, MOST_CANDIDATES, kernels.VECTORS, 1),
        unit=codes.frame.unit,
        worst=np.empty(parts_of(rows.count, SLICE), np.float32),
    )


def greedy_picks(
    block: "Block",
    screen: kernels.Screen,
    labels: Array,
    centers: Array,
    draws: Array,
    deadline: float,
) -> Array:
    """One more seed for each row of `draws`, as row numbers; fewer if rows or time run out."""
    rows, weights, team = block.rows, block.weights, block.team
    count, (rounds, trials) = rows.count, draws.shape
    slices, places, cells = parts_of(count, SLICE), rounded_up(count, LANES) + LANES, rounds + 1
    seeds = kernels.Seeds(
        weights=np.ones(count) if weights is None else weights / weights.max(),
        trials=trials,
        draws=np.sort(draws),
        picks=np.zeros(cells + LANES, np.int32),
        candidates=np.zeros(MOST_CANDIDATES, np.int32),
        winner=np.empty(rows.columns),
        state=np.zeros(kernels.STATE, np.int64),
        owners=np.zeros(count, np.int32),
        nearest=np.empty(count),
        scores=np.empty(count, np.float32),
        bars=np.empty(count, np.float32),
        starts=np.empty(cells, np.int64),
        lengths=np.empty(cells, np.int64),
        potentials=np.empty(cells),
        cell_bars=np.empty(cells, np.float32),
        losers=np.empty(cells, np.int32),
        arena=np.empty(3 * places, np.int32),
        listed=room(places, np.int32),
        hits=room(places, np.int32),
        gains=np.empty(slices * MOST_CANDIDATES, np.float32),
    )
    call = kernels.encode_rows.bind(rows, screen, seeds, labels, centers)
    team.run(call, slices, 10 * count + block.cells / 2)
    score, cost = kernels.score_candidates.bind(screen, seeds), 2 + block.cells / count / 16
    advance = kernels.advance.bind(rows, screen, seeds, cells)
    while not rows.unusable[0] and (listed := advance()) and clock.now() <= deadline:
        team.run(score, parts_of(listed, SLICE), listed * cost)
    return seeds.picks[1 : max(1, seeds.state[kernels.CELLS])]

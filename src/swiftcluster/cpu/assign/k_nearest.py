"""Each row's few cheapest centres, where a centre costs its squared distance plus its price.

A row's costs are written out in a line. The minima of its lanes give a threshold that at least
`count` centres meet, and only those are ranked. Wide rows are scored in codes first, and then
every centre that the margins cannot rule out is measured by the definition.
"""

import numpy as np

from swiftcluster.compiler.language import Kernel, Record, inline
from swiftcluster.compiler.simd import (
    atomic_add,
    doubles,
    floats,
    ints,
    lane_numbers,
    load,
    local,
    local_ints,
    mask_bits,
    minimum,
    root,
    select,
    smallest,
    store,
    store_chosen,
)
from swiftcluster.compiler.target import LANES, TILE_ROWS
from swiftcluster.compiler.team import part_size
from swiftcluster.compiler.variants import GENERAL, crossed
from swiftcluster.cpu.assign.exact import ExactAssigner, distances_from
from swiftcluster.cpu.assign.planner import screen_bits
from swiftcluster.cpu.buffers import allocate
from swiftcluster.cpu.codes import Codes, encode, new_codes
from swiftcluster.cpu.frame import frame_of
from swiftcluster.cpu.layouts import FRAMED_CENTERS, PLAIN, few
from swiftcluster.cpu.panels import (
    ROW_LIMIT,
    TILE,
    Panels,
    at_least,
    at_most,
    fill_slots,
    margins,
    new_panels,
    rounding_norms,
    score_tile,
)
from swiftcluster.cpu.rows import INFINITY, Rows, distance, exact_distance, rows_of
from swiftcluster.numeric import Array, parts_of, rounded_up

_MOST_RANKED = 128  # Ranking is by insertion, so beyond this a full sort is quicker.
_PANEL = 2 * LANES
_SHORT_LINE = 32 * LANES  # In a longer one most vectors hold no candidate, so a branch pays.
_NARROW = 8  # Columns up to which the definition is as quick as a screen.
_WORTH_CODING = 50_000  # Nanoseconds.
_PROBED = 8 * LANES  # Rows that show whether 8 bits are fine enough.
_SORTED_AT_ONCE = 1 << 20
_SHAPE = [{"vectors": 2}]
DEFINITION_CASES = [few(np.float64, 3), *PLAIN, *GENERAL]  # Places have three columns.
_DEAREST = 1e30  # A higher price is screened as this, which rules out no more than it would.


class Ranking(Record):
    """The answer, and each worker's room to find it."""

    groups: int
    count: int
    prices: Array  # Longer than `slots`. Entries past the groups have no effect.
    ids: Array  # n x `count`, cheapest first. Of equal costs the lower id comes first.
    squares: Array  # Their squared distances, without prices.
    slots: int
    stride: int  # A line has `slots` costs, then the minima of their lanes.
    lines: Array  # Two float64 lines a worker: squares, and costs.
    listed: Array  # A line of ids a worker.


class PricedScreen(Record):
    codes: Codes
    kept: int  # If not, there is room for `LANES` codes a worker.
    panels: Panels
    surcharges: Array  # Each price less the lowest, in the frame.
    lines: Array  # `LANES` float32 lines a worker.
    measured: Array  # How many distances had to be taken exactly.


@inline
def _threshold(ranking: Ranking, lines: Array, at: int) -> float:
    """A cost that `count` entries of a line do not exceed, and not many more."""
    width, minima = min(ranking.slots, ranking.stride - ranking.slots), at + ranking.slots
    for first in range(0, width, LANES):
        least = load(lines, at + first, LANES)
        for slot in range(at + first + width, minima, width):
            least = minimum(least, load(lines, slot, LANES))
        store(lines, minima + first, least)
    threshold = -INFINITY
    for first in range(minima, minima + width, LANES):
        values, below = load(lines, first, LANES), ints(0, LANES)
        for start in range(minima, minima + width, LANES):
            for lane in range(LANES):
                below += ints(values > lines[start + lane], LANES)
        threshold = max(threshold, -smallest(select(below < ranking.count, 0 - values, INFINITY)))
    return threshold


@inline
def _list_between(
    ranking: Ranking, lines: Array, at: int, above: float, up_to: float, start: int
) -> int:
    """Lists from `start` on the centres whose entries lie in a range. Gives where they end."""
    end = start
    for slot in range(0, ranking.groups, LANES):
        values = load(lines, at + slot, LANES)
        chosen = (values > above) & (values <= up_to)
        if ranking.slots <= _SHORT_LINE or mask_bits(chosen):
            end += store_chosen(ranking.listed, end, lane_numbers(LANES) + slot, chosen)
    while end > start and ranking.listed[end - 1] >= ranking.groups:
        end -= 1
    return end


@inline
def write_costs(rows: Rows, row: int, by_column: Array, ranking: Ranking, worker: int) -> int:
    """Fills a worker's two lines by the definition. Gives where the first starts."""
    at = 2 * worker * ranking.stride
    for first in range(0, ranking.slots, LANES):
        squares = doubles(INFINITY, LANES)
        if first < ranking.groups:
            squares = distances_from(rows, row, by_column, ranking.groups, first)
        store(ranking.lines, at + first, squares)
        costs = squares + load(ranking.prices, first, LANES)
        store(ranking.lines, at + ranking.stride + first, costs)
    return at


@inline
def rank_costs(ranking: Ranking, row: int, worker: int) -> None:
    """Writes a row's answer from the worker's two lines."""
    lines, squares = ranking.lines, 2 * worker * ranking.stride
    costs, start = squares + ranking.stride, worker * ranking.stride
    end = _list_between(ranking, lines, costs, -INFINITY, _threshold(ranking, lines, costs), start)
    out = row * ranking.count
    if end - start <= LANES:  # Each one's place is the number before it, which takes no branch.
        packed, numbers = costs + ranking.slots, lane_numbers(LANES)
        for entry in range(end - start):
            lines[packed + entry] = lines[costs + ranking.listed[start + entry]]
        values, places = load(lines, packed, LANES), ints(0, LANES)
        for entry in range(end - start):
            cost = lines[packed + entry]
            places += ints((values > cost) | ((values == cost) & (numbers > entry)), LANES)
        ranks, order = local_ints(LANES), local_ints(LANES)
        store(ranks, 0, places)
        for entry in range(end - start):
            order[ranks[entry]] = ranking.listed[start + entry]
        for place in range(min(ranking.count, end - start)):
            ranking.ids[out + place] = order[place]
    else:
        for entry in range(end - start):
            center, place = ranking.listed[start + entry], min(entry, ranking.count)
            while place and lines[costs + center] < lines[costs + ranking.ids[out + place - 1]]:
                if place < ranking.count:
                    ranking.ids[out + place] = ranking.ids[out + place - 1]
                place -= 1
            if place < ranking.count:
                ranking.ids[out + place] = center
    for place in range(out, out + min(ranking.count, end - start)):
        ranking.squares[place] = lines[squares + ranking.ids[place]]


@Kernel.for_cases(DEFINITION_CASES)
def rank_exactly(
    rows: Rows, by_column: Array, ranking: Ranking, size: int, part: int, worker: int
) -> None:
    for row in range(part * size, min(rows.count, (part + 1) * size)):
        write_costs(rows, row, by_column, ranking, worker)
        rank_costs(ranking, row, worker)


@Kernel.for_cases(GENERAL)
def all_squares(
    rows: Rows, by_column: Array, groups: int, first: int, out: Array, width: int, part: int
) -> None:
    for slot in range(0, groups, LANES):
        store(out, part * width + slot, distances_from(rows, first + part, by_column, groups, slot))


@Kernel.for_cases(crossed(FRAMED_CENTERS, _SHAPE))
def code_centers(panels: Panels, centers: Rows, part: int, worker: int) -> None:
    first = part * LANES
    picks = minimum(lane_numbers(LANES) + first, centers.count - 1)
    fill_slots(panels, centers, picks, centers.count - first, first, worker)


@inline
def _insert(
    rows: Rows, row: int, centers: Array, ranking: Ranking, center: int, square: float, held: int
) -> None:
    """Puts a centre in its place among the `held` that a row has so far."""
    ids, squares, out = ranking.ids, ranking.squares, row * ranking.count
    place, end = out + min(held, ranking.count), out + ranking.count
    while place > out:
        other = ids[place - 1]
        lead = (squares[place - 1] + ranking.prices[other]) - (square + ranking.prices[center])
        if abs(lead) <= square * (rows.columns + 4) * 5e-16 + 1e-300:
            square = exact_distance(rows, row, centers, center)
            squares[place - 1] = exact_distance(rows, row, centers, other)
            lead = (squares[place - 1] + ranking.prices[other]) - (square + ranking.prices[center])
        if not (lead > 0 or (lead == 0 and center < other)):
            break
        if place < end:
            ids[place], squares[place] = other, squares[place - 1]
        place -= 1
    if place < end:
        ids[place], squares[place] = center, square


@inline
def _measure_listed(
    rows: Rows, row: int, centers: Array, ranking: Ranking, start: int, end: int, held: int
) -> int:
    for entry in range(start, end):  # First all the distances, so that their loads overlap.
        ranking.lines[entry] = distance(rows, row, centers, ranking.listed[entry])
    for entry in range(start, end):
        center, square = ranking.listed[entry], ranking.lines[entry]
        _insert(rows, row, centers, ranking, center, square, held + entry - start)
    return held + end - start


@inline
def _highest_score(codes: Codes, place: int, margin: Array, square: float) -> float:
    """No centre within this squared distance of a coded row scores more than this.

    A score's error grows with the distance. So if a surcharge makes up part of `square`, the
    score and the surcharge together stay below this too.
    """
    norm, error = rounding_norms(codes, place, margin, 1), load(codes.errors, place, 1)
    reach = at_most(floats(square, 1), norm, error, margin)[0]
    step = 0.05 * (reach - root(square)) + 1e-6 * reach
    for _ in range(8):  # A guess, until the margins prove it.
        reach += step
        if at_least(floats(reach * reach, 1), norm, error, margin)[0] > root(square) * 1.000001:
            return reach * reach * 1.000001
        step *= 3
    return INFINITY


@Kernel.for_cases(crossed([*PLAIN, *GENERAL], _SHAPE))
def rank_by_screen(
    rows: Rows,
    centers: Array,
    ranking: Ranking,
    screen: PricedScreen,
    lowest: Array,
    coded: int,
    size: int,
    part: int,
    worker: int,
) -> None:
    codes, lines, margin = screen.codes, screen.lines, margins(screen.panels, ranking.slots, 23)
    places, scores = local_ints(LANES), local(floats(0, LANES), TILE)
    top, start, measured = worker * LANES * ranking.stride, worker * ranking.stride, 0
    for first in range(part * size, min(rows.count, (part + 1) * size), LANES):
        band, place = min(LANES, rows.count - first), first if screen.kept else worker * LANES
        if not coded:
            encode(rows, codes, first, minimum(lane_numbers(LANES), band - 1), place, ROW_LIMIT)
        store(places, 0, lane_numbers(LANES) + place)
        for slot in range(0, ranking.slots, _PANEL):
            for tile in range(0, LANES, TILE_ROWS):
                score_tile(codes, places, tile, screen.panels, slot, scores)
                for cell in range(TILE):
                    at = slot + cell % 2 * LANES
                    keys = scores[cell] + load(screen.surcharges, at, LANES)
                    store(lines, top + (tile + cell // 2) * ranking.stride + at, keys)
        for lane in range(band):
            row, line = first + lane, top + lane * ranking.stride
            threshold = _threshold(ranking, lines, line)
            end = _list_between(ranking, lines, line, -INFINITY, threshold, start)
            held, limit = _measure_listed(rows, row, centers, ranking, start, end, 0), INFINITY
            if held >= ranking.count:
                last = (row + 1) * ranking.count - 1
                cost = ranking.squares[last] + ranking.prices[ranking.ids[last]]
                square = (cost - lowest[0] + 1e-15 * abs(cost)) * codes.frame.unit
                limit = _highest_score(codes, place + lane, margin, square * codes.frame.unit)
            if limit > threshold:
                end = _list_between(ranking, lines, line, threshold, limit, start)
                held = _measure_listed(rows, row, centers, ranking, start, end, held)
            measured += held
    atomic_add(screen.measured, 0, measured)


class KNearest:
    """Finds the `count` cheapest of `groups` centres for some rows, once or with `keep` often."""

    def __init__(self, direct: ExactAssigner, groups: int, count: int, *, keep: bool) -> None:
        rows, workers = direct.rows, direct.team.threads
        self._screened = (
            isinstance(rows, Rows)
            and rows.columns > _NARROW
            and groups > 3 * count
            and rows.count >= LANES
            and rows.count * direct.row_cost(groups) > _WORTH_CODING
        )
        slots = rounded_up(groups, _PANEL if self._screened else LANES)
        stride = slots + rounded_up(2 * count, LANES)
        self.ranking = Ranking(
            groups=groups,
            count=count,
            prices=np.zeros(slots + 1),
            ids=allocate(rows.count * count, np.int32),
            squares=allocate(rows.count * count, np.float64),
            slots=slots,
            stride=stride,
            lines=allocate(2 * workers * stride, np.float64),
            listed=allocate(workers * stride, np.int32),
        )
        self.answer = self.ranking.ids.reshape(-1, count), self.ranking.squares.reshape(-1, count)
        self._direct, self._keep, self._coded = direct, keep, False
        self._screen: PricedScreen | None = None

    def find(self, centers: Array, prices: Array | None = None) -> tuple[Array, Array]:
        """The ids and the squared distances, n x `count`. The next call overwrites them."""
        direct, ranking = self._direct, self.ranking
        if prices is not None:
            ranking.prices[: ranking.groups] = prices
        ids, squares = self.answer
        if ranking.count > _MOST_RANKED:
            self._sort(centers, ids, squares)
        elif self._screened:
            self._find_by_screen(centers)
        else:
            direct.lay_out(centers)
            arguments = direct.rows, direct.by_column(ranking.groups), ranking
            cost = 30 + direct.row_cost(ranking.groups)
            direct.team.split(rank_exactly, *arguments, count=len(ids), cost=cost)
        return ids, squares

    def _sort(self, centers: Array, ids: Array, squares: Array) -> None:
        direct, groups, slots = self._direct, self.ranking.groups, self.ranking.slots
        direct.lay_out(centers)
        step = 1 + _SORTED_AT_ONCE // slots
        for first in range(0, len(ids), step):
            out = np.empty((min(step, len(ids) - first), slots))
            call = all_squares.bind(
                direct.rows, direct.by_column(groups), groups, first, out, slots
            )
            direct.team.run(call, len(out), len(out) * direct.row_cost(groups))
            costs = out[:, :groups] + self.ranking.prices[:groups]
            ids[first : first + step] = order = costs.argsort(kind="stable")[:, : ids.shape[1]]
            squares[first : first + step] = np.take_along_axis(out, order, 1)

    def _find_by_screen(self, centers: Array) -> None:
        rows = self._direct.rows
        if self._screen is None:
            self._screen = self._new_screen(screen_bits(rows.columns))
            if self._screen.codes.bits == 8 and rows.count > 4 * _PROBED:
                self._score(self._screen, centers, _PROBED)
        self._score(self._screen, centers, rows.count)

    def _score(self, screen: PricedScreen, centers: Array, count: int) -> None:
        """Answers for the first `count` rows, and takes finer codes next time if that would pay."""
        rows, team, ranking = self._direct.rows, self._direct.team, self.ranking
        prices, unit = ranking.prices[: ranking.groups], screen.codes.frame.unit
        lowest, screen.measured[0] = prices.min(keepdims=True), 0
        with np.errstate(over="ignore"):
            screen.surcharges[: len(prices)] = np.minimum((prices - lowest) * unit * unit, _DEAREST)
        call = code_centers.bind(screen.panels, rows_of(centers))
        team.run(call, ranking.slots // LANES, centers.size)
        cost = 100 + ranking.slots * (8 + screen.codes.width) / (8 * LANES)
        size = part_size(cost, LANES)
        call = rank_by_screen.bind(rows, centers, ranking, screen, lowest, self._coded, size)
        team.run(call, parts_of(count, size), count * cost)
        self._coded = self._keep and count == rows.count
        # One distance in float64 takes as long as scoring 60 centres in 16 bits, and not 8, adds.
        tolerable = 2 * ranking.count + ranking.groups / 60
        if screen.codes.bits == 8 and screen.measured[0] > count * tolerable:
            self._screen, self._coded = self._new_screen(16), False

    def _new_screen(self, bits: int) -> PricedScreen:
        rows, workers, ranking = self._direct.rows, self._direct.team.threads, self.ranking
        places = rounded_up(rows.count, LANES) if self._keep else workers * LANES
        codes = new_codes(frame_of(rows), places, bits, rows.gaps)
        return PricedScreen(
            codes=codes,
            kept=self._keep,
            panels=new_panels(codes, ranking.slots, 2, workers),
            surcharges=np.zeros(ranking.slots, np.float32),
            lines=allocate(workers * LANES * ranking.stride, np.float32),
            measured=np.zeros(1, np.int64),
        )

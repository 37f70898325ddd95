"""Relocation: the groups that are cheapest to dissolve go to split those that gain most by it."""

from swiftcluster.compiler.language import Kernel, Record, inline
from swiftcluster.compiler.simd import floats, load, multiply_add, store, total
from swiftcluster.compiler.target import LANES
from swiftcluster.compiler.variants import GENERAL
from swiftcluster.cpu.search.stochastic.state import (
    NO_GROUP,
    CodedRows,
    Groups,
    count_row,
    offset_of,
    shift_mean_and_axis,
    squared_distance,
)
from swiftcluster.numeric import Array

# A line of `Survey.sums`: weighted sums over a group's rows, the last two over those whose rival
# still stands where it did.
WEIGHT, COST, PROJECTION, ERROR, KNOWN_WEIGHT, MARGIN, SUMS = range(7)
_DEPENDENT = 0.3  # A group stays if this share of a dissolved one's rows is to go to it.
_TWO_MEANS_STEPS = 2
_NEEDED, _DISSOLVED, _SPLIT = 1, 2, 3


class Survey(Record):
    """Each group's rows as a linked list, and what they say of it."""

    sums: Array
    heads: Array
    following: Array
    farthest: Array  # The row that costs most,
    peaks: Array  # and that cost.
    moved: Array  # The step after which each centre last jumped.
    votes: Array  # Scratch memory, all 0.
    roles: Array  # What the current relocation has made of each group, or 0.


@Kernel.for_cases(GENERAL)
def survey_groups(rows: CodedRows, survey: Survey, start: int, stop: int) -> None:
    sums = survey.sums
    for row in range(start, stop):
        group, rival, weight = rows.labels[row], rows.rivals[row], rows.weights[row]
        if group != NO_GROUP:
            survey.following[row], survey.heads[group], line = (
                survey.heads[group],
                row,
                group * SUMS,
            )
            known = weight if rival != NO_GROUP and survey.moved[rival] < rows.visits[row] else 0.0
            sums[line + WEIGHT] += weight
            sums[line + COST] += weight * rows.costs[row]
            sums[line + PROJECTION] += weight * rows.projections[row]
            sums[line + ERROR] += weight * rows.codes.errors[row] * rows.codes.errors[row]
            sums[line + KNOWN_WEIGHT] += known
            sums[line + MARGIN] += known * rows.margins[row]
            if weight * rows.costs[row] > survey.peaks[group]:
                survey.peaks[group], survey.farthest[group] = weight * rows.costs[row], row


@inline
def _dissolve(rows: CodedRows, groups: Groups, survey: Survey, group: int) -> None:
    """Its rows have no group until their next visit."""
    for counting in range(2):
        row = survey.heads[group]
        while row >= 0:
            rival, rows.labels[row] = rows.rivals[row], NO_GROUP
            if rival != NO_GROUP:
                survey.votes[rival] = 0 if counting else survey.votes[rival] + 1
                if survey.votes[rival] > _DEPENDENT * groups.sizes[group]:
                    survey.roles[rival] = max(survey.roles[rival], _NEEDED)
            row = survey.following[row]


@Kernel.for_cases(GENERAL)
def pair_groups(
    rows: CodedRows,
    groups: Groups,
    survey: Survey,
    cheapest: Array,
    losses: Array,
    costliest: Array,
    gains: Array,
    count: int,
) -> int:
    """Dissolves cheap groups while splitting the next costly one pays.

    The pairs take the first places of `cheapest` and `costliest`. Two centres that share one
    cluster both look cheap, but only one may go.
    """
    pairs, following = 0, 0
    for place in range(count):
        while following < groups.count - 1 and survey.roles[costliest[following]] >= _DISSOLVED:
            following += 1
        group, donor = cheapest[place], costliest[following]
        if not losses[group] < gains[donor] or survey.roles[donor] >= _DISSOLVED:
            break
        if group != donor and not survey.roles[group]:
            _dissolve(rows, groups, survey, group)
            survey.roles[group], survey.roles[donor] = _DISSOLVED, _SPLIT
            cheapest[pairs], costliest[pairs] = group, donor
            pairs, following = pairs + 1, min(following + 1, groups.count - 1)
    return pairs


@inline
def _choose_sides(
    rows: CodedRows, groups: Groups, survey: Survey, old: int, new: int, by_axis: int
) -> None:
    """Labels the rows of `old` by their side of its axis, or by the nearer of the two means."""
    row = survey.heads[old]
    while row >= 0:
        dots = floats(0, LANES)
        for column in range(0, groups.width, LANES):
            middle = load(groups.means, old * groups.width + column, LANES)
            direction = load(groups.axes, old * groups.width + column, LANES)
            if not by_axis:
                direction = load(groups.means, new * groups.width + column, LANES) - middle
                middle = multiply_add(direction, 0.5, middle)
            dots = multiply_add(offset_of(rows, row, column, middle), direction, dots)
        rows.labels[row], rows.rivals[row] = new if total(dots) > 0 else old, NO_GROUP
        row = survey.following[row]


@Kernel.for_cases(GENERAL)
def split_groups(
    rows: CodedRows,
    groups: Groups,
    survey: Survey,
    dissolved: Array,
    costliest: Array,
    by_row: Array,
    part: int,
) -> None:
    """Shares the rows of one costly group with a dissolved one, by a few steps of 2-means.

    The first cut is across the group's axis or, if `by_row` says so, halfway to its farthest row.
    """
    old, new = costliest[part], dissolved[part]
    groups.floors[old] = groups.floors[new] = 0.0
    for column in range(0, groups.width, LANES):
        mean = load(groups.means, old * groups.width + column, LANES)
        if by_row[old]:
            mean += offset_of(rows, survey.farthest[old], column, mean)
        store(groups.means, new * groups.width + column, mean)
    for step in range(_TWO_MEANS_STEPS):
        _choose_sides(rows, groups, survey, old, new, 0 if step or by_row[old] else 1)
        for column in range(0, 0 if step else groups.width, LANES):
            store(groups.axes, new * groups.width + column, floats(0, LANES))
            store(groups.axes, old * groups.width + column, floats(0, LANES))
        groups.sizes[old], groups.weights[old], groups.masses[old] = 0, 0.0, 0.0
        groups.sizes[new], groups.weights[new], groups.masses[new] = 0, 0.0, 0.0
        row = survey.heads[old]
        while row >= 0:
            group = rows.labels[row]
            count_row(rows, groups, row, group, 1)
            rows.projections[row] = shift_mean_and_axis(rows, groups, row, group, rows.masses[row])
            row = survey.following[row]
    row = survey.heads[old]
    while row >= 0:  # Costs from before the split would have the group split again.
        rows.costs[row], row = squared_distance(rows, groups, row), survey.following[row]

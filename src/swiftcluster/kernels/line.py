"""The best partition of sorted values when each group costs a fixed penalty.

The cost of a run of values meets the quadrangle inequality, so a later cut that once beats an
earlier one beats it from then on (Hirschberg and Larmore, 1987). A queue of cuts, each with the end
from which it is best, then solves the problem in one sweep and in memory linear in the values.
"""

from swiftcluster.kernels.machine.language import Array, Kernel, Record, inline


class Line(Record):
    count: int
    weights: Array  # Running totals, from 0.
    sums: Array
    totals: Array  # The least cost of the values before each end, less their sum of squares.
    cuts: Array  # Where the last group before each end starts.
    queue: Array
    takeovers: Array
    ends: Array  # Of the queue: its head, and one past its tail.


@inline
def _cost(line: Line, cut: int, end: int) -> float:
    summed = line.sums[end] - line.sums[cut]
    return line.totals[cut] - summed * summed / max(line.weights[end] - line.weights[cut], 1e-300)


@inline
def _takeover(line: Line, new: int, old: int, loses: int, guess: int) -> int:
    """The first end after `loses`, likely near `guess`, where the new cut is as good as the old."""
    wins, probe, step = line.count + 1, min(max(guess, loses + 1), line.count), 1
    while wins - loses > 1:
        if _cost(line, new, probe) <= _cost(line, old, probe):
            wins, probe = probe, probe - step
        else:
            loses, probe = probe, probe + step
        step *= 2
        if not loses < probe < wins:
            probe, step = loses + wins >> 1, line.count
    return wins


@Kernel
def sweep_line(line: Line, penalty: float, start: int, stop: int) -> None:
    """Solves the ends from `start`, at first 1, up to `stop`."""
    if start == 1:
        line.totals[0], line.queue[0], line.takeovers[0], line.ends[0], line.ends[1] = (
            0.0,
            0,
            1,
            0,
            1,
        )
    head, tail = line.ends[0], line.ends[1]
    for end in range(start, stop):
        while head + 1 < tail and line.takeovers[head + 1] <= end:
            head += 1
        line.cuts[end] = line.queue[head]
        line.totals[end] = _cost(line, line.queue[head], end) + penalty
        if end == line.count or _cost(line, end, line.count) > _cost(
            line, line.queue[tail - 1], line.count
        ):
            continue
        guess, loses = line.takeovers[tail - 1], end
        while tail > head:
            loses = min(max(line.takeovers[tail - 1], end + 1), line.count)
            if _cost(line, end, loses) > _cost(line, line.queue[tail - 1], loses):
                break
            tail, guess = tail - 1, loses
        if tail > head:
            line.takeovers[tail] = _takeover(line, end, line.queue[tail - 1], loses, guess)
        else:
            line.takeovers[tail] = end + 1
        line.queue[tail] = end
        tail += 1
    line.ends[0], line.ends[1] = head, tail


@Kernel
def trace_cuts(line: Line) -> int:
    """Writes the ends of the groups into `queue`, last first and then 0, and counts the groups."""
    groups, line.queue[0] = 0, line.count
    while line.queue[groups]:
        line.queue[groups + 1] = line.cuts[line.queue[groups]]
        groups += 1
    return groups

"""`Comparison`: how a table's rows move from one clustering's groups to another's."""

from typing import TYPE_CHECKING, Any

import numpy as np

from swiftcluster.explain.display import Grid, Printed, brief, group_labels, heading
from swiftcluster.numeric import Array
from swiftcluster.wording import counted

if TYPE_CHECKING:
    from swiftcluster.clustering import Clustering

_MOST_GROUPS, _MOST_COLUMNS, _MOST_PAIRS = 40, 20, 1 << 26


class Comparison(Printed):
    """It prints who moved, and how each centre did.

    Attributes:
        moves: The rows that go from each earlier group (down) to each later one (across).
        matches: Each earlier group's later counterpart. After a refit that is the same number,
            and otherwise the group that takes most of its rows.
        moved: The share of the rows that are not in their earlier group's counterpart.
        columns: The columns that both clusterings have.
        center_shifts: For each earlier group, its counterpart's centre less its own, in those.
        notes: On how the table was read.
    """

    def __init__(self, earlier: "Clustering", later: "Clustering", data: Any) -> None:
        if not hasattr(later, "predictor"):
            raise TypeError(f"compare takes a Clustering and then a table, not {later!r:.40}")
        shape = len(earlier.sizes), len(later.sizes)
        if shape[0] * shape[1] > _MOST_PAIRS:
            raise ValueError(f"{shape[0]:,} x {shape[1]:,} groups are too many to compare")
        first = earlier._reading(data)
        second, self.moves = later._reading(first.table), np.zeros(shape, np.int64)
        for clean, old, _ in first:
            new = second.assign(clean)[0]
            both = (old >= 0) & (new >= 0)
            pairs = old[both].astype(np.int64) * shape[1] + new[both]
            self.moves += np.bincount(pairs, minlength=self.moves.size).reshape(shape)
        self.matches, total, own = self.moves.argmax(1), self.moves.sum(), np.arange(shape[0])
        if shape[0] == shape[1] and (
            (earlier.names and earlier.names == later.names)
            or (self.matches == own)[self.moves.any(1)].all()
        ):
            self.matches = own
        self.moved = float(1 - self.moves[own, self.matches].sum() / total) if total else 0.0
        self.notes = list(dict.fromkeys(first.outline.notes + second.outline.notes))
        self._ungrouped = first.outline.count - int(total)
        self._labels = [group_labels(each.names, len(each.sizes)) for each in (earlier, later)]
        old_places, new_places = _places(earlier), _places(later)
        self.columns = [name for name in old_places if name in new_places]
        self._old = earlier.centers[:, [old_places[name] for name in self.columns]]
        self._new = later.centers[self.matches][:, [new_places[name] for name in self.columns]]
        self.center_shifts: Array = self._new - self._old

    def grids(self) -> list[Grid]:
        old, new = (labels[:_MOST_GROUPS] for labels in self._labels)
        total = int(self.moves.sum())
        movers = round(self.moved * total)
        caption = f"{movers:,} of {counted(total, 'row')} ({self.moved:.1%}) change group."
        if self._ungrouped:
            caption += f" {self._ungrouped:,} more have no group in one of the two."
        if max(self.moves.shape) > _MOST_GROUPS:
            caption += f" These are the first {_MOST_GROUPS} groups."
        moves = [["from \\ to", *old]] + [
            [label, *(f"{count:,}" for count in self.moves[: len(old), group])]
            for group, label in enumerate(new)
        ]
        centers = [["group", *old]]
        if (self.matches != np.arange(len(self.matches))).any():
            centers.append(["most like", *(self._labels[1][m] for m in self.matches[: len(old)])])
        spreads = np.concatenate([self._old, self._new]).std(0)
        change = np.abs(self.center_shifts).max(0) / np.where(spreads, spreads, 1)
        for place in np.sort(np.argsort(-change, kind="stable")[:_MOST_COLUMNS]):
            step = spreads[place]
            pairs = zip(self._old[: len(old), place], self._new[:, place], strict=False)
            centers.append(
                [
                    heading(self.columns[place]),
                    *(f"{brief(a, step)} -> {brief(b, step)}" for a, b in pairs),
                ]
            )
        return [Grid(caption, moves, [0]), Grid("How each centre moved.", centers, [0])]


def _places(clustering: "Clustering") -> dict[str, int]:
    names = clustering.columns or map(str, range(clustering.centers.shape[1]))
    return {name: place for place, name in enumerate(names)}

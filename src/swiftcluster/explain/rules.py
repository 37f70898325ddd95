"""`Rules`: thresholds in the data's own units that stand in for the groups."""

import collections
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from swiftcluster.data import kinds
from swiftcluster.data.encoding import Matcher
from swiftcluster.data.schema import Schema
from swiftcluster.explain.display import Grid, Printed, group_labels, heading
from swiftcluster.explain.prediction import as_table
from swiftcluster.explain.tree import Split, grown
from swiftcluster.numeric import Array
from swiftcluster.wording import counted, listed

_MOST_ROWS, _MOST_CELLS, _FEWEST_ROWS = 100_000, 1 << 22, 2000
# For an upper bound, a lower one, both, and a condition that a gap meets too.
_SIGNS = "{name} <= {high}", "{name} > {low}", "{low} < {name} <= {high}", "({} or is empty)"
_WORDS = (
    "{name} up to {high}",
    "{name} over {low}",
    "{name} over {low} and up to {high}",
    "{}, or empty",
)


def rows_for_rules(schema: Schema) -> int:
    """How many rows of a larger table rules are found on."""
    return max(_FEWEST_ROWS, min(_MOST_ROWS, _MOST_CELLS // schema.width))


class Rule(NamedTuple):
    group: int
    conditions: tuple[str, ...]  # A row must meet them all.
    rows: int  # That do.
    precision: float  # The share of those that are in the group.
    words: str  # The conditions without signs, for readers who would rather have none.

    @property
    def text(self) -> str:
        return " and ".join(self.conditions) or "any row"


class Rules(Printed, Sequence[Rule]):
    """A sequence of rules, of which each row meets one. It prints group by group.

    Attributes:
        agreement: The share of the rows for which the rules give the clustering's group.
        recalls: For each group, the share of its rows that its own rules find.
    """

    def __init__(
        self,
        values: Array,
        group_ids: Array,
        schema: Schema,
        groups: int,
        names: Sequence[str] | None,
        leaves: int | None = None,
    ) -> None:
        """`values` are encoded rows."""
        if not (grouped := group_ids >= 0).any():
            raise ValueError("no row of the table has a group, so there are no rules to find")
        tree = grown(values[grouped], group_ids[grouped], groups, leaves)
        self._schema, self._labels = schema, group_labels(names, groups)
        found = sorted(tree.leaves(), key=lambda each: (each[0].group, -each[0].counts.sum()))
        self._paths, self._rules, right = [path for _, path in found], [], np.zeros(groups)
        for leaf, path in found:
            rows, hits = int(leaf.counts.sum()), int(leaf.counts.max())
            signs, words = (_conditions(path, schema, forms) for forms in (_SIGNS, _WORDS))
            self._rules.append(Rule(leaf.group, signs, rows, hits / rows, "; ".join(words)))
            right[leaf.group] += hits
        self._rows = int(tree.counts.sum())
        self.agreement = float(right.sum() / self._rows)
        self.recalls = right / np.where(tree.counts, tree.counts, np.nan)

    def __len__(self) -> int:
        return len(self._rules)

    def __getitem__(self, place: Any) -> Any:
        return self._rules[place]

    def predict(self, data: Any) -> Array:
        """The group that the rules give each row, or -1 for a row with no values."""
        table = as_table(data, self._schema, kinds.NO_LIMIT)
        matcher, cells = Matcher(self._schema, table.first, False), table.budget.working // 24
        matrices = (matrix for clean in table for matrix in matcher.matrices(clean, cells))
        return np.concatenate([*map(self._applied, matrices)])

    def _applied(self, values: Array) -> Array:
        groups, filled = np.full(len(values), -1, np.int32), ~np.isnan(values).all(1)
        for rule, path in zip(self._rules, self._paths, strict=True):
            rows = np.flatnonzero(filled)
            for split, left in path:
                rows = rows[split.goes_left(values[rows, split.column].astype(float)) == left]
            groups[rows] = rule.group
        return groups

    def grids(self) -> list[Grid]:
        columns = [
            ["group", *(self._labels[rule.group] for rule in self)],
            ["rows", *(f"{rule.rows:,}" for rule in self)],
            ["right", *(f"{rule.precision:.0%}" for rule in self)],
            ["rule", *(rule.text for rule in self)],
        ]
        caption = (
            f"{counted(len(self), 'rule')}, right for {self.agreement:.1%} of "
            f"{counted(self._rows, 'row')}."
        )
        if lacking := [self._labels[group] for group in np.flatnonzero(self.recalls == 0)]:
            caption += f" No rule describes group {listed(lacking)}."
        return [Grid(caption, columns, [0, 3])]

    def to_text(self, width: int = 100) -> str:
        return super().to_text(1 << 20)  # A rule is to stay on the line of its group.


def _conditions(
    path: list[tuple[Split, bool]], schema: Schema, forms: Sequence[str]
) -> tuple[str, ...]:
    """One for each column, however often the tree divides it."""
    by_column = collections.defaultdict(list)
    for split, left in path:
        by_column[split.column].append((split, left))
    texts = []
    for column, own in by_column.items():
        low = max((split.threshold for split, left in own if not left), default=-math.inf)
        high = min((split.threshold for split, left in own if left), default=math.inf)
        text = _condition(schema, column, low, high, forms)
        has_gaps = any(split.has_gaps for split, _ in own)
        if has_gaps and low < math.inf and all(split.gaps_left == left for split, left in own):
            text = forms[3].format(text)
        texts.append(text)
    return tuple(texts)


def _condition(schema: Schema, column: int, low: float, high: float, forms: Sequence[str]) -> str:
    """That a column is above `low`, and at most `high`."""
    origin = schema.origins[column] if schema.origins else f"column {column}"
    name = heading(origin)
    if low == math.inf or (low, high) == (-math.inf, math.inf):
        return f"{name} is {'not ' * (low < 0)}empty"
    if schema.columns and schema.one_hot[column]:
        category = schema.columns[column].removeprefix(f"{origin}=")
        return f"{name} is {'not ' * (high < 1)}{heading(category)}"
    if schema.coding and (answers := schema.coding.ordered.get(origin)):
        within = [heading(word) for place, word in enumerate(answers, 1) if low < place <= high]
        if within:
            ends = f"{within[0]} to {within[-1]}"
            return f"{name} is {ends if len(within) > 2 else ' or '.join(within)}"
    lower, upper = (f"{bound:,}".removesuffix(".0") for bound in (low, high))
    form = forms[0 if low == -math.inf else 1 if high == math.inf else 2]
    return form.format(name=name, low=lower, high=upper)

"""A matrix that is scaled as it is read, which saves a float64 copy of narrow data."""

from typing import Any

import numpy as np

from swiftcluster.compiler.team import Team
from swiftcluster.cpu.columns import converted
from swiftcluster.cpu.rows import BY_COLUMN, BY_ROW, Rows, rows_of
from swiftcluster.numeric import Array

_CELLS_AT_ONCE = 1 << 19
_SHORTEST = 1e-100  # `converted` gives shorter rows their unit length by other steps.


class ScaledMatrix:
    """What `columns.converted` would make of some values. Indexing it gives such rows."""

    dtype = np.dtype(np.float64)

    def __init__(
        self,
        values: Array,
        team: Team,
        offsets: Array | None,
        divisors: Array | None,
        normalized: bool,
    ) -> None:
        self._values, self._team, self.shape, self.size = values, team, values.shape, values.size
        self._steps: dict[str, Any] = {
            "offsets": offsets,
            "divisors": divisors,
            "normalized": normalized,
        }
        self._scaled = BY_COLUMN * (divisors is not None) | BY_ROW * normalized
        (count, columns), step = values.shape, 1 + _CELLS_AT_ONCE // values.shape[1]
        self._scales = np.empty(2 * columns + count * normalized)
        self._scales[:columns] = 0 if offsets is None else offsets
        self._scales[columns : 2 * columns] = 1 if divisors is None else divisors
        lengths = self._scales[2 * columns :]
        for start in range(0, len(lengths), step):
            lengths[start : start + step] = converted(
                values[start : start + step], team, **self._steps
            )[1]
        self.is_exact = bool(lengths.min(initial=1) > _SHORTEST)

    def __getitem__(self, rows: Array | slice) -> Array:
        return converted(self._values[rows], self._team, **self._steps)[0]

    def rows(self) -> Rows:
        return rows_of(self._values, False, self._scaled, self._scales)

"""From the caller's rows to the space that is clustered, and back for centres."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, Self

import numpy as np

from swiftcluster.compiler.team import Team
from swiftcluster.core.values import LARGEST_VALUE, UnusableValueError
from swiftcluster.cpu.columns import converted
from swiftcluster.cpu.scaled import ScaledMatrix
from swiftcluster.data import arrays
from swiftcluster.data.arrays import Matrix
from swiftcluster.data.globe import CoordinateError, Globe
from swiftcluster.data.long_tails import from_logarithms, logarithms
from swiftcluster.data.moments import Moments
from swiftcluster.data.schema import Schema
from swiftcluster.errors import Option, OptionError
from swiftcluster.numeric import Array

_COPIED_CELLS = 1 << 21  # Up to here a copy is small, and faster to read.
_SAME_PLACE = 1e-12  # In radians.


class Prepared(NamedTuple):
    """Rows in the space that is clustered, without those that have nothing to be measured on."""

    values: Matrix
    kept: Array | None = None  # A mask over the caller's rows, if any were left out.
    gaps: Array | None = None  # For blocks, if any value is missing.

    def select(self, rows: Matrix) -> Matrix:
        """The entries that belong to the rows that were kept."""
        return rows if self.kept is None or rows is None else rows[self.kept]

    def spread(self, answers: Array, blank: float) -> Array:
        """An answer for each of the caller's rows."""
        if self.kept is None:
            return answers
        everything = np.full((len(self.kept), *answers.shape[1:]), blank, answers.dtype)
        everything[self.kept] = answers
        return everything


class Preparation(NamedTuple):
    """Everything that is done to rows before they meet centres, in a fit and after it.

    A row's prepared form depends on that row alone, so rows can be prepared block by block.
    """

    schema: Schema
    metric: str = "euclidean"
    scale: str = "none"
    missing: str = "error"
    offsets: Array | None = None  # Subtracted from each column,
    divisors: Array | None = None  # which is then divided by this.
    gaps: Array | None = None  # The prepared columns' means, if rows may have missing values.
    knees: Array | None = None  # Of the logarithms that come first, with scale="auto"; 0 for none.
    globe: Globe | None = None  # With it, prepared rows and their statistics have one more column.

    @property
    def width(self) -> int:
        """Of prepared rows."""
        return self.schema.width + bool(self.globe)

    @property
    def is_scaled(self) -> bool:
        return self.scale != "none"

    @property
    def long_tailed(self) -> Array:
        """Which columns of the matrix are on a logarithmic scale."""
        return np.zeros(self.schema.width, bool) if self.knees is None else self.knees > 0

    @property
    def needs_knees(self) -> bool:
        return self.scale == "auto" and self.knees is None

    @property
    def changes_values(self) -> bool:
        return self.metric != "euclidean" or self.is_scaled

    @property
    def needs_moments(self) -> bool:
        return self.is_scaled or self.missing == "ignore"

    def logged(self, values: Matrix) -> Matrix:
        """The rows as they are before scaling, which is what `fitted` takes the moments of."""
        if self.knees is not None and self.knees.any():
            values = logarithms(arrays.as_dense(values), self.knees)
        return self.globe.embedded(arrays.as_dense(values)) if self.globe else values

    def with_knees(self, knees: Array) -> Self:
        """Coordinates never get a logarithm."""
        places = np.isin(np.arange(len(knees)), self.globe or ())
        return self._replace(knees=np.where(places, 0, knees))

    def fitted(self, moments: Moments, dtype: np.dtype[Any], sparse: bool = False) -> Self:
        """With the statistics of the rows to be clustered."""
        if not moments.weights.all():
            column = int(moments.weights.argmin())
            name = self.schema.origins[column] if self.schema.origins else column
            raise ValueError(f"column {name!r} has no values in the rows that count; leave it out")
        offsets, divisors, means = None, None, moments.means
        if self.is_scaled:
            # Scaling a rare category's column would let a few rows outweigh everything else.
            one_hot, deviations = self.schema.one_hot, moments.deviations
            one_hot = np.append(one_hot, False) if self.globe else one_hot
            # Rounding noise is kept as small as it is beside the column's own size.
            idle = np.where(deviations, np.maximum(1, abs(means)), 1)
            divisors = np.where(one_hot, 1, np.where(moments.constant(dtype), idle, deviations))
            if self.globe:  # A place is one feature, so its axes share a scale.
                spread = np.linalg.norm(deviations[self.globe.axes])
                divisors[self.globe.axes] = spread if spread > _SAME_PLACE else 1
            # A shift changes no Euclidean distance, and would fill a sparse matrix.
            offsets = None if sparse else np.where(one_hot, 0, means)
            means = (means if offsets is None else means - offsets) / divisors
        gaps = means if self.missing == "ignore" and self.metric == "euclidean" else None
        return self._replace(offsets=offsets, divisors=divisors, gaps=gaps)

    def apply(self, values: Matrix, team: Team, start: int = 0) -> Prepared:
        """Prepares a matrix of this schema, whose first row has the number `start`."""
        kept = None
        if self.changes_values:
            values, kept = self._converted(values, team)
            if kept is not None and self.missing == "error":
                raise OptionError(
                    f"row {start + kept.argmin()}",
                    *self._no_direction,
                    "; leave it out, or fit with ",
                    Option("missing", "ignore"),
                    " to give such rows group -1",
                )
        gaps = self.gaps if self.gaps is not None and has_gaps(values) else None
        if gaps is not None:
            kept = _rows_with_values(values)
        return Prepared(values if kept is None else values[kept], kept, gaps)

    def apply_in_place(self, values: Matrix, team: Team) -> Prepared:
        """As `apply`, but a large matrix of narrow numbers is scaled as it is read, not copied."""
        plain = self.missing == "error" and not self.globe and not self.long_tailed.any()
        large = (
            isinstance(values, np.ndarray) and values.itemsize < 8 and values.size > _COPIED_CELLS
        )
        if self.changes_values and plain and large:
            scaled = ScaledMatrix(
                values, team, self.offsets, self.divisors, self.metric == "cosine"
            )
            if scaled.is_exact:
                return Prepared(scaled)
        return self.apply(values, team)

    def pieces(self, values: Matrix, threads: int | None, start: int = 0) -> Iterable[Prepared]:
        """Prepares new rows, a piece at a time where that saves a copy of the whole."""
        if self.changes_values or self.gaps is not None:
            return self._pieces(values, threads, start)
        return (Prepared(values),)

    def _pieces(self, values: Matrix, threads: int | None, start: int) -> Iterator[Prepared]:
        sparse = arrays.is_sparse(values)
        if sparse:
            arrays.check_values(values, columns=self.schema.origins)
        copied = self.offsets is not None if sparse else self.changes_values
        for slab in arrays.slabs(values) if copied and values.shape[0] else [None]:
            with Team(threads) as team:
                if slab is None:
                    piece = self.apply(values, team, start)
                else:
                    piece = self.apply(arrays.as_dense(values[slab]), team, start + slab.start)
            yield piece

    def prepare_centers(self, centers: Array, name: str) -> Array:
        """`name` is that of the option which gave them."""
        if not self.changes_values:
            return centers
        if self.globe:
            try:
                self.globe.check(centers)
            except CoordinateError as error:
                raise OptionError(
                    f"centre {error.row} of ", Option(name), f" {error.fault}"
                ) from None
        prepared, kept = self._converted(centers, Team(1))
        if kept is not None:
            raise OptionError(
                f"centre {kept.argmin()} of ", Option(name), *self._no_direction, "; change it"
            )
        arrays.check_values(prepared, "one of the centres given, once scaled,")
        return prepared

    def restore_centers(self, centers: Array) -> Array:
        """In the data's own units."""
        if self.divisors is not None:
            centers = centers * self.divisors + (0 if self.offsets is None else self.offsets)
        if self.globe:
            centers = self.globe.restored(centers)
        return centers if self.knees is None else from_logarithms(centers, self.knees)

    def name_fault(self, values: Matrix, start: int = 0) -> None:
        """Raises an error with the row and column of a value that a kernel could not measure."""
        columns, gaps = self.schema.origins, self.missing == "ignore"
        arrays.check_values(values, "the data", columns, gaps=gaps, start=start)
        if self.globe:
            self.globe.check(arrays.as_dense(values), start)
        if self.divisors is not None:
            scaled = self._replace(metric="euclidean")._converted(values, Team(1))[0]
            scaled = scaled[:, :-1] if self.globe else scaled
            arrays.check_values(scaled, "the data, once scaled,", columns, gaps=gaps, start=start)

    @property
    def _no_direction(self) -> tuple[str, Option]:
        state = "is all zeros" if self.offsets is None else "is all zeros once scaled"
        return f" {state}, so it has no direction for ", Option("metric", "cosine")

    def _converted(self, values: Matrix, team: Team) -> tuple[Matrix, Array | None]:
        """Scaled and normalized rows; and which have a direction, unless all do."""
        if self.metric == "geographic":
            points = self.logged(values)
            if self.missing == "ignore" and (unknown := np.isnan(points[:, 0])).any():
                return points, ~unknown
            return points, None
        if arrays.is_sparse(values):
            with np.errstate(all="ignore"):
                return self._sparse(values)
        cosine = self.metric == "cosine"
        values, lengths = converted(
            self.logged(values),
            team,
            offsets=self.offsets,
            divisors=self.divisors,
            normalized=cosine,
            gaps_are_zero=cosine and self.missing == "ignore",
        )
        return values, None if lengths.all() else lengths > 0

    def _sparse(self, values: Matrix) -> tuple[Matrix, Array | None]:
        cells, kept = values.data.astype(np.float64), None
        if self.divisors is not None:
            cells /= self.divisors[values.indices]
        if self.metric == "cosine":
            owners = np.repeat(np.arange(values.shape[0]), np.diff(values.indptr))
            peaks = np.zeros(values.shape[0])
            np.maximum.at(peaks, owners, np.abs(cells))
            if not (peaks <= LARGEST_VALUE).all():
                raise UnusableValueError
            cells = np.ldexp(cells, -np.frexp(peaks)[1][owners])
            lengths = np.sqrt(np.bincount(owners, cells * cells, len(peaks)))
            cells /= np.where(lengths, lengths, 1)[owners]
            kept = None if peaks.all() else peaks > 0
        return type(values)((cells, values.indices, values.indptr), values.shape), kept


def has_gaps(values: Matrix) -> bool:
    if arrays.is_sparse(values) or values.dtype.kind != "f":
        return False
    return any(np.isnan(values[slab].min()) for slab in arrays.slabs(values, 1 << 18))


def _rows_with_values(values: Array) -> Array | None:
    """A mask, or None if every row has some value."""
    blank = np.flatnonzero(np.isnan(values[:, 0]))
    for column in range(1, values.shape[1]):
        if not len(blank):
            break
        blank = blank[np.isnan(values[blank, column])]
    if not len(blank):
        return None
    kept = np.ones(len(values), bool)
    kept[blank] = False
    return kept

"""Turning rows that are in memory into codes."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from swiftcluster.compiler.team import Team
from swiftcluster.data import arrays
from swiftcluster.data.predictor import Predictor
from swiftcluster.data.preparation import Preparation
from swiftcluster.data.schema import Schema
from swiftcluster.numeric import Array, parts_of
from swiftcluster.threads import side_by_side

Kind = Literal["product", "residual"]
# Rows in one job: enough to repay laying out a codebook, and few enough to stay in the cache.
_PART_ROWS, _RESIDUAL_CELLS = 1 << 16, 1 << 19
_FEWEST_ROWS = 256
CELLS_IN_CACHE = 1 << 17


class Coder:
    """A quantizer's codebooks, each as a `Predictor` of prepared rows. It pickles."""

    def __init__(
        self, kind: Kind, preparation: Preparation, stages: Sequence[Predictor], threads: int | None
    ) -> None:
        self.kind, self.preparation, self.threads = kind, preparation, threads
        self.stages = [stage.on_threads(1) for stage in stages]
        self.centers = stages[0].centers  # Their number sizes the parts in which files are read.
        self.code_type = np.min_scalar_type(len(self.centers) - 1)

    def on_threads(self, threads: int | None) -> "Coder":
        return Coder(self.kind, self.preparation, self.stages, threads)

    def for_matrices(self) -> "Coder":
        """One that takes rows whose categories are already encoded."""
        schema = self.preparation.schema
        encoded = self.preparation._replace(schema=Schema(schema.width, schema.origins))
        return Coder(self.kind, encoded, self.stages, self.threads)

    def codes(self, data: Any, start: int = 0) -> Array:
        """Errors number the rows from `start`."""
        values = self.preparation.schema.matrix(data, self.threads)
        codes, done = np.empty((values.shape[0], len(self.stages)), self.code_type), 0
        try:
            for piece in self.preparation.pieces(values, self.threads, start):
                stop = done + piece.values.shape[0]
                encode = self._product if self.kind == "product" else self._residual
                encode(piece.values, codes[done:stop], Team(self.threads).threads)
                done = stop
        except ValueError:  # A stage knows only its own rows and columns.
            self.preparation.name_fault(values, start)
            raise
        return codes

    def _product(self, values: Any, codes: Array, threads: int) -> None:
        width = self.centers.shape[1]

        def encode(job: tuple[slice, int]) -> None:
            rows, part = job
            columns = arrays.as_dense(values[rows, part * width : (part + 1) * width])
            codes[rows, part] = self.stages[part].labels(columns)

        runs = _runs(len(codes), _PART_ROWS, parts_of(threads, len(self.stages)))
        jobs = [(rows, part) for rows in runs for part in range(len(self.stages))]
        side_by_side(encode, jobs, threads if len(codes) >= _FEWEST_ROWS else 1)

    def _residual(self, values: Any, codes: Array, threads: int) -> None:
        def encode(rows: slice) -> None:
            left = arrays.as_dense(values[rows])
            for level, stage in enumerate(self.stages):
                codes[rows, level] = labels = stage.labels(left)
                if level + 1 < len(self.stages):
                    chosen = stage.centers.take(labels, 0)
                    left = np.subtract(left, chosen, out=chosen)

        most = max(_RESIDUAL_CELLS // self.centers.shape[1], 4 * len(self.centers))
        side_by_side(encode, _runs(len(codes), most, threads), threads)


def _runs(count: int, most: int, multiple: int) -> list[slice]:
    """Equal runs of at most `most` rows. Unless they would be short, their number is a multiple."""
    runs = parts_of(count, most * multiple) * multiple
    step = max(parts_of(count, runs or 1), _FEWEST_ROWS)
    return [slice(start, start + step) for start in range(0, count, step)]

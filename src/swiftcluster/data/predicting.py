"""Measuring new rows that may not fit in memory."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from swiftcluster.compiler.team import Team, usable_cpus
from swiftcluster.data import kinds
from swiftcluster.data.predictor import Measurer
from swiftcluster.formats.files import array_files, find_files
from swiftcluster.sources.budget import Budget, budget_of, row_bytes
from swiftcluster.sources.chunks import Chunk
from swiftcluster.sources.spool import collected
from swiftcluster.sources.stored import HeldArray, Stored
from swiftcluster.sources.stream import Stream, StreamStore


def measured(data: Any, predictor: Measurer, measure: str, room: kinds.Room) -> Any:
    """What the predictor's method of this name gives, for data of any size."""
    if kinds.is_dask(data):
        from swiftcluster.data.dask_data import lazily

        return lazily(data, predictor, measure)
    budget, schema = budget_of(*room), predictor.preparation.schema
    if kinds.is_sliced(data) and schema.is_encoded:
        return getattr(predictor, measure)(np.asarray(data))
    stored: Stored | None = HeldArray(data) if kinds.is_sliced(data) else None
    if (paths := kinds.paths_in(data)) and not schema.is_encoded:
        stored = array_files(find_files(paths))
        stored = stored if stored and (stored.columns == schema.width or not schema.names) else None
    if stored:
        return collected(_of_stored(stored, predictor, measure, budget), budget)
    return collected(_of_table(data, predictor, measure, budget), budget)


def _answers(predictor: Any, measure: str) -> int:
    """How many numbers a row gets, if that is more than a few."""
    if measure == "nearest":
        return 2 * predictor.count
    return len(predictor.centers) if measure == "distances" else 0


def _of_stored(values: Stored, predictor: Measurer, measure: str, budget: Budget) -> Iterator[Any]:
    def job(chunk: Chunk, team: Team) -> Any:
        return getattr(predictor.on_threads(team.threads), measure)(chunk.values, chunk.start)

    groups = len(predictor.centers)
    size = row_bytes(values.columns, values.dtype.itemsize, groups, copied=True)
    stream = Stream(values, None, budget, size + 24 * _answers(predictor, measure), 0)
    return StreamStore(stream, predictor.threads or usable_cpus(), keep=False).each(job)


def _of_table(data: Any, predictor: Measurer, measure: str, budget: Budget) -> Iterator[Any]:
    from swiftcluster.data.encoding import Matcher
    from swiftcluster.data.table import Table

    table, schema, start = Table(data, budget), predictor.preparation.schema, 0
    matcher, measured = Matcher(schema, table.first), getattr(predictor.for_matrices(), measure)
    answers = _answers(predictor, measure)
    cells = budget.working // 24 * schema.width // (schema.width + answers)
    for clean in table:
        for matrix in matcher.matrices(clean, cells):
            yield measured(matrix, start)
            start += len(matrix)

"""Measuring new rows that may not fit in memory."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from swiftcluster.compiler.team import Team, usable_cpus
from swiftcluster.data import kinds
from swiftcluster.data.predictor import Predictor
from swiftcluster.sources.budget import Budget, budget_of, row_bytes
from swiftcluster.sources.chunks import Chunk
from swiftcluster.sources.spool import collected
from swiftcluster.sources.stored import HeldArray, Stored, array_files
from swiftcluster.sources.stream import Stream, StreamStore


def measured(data: Any, predictor: Predictor, measure: str, room: kinds.Room) -> Any:
    """What the predictor's method of this name gives, for data of any size."""
    if kinds.is_dask(data):
        from swiftcluster.data.dask_data import lazily

        return lazily(data, predictor, measure)
    budget, paths = budget_of(*room), kinds.paths_in(data)
    schema = predictor.preparation.schema
    if paths is None:
        if data.dtype.kind not in "fiub" or data.ndim not in (1, 2) or not data.size:
            return getattr(predictor, measure)(data)
        answers = _of_stored(HeldArray(data), predictor, measure, budget)
    elif (
        not schema.categories
        and (stored := array_files(paths))
        and (stored.columns == schema.width or not schema.names)
    ):
        answers = _of_stored(stored, predictor, measure, budget)
    else:
        answers = _of_tables(paths, predictor, measure, budget)
    return collected(answers, budget)


def _of_stored(values: Stored, predictor: Predictor, measure: str, budget: Budget) -> Iterator[Any]:
    def job(chunk: Chunk, team: Team) -> Any:
        return getattr(predictor.on_threads(team.threads), measure)(chunk.values, chunk.start)

    groups = len(predictor.centers)
    size = row_bytes(values.columns, values.dtype.itemsize, groups, copied=True)
    stream = Stream(values, None, budget, size + 24 * groups * (measure == "distances"), 0)
    return StreamStore(stream, predictor.threads or usable_cpus(), keep=False).each(job)


def _of_tables(
    paths: list[str], predictor: Predictor, measure: str, budget: Budget
) -> Iterator[Any]:
    from swiftcluster.data.files import rows_for

    schema, start = predictor.preparation.schema, 0
    step = (
        max(1, budget.working // (8 * len(predictor.centers)))
        if measure == "distances"
        else 1 << 62
    )
    for data in rows_for(paths, schema, budget):
        values = data if isinstance(data, np.ndarray) else None
        count = len(next(iter(data.values())) if values is None else values)
        for first in range(0, count, step):
            rows = slice(first, first + step)
            some = {name: data[name][rows] for name in data} if values is None else values[rows]
            yield getattr(predictor, measure)(some, start + first)
        start += count

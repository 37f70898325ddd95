"""The prepared rows that a quantizer trains on."""

from typing import Any, NamedTuple

import numpy as np

from swiftcluster import engine
from swiftcluster.core.problem import Problem, Run
from swiftcluster.core.source import only_block
from swiftcluster.core.values import LARGEST_VALUE, UnusableValueError
from swiftcluster.data import arrays
from swiftcluster.data.dataset import Dataset, OpenDataset
from swiftcluster.data.preparation import Preparation
from swiftcluster.numeric import Array
from swiftcluster.solver.coreset import uniform_sample

_LARGEST_DECODED = float(np.finfo(np.float32).max)


class TrainingRows(NamedTuple):
    values: Array
    weights: Array | None
    preparation: Preparation  # With its statistics.


def drawn_rows(
    dataset: Dataset,
    preparation: Preparation,
    size: int,
    random: "np.random.Generator",
    threads: int | None,
) -> TrainingRows:
    """All the rows, or if they are more than `size` about that many, drawn by weight."""

    def drawn(data: OpenDataset, run: Run) -> TrainingRows:
        source, whole = data.source, data.source.count <= size
        if source.whole is None or not whole:
            source = uniform_sample(source, 1 << 100 if whole else size, run)
        block: Any = only_block(source)
        values, weights = arrays.as_dense(block.values[:]), block.weights
        if not (largest := max(-float(values.min()), float(values.max()))) <= LARGEST_VALUE:
            raise UnusableValueError
        if largest > _LARGEST_DECODED:
            raise ValueError(f"the data reaches {largest:g}, too much for float32 rows; rescale it")
        # The caller's own weights stay, since limits may count them.
        alike = weights is None or (source is not data.source and weights.min() == weights.max())
        return TrainingRows(values, None if alike else weights, data.preparation)

    return engine.run(
        lambda team: dataset.open(preparation, team), drawn, Problem(1), random, threads=threads
    )

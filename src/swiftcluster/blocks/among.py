"""Labelling by centres as they lie in memory. See `kernels.among`."""

import math
from typing import Any

import numpy as np

from swiftcluster.blocks.block import Block
from swiftcluster.blocks.matrix import UnusableValueError, part_size, parts_of, rows_of
from swiftcluster.kernels.among import RUN, descend_tree, label_rows
from swiftcluster.kernels.machine.language import Array

_FLOATS = np.dtype(np.float32), np.dtype(np.float64)
_FEW_ROWS, _BRIEF = 8, 10_000  # Either takes less than laying out the centres; nanoseconds.


def few_labels(values: Any, centers: Array) -> Array | None:
    """Each row's nearest centre, or None if there are rows enough to repay a block."""
    (groups, columns), count = centers.shape, values.shape[0]
    if not isinstance(values, np.ndarray) or centers.dtype not in _FLOATS:
        return None
    if count > _FEW_ROWS and count * groups * (2 + columns / 16) > _BRIEF:
        return None
    rows, labels = rows_of(np.ascontiguousarray(values, np.float64)), np.empty(count, np.int32)
    label_rows(rows, centers, groups, labels)
    if rows.unusable[0]:
        raise UnusableValueError
    return labels


def leaf_labels(block: Block, centers: Array, children: Array) -> Array:
    """The leaf that each row reaches, in a tree of more than a root."""
    block._measure_from(centers)
    labels = np.empty(block.count, np.int32)
    cost = 2 * math.log2(len(children)) * (2 + block._distance_cost())
    size = part_size(cost, RUN)
    call = descend_tree.bind(block.rows, centers, children, labels, size)
    block.team.run(call, parts_of(block.count, size), block.count * cost)
    block._check()
    return labels

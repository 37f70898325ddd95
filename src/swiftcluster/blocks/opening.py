"""Choosing the kind of block for some values."""

from typing import Any

import numpy as np

from swiftcluster.blocks.block import Block
from swiftcluster.kernels.machine.language import Array
from swiftcluster.kernels.machine.team import Team


def open_block(values: Any, weights: Array | None, team: Team, **options: Any) -> Block:
    """A block for a NumPy matrix or a canonical SciPy CSR array. See `Block` for the options."""
    if isinstance(values, np.ndarray):
        return Block(values, weights, team, **options)
    from swiftcluster.blocks.sparse import SparseBlock

    return SparseBlock(values, weights, team, **options)

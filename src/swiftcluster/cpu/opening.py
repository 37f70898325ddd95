"""Choosing the kind of block for a matrix."""

from typing import Any

import numpy as np

from swiftcluster.compiler.team import Team
from swiftcluster.cpu.block import CpuBlock
from swiftcluster.cpu.dense import DenseBlock
from swiftcluster.cpu.scaled import ScaledMatrix
from swiftcluster.numeric import Array


def open_block(values: Any, weights: Array | None, team: Team, **options: Any) -> CpuBlock:
    """A block for a NumPy matrix or a canonical SciPy CSR array. `CpuBlock` has the options."""
    if isinstance(values, np.ndarray | ScaledMatrix):
        return DenseBlock(values, weights, team, **options)
    from swiftcluster.cpu.sparse.block import SparseBlock

    return SparseBlock(values, weights, team, **options)


def joined(pieces: list[Any]) -> Any:
    """Matrices of one kind, laid end to end."""
    if len(pieces) == 1:
        return pieces[0]
    if isinstance(pieces[0], np.ndarray):
        return np.concatenate(pieces)
    import scipy.sparse

    return scipy.sparse.vstack(pieces, format="csr")

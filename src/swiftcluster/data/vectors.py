"""Columns that hold a list of numbers in each row, and the names of their elements."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from swiftcluster.data import arrays
from swiftcluster.numeric import Array

_ELEMENT = re.compile(r"(.*)\[\d+\]", re.S)
_LISTS = list, tuple, np.ndarray


def element_names(name: str, width: int) -> list[str]:
    return [f"{name}[{place}]" for place in range(width)]


def vector_of(name: str) -> str | None:
    """The column of which this would be an element."""
    element = _ELEMENT.fullmatch(name)
    return element[1] if element else None


def are_bare(names: Sequence[str]) -> bool:
    """Whether the names only count: those of a table with no header, or of one vector.

    >>> are_bare(["column1", "column2"]), are_bare(["v[0]", "v[1]"]), are_bare(["v[0]", "age"])
    (True, True, False)
    """
    elements = element_names(vector_of(names[0]) or "", len(names))
    counting = list(names) in (elements, list(map(str, range(len(names)))))
    return counting or all(re.fullmatch(r"column\d+", name) for name in names)


def _is_gap(cell: Any) -> bool:
    if isinstance(cell, _LISTS):
        return not len(cell)
    return cell is None or str(cell) in ("nan", "<NA>")


def is_blank(cells: Any) -> bool:
    return all(map(_is_gap, cells))


def holds_vectors(cells: Any) -> bool:
    """Judged by the first cell that has a value."""
    if isinstance(cells, np.ndarray) and cells.dtype != object:
        return cells.ndim == 2 and cells.dtype.kind in "fiub"
    first = next((cell for cell in cells if not _is_gap(cell)), None)
    return isinstance(first, _LISTS) and not isinstance(first[0], (str, bytes, dict, *_LISTS))


def stacked(cells: Any, name: str, width: int = 0) -> Array:
    """The vectors as a matrix. A missing one is a row of gaps; if all are, of this `width`."""
    if getattr(cells, "ndim", 1) == 2:
        return arrays.real_array(cells, f"column {name!r}")
    present = [row for row, cell in enumerate(cells) if not _is_gap(cell)]
    if not present:
        return np.full((len(cells), width), np.nan)
    values = arrays.as_matrix([cells[row] for row in present], f"column {name!r}")
    if len(present) == len(cells):
        return values
    matrix = np.full((len(cells), values.shape[1]), np.nan, np.result_type(values, np.float32))
    matrix[present] = values
    return matrix

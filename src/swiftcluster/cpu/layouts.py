"""The layouts of dense rows that kernels are specialised for, as cases of `compiler.variants`.

Any other type, width or stride is read in place by a kernel's general case, more slowly.
"""

import numpy as np

from swiftcluster.compiler.variants import Case, crossed
from swiftcluster.cpu.buffers import CACHE_LINE

FLOATS = np.float32, np.float64
FEW_COLUMNS = 4
NO_GAPS: list[Case] = [{"gaps": 0}]


def adjacent(dtype: type, name: str = "rows") -> Case:
    """Rows of any width, each with its values side by side."""
    line = CACHE_LINE // np.dtype(dtype).itemsize
    return {
        f"{name}.values": dtype,
        f"{name}.column_step": 1,
        f"{name}.line": line,
        f"{name}.scaled": 0,
    }


def _framed(dtype: type) -> Case:
    return {**adjacent(dtype), "frame.origin": np.float64 if dtype is np.float64 else np.float32}


def few(dtype: type, columns: int) -> Case:
    """Rows of this width in C order, without gaps."""
    return {**_framed(dtype), "columns": columns, "rows.row_step": columns, "few": 1, "gaps": 0}


FEW = [few(dtype, columns) for dtype in FLOATS for columns in range(2, FEW_COLUMNS + 1)]
ONE_COLUMN = [few(dtype, 1) for dtype in FLOATS]
PIXELS = [few(np.uint8, 3)]
PLAIN = crossed([_framed(dtype) for dtype in FLOATS], NO_GAPS)
COMPACT = crossed([_framed(np.uint8), _framed(np.float16)], NO_GAPS)
WITH_GAPS = [_framed(dtype) for dtype in FLOATS]
# Centres are always float64 in C order.
CENTERS = [{**adjacent(np.float64, "centers"), "centers.gaps": 0}]
FRAMED_CENTERS = crossed(CENTERS, [{"frame.origin": dtype} for dtype in FLOATS])

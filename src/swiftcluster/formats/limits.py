"""Limits on what is read, set above real use."""

from swiftcluster.sources.budget import Budget

LONGEST_LINE = 64_000_000  # Bytes.
MOST_COLUMNS = 100_000
LARGEST_WORKBOOK = 2_000_000_000  # Bytes, once expanded.
GROWTH = 5  # From decoded cells to the peak of a fit: their numbers, the matrix and its copies.
COLUMN_BYTES = 14_000  # What Arrow and Python keep for a column, however short.


def check_shape(source: str, rows: int, columns: int, budget: Budget) -> None:
    """Refuses a batch, before it is built, that is too wide to be worked on."""
    size = columns * (COLUMN_BYTES + 8 * GROWTH * rows)
    budget.require(size, f"{source}, with its {columns:,} columns,")
    if columns > MOST_COLUMNS:
        raise ValueError(
            f"{source} has {columns:,} columns, above the limit of {MOST_COLUMNS:,}; "
            "save the numbers as .npy, or as one vector column"
        )

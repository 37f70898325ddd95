"""A memory limit, and what each part of a run may take of it."""

import contextlib
import functools
import numbers
import os
import re
from pathlib import Path
from typing import NamedTuple

_SIZE = re.compile(r"\s*(\d+\.?\d*|\.\d+)\s*(?:([kmgt])(i?))?b?\s*", re.I)
_LIBRARY_BYTES = 200_000_000  # Python, NumPy, Arrow and the kernels.
_SMALLEST_LIMIT, _SMALLEST_KEPT = 100_000, 500_000_000  # That is taken, and that is promised.
_CHUNK_CELLS, _CHUNK_ROWS = 1 << 21, 1 << 18


class Budget(NamedTuple):
    """The shares leave about a fifth of what is usable to the allocator."""

    limit: int
    scratch: str | None = None  # The folder for what does not fit.

    @property
    def usable(self) -> int:
        return self.limit - min(_LIBRARY_BYTES, self.limit // 2)

    def holds(self, rows: int, row_bytes: int) -> bool:
        return rows * row_bytes <= self.usable * 0.7

    def require(self, size: int, what: str) -> None:
        """Refuses something of about this many bytes that cannot be taken a part at a time."""
        if size > max(self.usable, _SMALLEST_KEPT - _LIBRARY_BYTES):
            raise ValueError(
                f"{what} needs {size / 1e6:,.0f} MB or more at once, above the memory limit of "
                f"{self.limit / 1e6:,g} MB; raise the limit"
            )

    def chunk_rows(self, columns: int, row_bytes: int) -> int:
        """Few enough to stay in cache from reading to counting. Threads have no say in this."""
        return max(1, min(_CHUNK_ROWS, _CHUNK_CELLS // columns, self.usable // 16 // row_bytes))

    @property
    def working(self) -> int:
        """For the chunks that are being read and worked on."""
        return self.usable // 5

    @property
    def kept(self) -> int:
        """For chunks that stay from pass to pass."""
        return self.usable // 5

    @property
    def answers(self) -> int:
        """For an array with an entry for each row. Joining its pieces takes as much again."""
        return self.usable // 12

    @property
    def sample(self) -> int:
        """For the values of a sample, which double while it is gathered and searched."""
        return self.usable // 5

    @property
    def text(self) -> int:
        """For a piece of a table file, which may grow thirtyfold on its way to the output."""
        return max(1 << 14, min(1 << 25, self.usable // 120))


UNLIMITED = Budget(1 << 62)


def row_bytes(columns: int, itemsize: int, groups: int, copied: bool) -> int:
    """At most what a row takes in a block: itself, any prepared copy, codes, labels and bounds."""
    return columns * (itemsize + 4 + 8 * copied) + 48 + min(512, groups // 8)


def budget_of(limit: int | float | str | None, scratch: str | os.PathLike[str] | None) -> Budget:
    """
    >>> budget_of("1.5 GB", None).limit, budget_of("2MiB", None).limit
    (1500000000, 2097152)
    """
    if scratch is not None and not Path(scratch).is_dir():
        raise ValueError(f"the scratch folder {scratch} does not exist; make it, or name another")
    folder = None if scratch is None else str(Path(scratch).absolute())
    if limit is None:
        return Budget(machine_memory() // 2, folder)
    size = 0.0
    if isinstance(limit, str) and (found := _SIZE.fullmatch(limit)):
        power = " kmgt".index((found[2] or " ").lower())
        size = float(found[1]) * (1024 if found[3] else 1000) ** power
    elif isinstance(limit, numbers.Real):
        size = float(limit)
    if not _SMALLEST_LIMIT <= size < float("inf"):
        raise ValueError(
            f'the memory limit is {limit!r:.40}; give a size from 100 kB up, such as "2GB"'
        )
    return Budget(int(size), folder)


@functools.cache
def machine_memory() -> int:
    """The machine's memory, or its container's if that is less."""
    if hasattr(os, "sysconf"):
        total = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    else:
        import psutil

        total = psutil.virtual_memory().total
    return min([total, *container_limits(Path("/"))])


def container_limits(root: Path) -> list[int]:
    """Those of this process's control group and of all above it, in either version's files."""
    limits, listing = [], root / "proc/self/cgroup"
    for line in listing.read_text().splitlines() if listing.exists() else ():
        _, controllers, group = line.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        name = "memory.limit_in_bytes" if controllers else "memory.max"
        for folder in Path(group.lstrip("/"), name).parents:
            with contextlib.suppress(OSError, ValueError):  # No limit is spelled "max".
                file = root / "sys/fs/cgroup" / controllers / folder / name
                limits.append(int(file.read_text()))
    return limits

"""Timing jobs side by side, and printing the results as Markdown."""

import ctypes
import re
import sys
import time
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

_SETTLE_SECONDS = 0.03  # Lets the last job's threads stop spinning.


class Timing(NamedTuple):
    seconds: float
    result: Any


def side_by_side(
    jobs: Mapping[str, Callable[[], Any]], seconds: float = 1.0, rounds: int = 5
) -> dict[str, Timing]:
    """Each job's fastest time. Jobs take turns, each until it has used `seconds` or had its rounds.

    The first call may compile, so a job is always run again unless that call was long in itself.
    """
    best: dict[str, Timing] = {}
    spent = dict.fromkeys(jobs, 0.0)
    for turn in range(rounds + 1):
        for name, job in jobs.items():
            repeat_first = turn == 1 and (name.startswith("swiftcluster") or spent[name] < seconds)
            if spent[name] >= seconds and not repeat_first:
                continue
            time.sleep(_SETTLE_SECONDS)
            begun = time.perf_counter()
            while True:  # Brief jobs run several times a turn, with warm caches.
                start = time.perf_counter()
                result = job()
                taken = time.perf_counter() - start
                if name not in best or taken < best[name].seconds:
                    best[name] = Timing(taken, result)
                if time.perf_counter() - begun > _SETTLE_SECONDS:
                    break
            spent[name] = (0 if turn == 1 else spent[name]) + time.perf_counter() - begun
    return best


def peak_megabytes(job: Callable[[], Any]) -> float:
    """How far a job raises the resident memory; NaN where the system does not tell."""
    if sys.platform != "linux":
        return float("nan")

    def status(field: str) -> float:
        return (
            int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024
        )

    getattr(ctypes.CDLL(None), "malloc_trim", int)(0)
    Path("/proc/self/clear_refs").write_text("5")
    before = status("VmRSS")
    job()
    return status("VmHWM") - before


def duration(seconds: float) -> str:
    for unit, size in ("s", 1), ("ms", 1e-3):
        if seconds >= size:
            return f"{seconds / size:.3g} {unit}" if seconds < 999 * size else f"{seconds:.3g} s"
    return f"{seconds * 1e6:.3g} µs" if seconds < 999e-6 else "1 ms"


def times(ratio: float) -> str:
    return f"{ratio:.1f}x" if ratio < 20 else f"{ratio:.0f}x"


def print_table(title: str, header: Iterable[str], rows: Iterable[Iterable[Any]]) -> None:
    """Prints each row as it comes."""
    names = list(header)
    print(f"\n### {title}\n\n| {' | '.join(names)} |\n|{' --- |' * len(names)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)

"""Building every listed variant into one library for each tier and system."""

import gc
import multiprocessing
import os
import sys
from collections.abc import Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

# Importing `target` fixes a process's tier, so the rest of the package is imported in functions.

_MOST_PROCESSES = 8  # Each takes about a gigabyte.


def build(tiers: Mapping[str, Sequence[str]], folder: Path) -> None:
    """Writes `folder/system/tier.suffix` for each tier's systems, which share its translation."""
    from swiftcluster.compiler import linking, loader, team

    processes = min(team.available_cpus(), _MOST_PROCESSES)
    shares = max(1, processes // len(tiers))
    fresh = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(processes, fresh, max_tasks_per_child=1) as pool:
        jobs = {
            tier: [pool.submit(_compile, tier, systems, share, shares) for share in range(shares)]
            for tier, systems in tiers.items()
        }
        for tier, futures in jobs.items():
            codes = {symbol: each for job in futures for symbol, each in job.result().items()}
            for place, system in enumerate(tiers[tier]):
                objects = {symbol: each[place] for symbol, each in codes.items()}
                path = folder / system / (tier + loader.SUFFIXES[system])
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(linking.linked(objects, system, tier))


def _compile(tier: str, systems: Sequence[str], share: int, shares: int) -> dict[str, list[bytes]]:
    os.environ.update(SWIFTCLUSTER_CPU=tier, SWIFTCLUSTER_CHECKED="", OPENBLAS_NUM_THREADS="1")
    gc.disable()
    from swiftcluster.compiler import signatures, translation, variants

    codes = {}
    for kernel, variant in signatures.listed_variants()[share::shares]:
        symbol = variants.symbol_of(kernel, variant)
        codes[symbol] = translation.machine_code(kernel.function, variant, symbol, systems)
    return codes


def _build_for_this_machine(folder: Path) -> None:
    """Its own tier and the common one below, so that a container's image runs on other CPUs."""
    from swiftcluster.compiler import target

    common = {"avx512": "avx2", "dotprod": "neon"}.get(target.TIER, target.TIER)
    build({tier: [sys.platform] for tier in (target.TIER, common)}, folder)


if __name__ == "__main__":
    _build_for_this_machine(Path(sys.argv[1]))

"""Building every listed variant into one library for each tier and system."""

import gc
import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NoReturn

from swiftcluster.compiler import linking, loader, signatures, target, variants
from swiftcluster.compiler.team import available_cpus

_MOST_PROCESSES = 8  # Each takes about a gigabyte.
_WORKER = f"from {__spec__.name} import _work; _work()"

Objects = dict[str, list[bytes]]  # For each symbol, an object file for each system.


def build(tiers: Mapping[str, Sequence[str]], folder: Path) -> None:
    """Writes `folder/system/tier.suffix` for each tier's systems, which share its translation."""
    processes = min(available_cpus(), _MOST_PROCESSES)
    shares = max(1, processes // len(tiers))
    with ThreadPoolExecutor(processes) as pool:
        jobs = {
            tier: [pool.submit(_compiled, tier, systems, share, shares) for share in range(shares)]
            for tier, systems in tiers.items()
        }
        for tier, futures in jobs.items():
            codes = {symbol: each for job in futures for symbol, each in job.result().items()}
            for place, system in enumerate(tiers[tier]):
                objects = {symbol: each[place] for symbol, each in codes.items()}
                path = folder / system / (tier + loader.SUFFIXES[system])
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(linking.linked(objects, system, tier))


def _compiled(tier: str, systems: Sequence[str], share: int, shares: int) -> Objects:
    """In a fresh process, since a process's tier is fixed when it imports `target`."""
    settings = {"SWIFTCLUSTER_CPU": tier, "SWIFTCLUSTER_CHECKED": "", "OPENBLAS_NUM_THREADS": "1"}
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch, "objects")
        command = [sys.executable, "-c", _WORKER, str(out), str(share), str(shares), *systems]
        subprocess.run(command, env=os.environ | settings, check=True)
        return pickle.loads(out.read_bytes())


def _work() -> NoReturn:
    gc.disable()
    from swiftcluster.compiler import translation

    out, share, shares, *systems = sys.argv[1:]
    codes: Objects = {}
    for kernel, variant in signatures.listed_variants()[int(share) :: int(shares)]:
        symbol = variants.symbol_of(kernel, variant)
        codes[symbol] = translation.machine_code(kernel.function, variant, symbol, systems)
    Path(out).write_bytes(pickle.dumps(codes))
    os._exit(0)  # Taking the translations apart would take seconds.


if __name__ == "__main__":
    # This machine's tier and the common one below, so that a container's image runs elsewhere.
    common = {"avx512": "avx2", "dotprod": "neon"}.get(target.TIER, target.TIER)
    build({tier: [sys.platform] for tier in (target.TIER, common)}, Path(sys.argv[1]))

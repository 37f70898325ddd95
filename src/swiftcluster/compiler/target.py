"""The tier of CPUs that this process's kernels are for, and tile shapes that suit its registers."""

import os
import sys
from pathlib import Path
from typing import NamedTuple

from numpy._core._multiarray_umath import __cpu_features__


class Tier(NamedTuple):
    architecture: str
    title: str
    needs: str  # NumPy's names for the CPU's features.
    cpu: str  # LLVM's names.
    features: str = ""


_AVX2 = "AVX2 FMA3 F16C"
# Best first.
TIERS = {
    "avx512": Tier(
        "x86_64", "AVX-512", f"{_AVX2} AVX512_SKX AVX512VNNI", "x86-64-v4", "+avx512vnni"
    ),
    "avx2": Tier("x86_64", "AVX2", _AVX2, "x86-64-v3"),
    "sse2": Tier("x86_64", "SSE2", "SSE2", "x86-64"),
    "dotprod": Tier("aarch64", "NEON with dot products", "ASIMD ASIMDDP", "generic", "+dotprod"),
    "neon": Tier("aarch64", "NEON", "ASIMD", "generic"),
}
# A wheel has this folder, with a library for each tier. A checkout builds kernels as it goes.
LIBRARIES = Path(__file__).with_name("libraries")
INSTALLED = LIBRARIES.is_dir()


def runnable_tiers() -> list[str]:
    """Best first. NumPy has asked both the CPU and the operating system."""
    has = __cpu_features__
    return [name for name, tier in TIERS.items() if all(map(has.get, tier.needs.split()))]


def _choose(wanted: str) -> str:
    if wanted in TIERS:
        return wanted  # It may be for another machine; the loader checks before anything runs.
    if wanted not in ("native", "generic"):
        raise ValueError(
            f"SWIFTCLUSTER_CPU={wanted} is unknown; use native, generic, {', '.join(TIERS)}"
        )
    usable = runnable_tiers()
    if not usable or sys.maxsize < 1 << 32 or sys.implementation.name != "cpython":
        raise ImportError("swiftcluster needs 64-bit CPython on an x86-64 or Arm CPU")
    if wanted == "generic":
        return usable[-1]
    present = [path.stem for path in LIBRARIES.iterdir()] if INSTALLED else usable
    return next((name for name in usable if name in present), usable[0])


TIER = _choose(os.environ.get("SWIFTCLUSTER_CPU") or "native")
NAME, ARCHITECTURE = TIERS[TIER].title, TIERS[TIER].architecture
CHECKED = os.environ.get("SWIFTCLUSTER_CHECKED") == "1"

HAS_AVX512 = HAS_VNNI = TIER == "avx512"
HAS_AVX2 = HAS_AVX512 or TIER == "avx2"
HAS_DOTPROD = TIER == "dotprod"
HAS_HALF = TIER != "sse2"

# 32-bit lanes in a vector. Eight are two of SSE's or NEON's registers.
LANES = 16 if HAS_AVX512 else 8
DOUBLE_LANES = LANES // 2
# Rows in a register tile, two vectors each: half the register file holds running totals.
TILE_ROWS = 8 if HAS_AVX512 else 4

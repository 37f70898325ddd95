"""The CPU that kernels are compiled for, and the tile shapes that suit its registers."""

import os

import llvmlite.binding as llvm

_AVX2 = frozenset({"avx2", "fma", "f16c", "bmi", "popcnt"})
_AVX512 = _AVX2 | {"avx512f", "avx512bw", "avx512dq", "avx512vl"}

TRIPLE = llvm.get_process_triple()
_X86 = TRIPLE.startswith("x86_64")


def _choose(build: str) -> tuple[str, frozenset[str]]:
    host = frozenset(name for name, on in llvm.get_host_cpu_features().items() if on)
    if build == "native":
        return llvm.get_host_cpu_name(), host
    if build == "generic":
        return ("x86-64" if _X86 else "generic"), frozenset()
    if build == "avx2" and host >= _AVX2:
        return "haswell", _AVX2
    raise ValueError(
        f"SWIFTCLUSTER_CPU={build} does not suit this machine; use native, generic or, "
        "on a CPU that has it, avx2"
    )


_BUILD = os.environ.get("SWIFTCLUSTER_CPU") or "native"
CPU, FEATURES = _choose(_BUILD)
# A virtual machine may hide features that its CPU's name implies, so say what is absent too.
FEATURE_FLAGS = llvm.get_host_cpu_features().flatten() if _BUILD == "native" else ""
CHECKED = os.environ.get("SWIFTCLUSTER_CHECKED") == "1"

HAS_AVX2, HAS_AVX512 = FEATURES >= _AVX2, FEATURES >= _AVX512
HAS_VNNI = ("avx512vnni" if HAS_AVX512 else "avxvnni") in FEATURES
HAS_HALF = "f16c" in FEATURES or not _X86
NAME = "AVX-512" if HAS_AVX512 else "AVX2" if HAS_AVX2 else "generic"

# 32-bit lanes in a vector. The generic eight are two of NEON's 32 registers.
LANES = 16 if HAS_AVX512 else 8
DOUBLE_LANES = LANES // 2
# Rows in a register tile, two vectors each: half the register file holds running totals.
TILE_ROWS = 8 if HAS_AVX512 else 4


def machine(
    triple: str = TRIPLE, cpu: str = CPU, features: str = FEATURE_FLAGS
) -> llvm.TargetMachine:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.Target.from_triple(triple).create_target_machine(
        cpu=cpu, features=features, opt=3, jit=True
    )

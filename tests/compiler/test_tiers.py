"""Choosing a tier: a CPU that cannot run one gets a message, never a crash."""

import subprocess
import sys

import pytest

from swiftcluster.compiler import loader, target
from tests.compiler.processes import PRELUDE, environment


def failure(code, **variables):
    command = [sys.executable, "-c", code]
    done = subprocess.run(command, env=environment(**variables), capture_output=True, text=True)
    assert done.returncode == 1
    return done.stderr.splitlines()[-1]


def test_a_tier_of_another_cpu():
    other = next(name for name in target.TIERS if name not in target.runnable_tiers())
    assert "does not suit this CPU" in failure(PRELUDE + "fit()", SWIFTCLUSTER_CPU=other)


def test_an_unknown_tier():
    assert "use native, generic" in failure(PRELUDE, SWIFTCLUSTER_CPU="z80")


def test_a_cpu_with_no_tier():
    code = "import numpy._core._multiarray_umath as core; core.__cpu_features__.clear()" + PRELUDE
    assert "needs 64-bit CPython on" in failure(code, SWIFTCLUSTER_CPU="")


@pytest.mark.parametrize(
    ("features", "built", "expected"),
    [
        ("SSE2 AVX2 FMA3 F16C AVX512_SKX AVX512VNNI", "avx512 avx2 sse2", "avx512"),
        ("SSE2 AVX2 FMA3 F16C AVX512_SKX AVX512VNNI", "avx2", "avx2"),
        ("SSE2 AVX2 FMA3 F16C AVX512_SKX", "avx512 avx2 sse2", "avx2"),
        ("SSE2 AVX2 F16C", "avx512 avx2 sse2", "sse2"),
        ("ASIMD ASIMDDP", "dotprod neon", "dotprod"),
        ("ASIMD", "dotprod neon", "neon"),
    ],
)
def test_the_best_tier_that_was_built_is_chosen(monkeypatch, tmp_path, features, built, expected):
    for name in built.split():
        (tmp_path / f"{name}.so").touch()
    monkeypatch.setattr(target, "__cpu_features__", dict.fromkeys(features.split(), True))
    monkeypatch.setattr(target, "LIBRARIES", tmp_path)
    monkeypatch.setattr(target, "INSTALLED", True)
    assert target._choose("native") == expected


def test_a_copy_that_was_built_for_better_cpus_says_so(tmp_path):
    (tmp_path / "other.so").touch()
    with pytest.raises(ImportError, match=f"has kernels for other, but not for {target.TIER}"):
        loader._opened(tmp_path / "absent.so")

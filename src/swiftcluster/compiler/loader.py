"""Finding a kernel's machine code, which lies in an ordinary shared library."""

import ctypes
import functools
import os
import sys
from pathlib import Path
from typing import Any, NamedTuple

from swiftcluster.compiler import target, variants

SUFFIXES = {"linux": ".so", "win32": ".dll", "darwin": ".dylib"}
_PROTOTYPE = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p, ctypes.c_int64, ctypes.c_int64)


class Entry(NamedTuple):
    """A loaded kernel. `run(slots, part, worker)` releases the GIL."""

    run: Any
    address: int


def load(kernel: Any, kinds: variants.Kinds) -> Entry:
    """The machine code that serves a call with arguments of these kinds."""
    _check_tier()
    if target.INSTALLED:  # A checkout compiles them in, and `signatures.faults` names them.
        kinds = variants.without_strays(kernel, kinds)
    variant = variants.variant_for(kernel, kinds)
    symbol = variants.symbol_of(kernel, variant)
    if target.INSTALLED:
        path = target.LIBRARIES / (target.TIER + SUFFIXES[sys.platform])
    else:
        from swiftcluster.compiler import on_demand

        if os.environ.get("SWIFTCLUSTER_UNLISTED"):
            from swiftcluster.compiler import signatures

            signatures.check(kernel, kinds, variant)
        path = on_demand.library_with(kernel.function, variant, symbol)
    try:
        address = ctypes.cast(_opened(path)[symbol], ctypes.c_void_p).value or 0
    except AttributeError:
        raise unlisted_error(kernel, variant) from None
    return Entry(_PROTOTYPE(address), address)


def unlisted_error(kernel: Any, variant: variants.Kinds) -> RuntimeError:
    return RuntimeError(
        f"swiftcluster has no compiled kernel {variants.spelled(kernel, variant)}; if it was "
        "upgraded while this program ran, start again, and otherwise please report this"
    )


@functools.cache
def _check_tier() -> None:
    if target.TIER not in target.runnable_tiers():
        raise ValueError(
            f"SWIFTCLUSTER_CPU={target.TIER} does not suit this CPU, which can run "
            f"{', '.join(target.runnable_tiers())}"
        )


@functools.cache
def _opened(path: Path) -> ctypes.CDLL:
    """It is never closed: a helper thread may still be inside a kernel when Python exits."""
    if not path.exists():
        built = " and ".join(sorted(library.stem for library in path.parent.iterdir()))
        raise ImportError(
            f"this copy of swiftcluster has kernels for {built}, but not for {target.TIER}; "
            "install a wheel, which has all, or install from source on this machine"
        )
    try:
        return ctypes.CDLL(str(path))
    except OSError as error:
        raise ImportError(f"cannot load swiftcluster's kernels: {error}") from None

"""Machine code on disk, so that a warm start loads kernels without importing Numba."""

import contextlib
import ctypes
import functools
import gc
import hashlib
import importlib.util
import os
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import llvmlite
import llvmlite.binding as llvm
import platformdirs

from swiftcluster import clock
from swiftcluster.atomic import replacing
from swiftcluster.compiler import target
from swiftcluster.compiler.fingerprint import fingerprint

_PROTOTYPE = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p, ctypes.c_int64, ctypes.c_int64)
_CHECKSUM_BYTES = hashlib.sha256().digest_size

_lock = threading.RLock()
if hasattr(os, "register_at_fork"):
    # A child must not inherit a compiler that is halfway through a kernel.
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
    )


class Entry(NamedTuple):
    """A loaded kernel. `run(slots, part, worker)` releases the GIL."""

    run: Any
    address: int


def folder() -> Path:
    chosen = os.environ.get("SWIFTCLUSTER_CACHE_DIR")
    return Path(chosen) if chosen else platformdirs.user_cache_path("swiftcluster")


def load(function: Callable[..., Any], kinds: tuple[Any, ...]) -> Entry:
    """The machine code of `function` for arguments of these kinds, compiled if need be."""
    key = f"{_build_key()} {fingerprint(function, kinds)}"
    name = f"{function.__name__}_{hashlib.sha256(key.encode()).hexdigest()[:24]}"
    with clock.paused(), _lock:
        engine = _engine()
        if not engine.get_function_address(name):
            path = folder() / f"{name}.kernel"
            code = _read(path) or _write(path, _compile(function, kinds, name))
            engine.add_object_file(llvm.ObjectFileRef.from_data(code))
            engine.finalize_object()
        address = engine.get_function_address(name)
    return Entry(_PROTOTYPE(address), address)


@functools.cache
def _build_key() -> str:
    """A digest of what all machine code depends on: the compiler and the CPU."""
    numba = importlib.util.find_spec("numba")
    sources = sorted(Path(__file__).parent.glob("*.py"))
    if numba and numba.origin:
        sources.append(Path(numba.origin).with_name("_version.py"))
    build = (target.TRIPLE, target.CPU, target.FEATURE_FLAGS, target.CHECKED)
    digest = hashlib.sha256(repr((build, llvmlite.__version__, object.__basicsize__)).encode())
    for source in sources:
        digest.update(source.read_bytes())
    return digest.hexdigest()


@functools.cache
def _engine() -> llvm.ExecutionEngine:
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), target.machine())
    # Never freed: a helper thread may still be inside a kernel when Python exits.
    engine.detach = engine.close = lambda: None
    return engine


def _checksum(path: Path, code: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + code).digest()


def _read(path: Path) -> bytes | None:
    try:
        stored = path.read_bytes()
    except OSError:
        return None
    # A damaged object file would crash the loader.
    code = stored[_CHECKSUM_BYTES:]
    return code if stored[:_CHECKSUM_BYTES] == _checksum(path, code) else None


def _write(path: Path, code: bytes) -> bytes:
    with contextlib.suppress(OSError):  # With nowhere to write, each process compiles anew.
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with replacing(path) as draft:
            draft.write_bytes(_checksum(path, code) + code)
    return code


def _compile(function: Callable[..., Any], kinds: tuple[Any, ...], name: str) -> bytes:
    _announce()
    collecting = gc.isenabled()
    gc.disable()  # Searching the compiler's many small objects would add a fifth to its time.
    try:
        from swiftcluster.compiler import translation

        module = translation.translate(function, kinds, name)
        return translation.machine_code(module, name, target.machine())
    finally:
        if collecting:
            gc.enable()


@functools.cache
def _announce() -> None:
    if sys.stderr is not None and sys.stderr.isatty():
        print("swiftcluster: compiling for this CPU; later runs skip this.", file=sys.stderr)

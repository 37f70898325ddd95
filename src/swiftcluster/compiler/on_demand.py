"""In a checkout: building each variant as it is first called, as a small library of its own."""

import atexit
import functools
import gc
import hashlib
import importlib.util
import os
import shutil
import sys
import tempfile
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from swiftcluster import clock
from swiftcluster.atomic import replacing
from swiftcluster.compiler import target
from swiftcluster.compiler.fingerprint import fingerprint
from swiftcluster.compiler.variants import Kinds

_HERE = Path(__file__).resolve().parent
_TOOLS = "emit extension kinds linking memory simd target translation".split()  # noqa: SIM905
_compiling = {os.getpid(): threading.Lock()}  # By process, since a fork copies a held lock.


def library_with(function: Callable[..., Any], variant: Kinds, symbol: str) -> Path:
    """It is built if its source has changed. Processes that race each write a whole file."""
    key = _digest(f"{_tools_key()} {fingerprint(function, variant)}".encode())
    with clock.paused():
        place = _folder() / f"{symbol}-{key}"
        if found := _stored(place):
            return found
        if any(lock.locked() for process, lock in [*_compiling.items()] if process != os.getpid()):
            raise RuntimeError("this process was forked while a kernel was being built; run again")
        with _compiling.setdefault(os.getpid(), threading.Lock()):
            return _stored(place) or _store(place, _build(function, variant, symbol))


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


@functools.cache
def _folder() -> Path:
    folder = Path(os.environ.get("SWIFTCLUSTER_BUILD_DIR") or _HERE.parents[2] / "build/kernels")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:  # With nowhere to keep them, each process builds its own.
        folder = Path(tempfile.mkdtemp())
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


@functools.cache
def _tools_key() -> str:
    """A digest of what all machine code depends on: the compiler and the tier."""
    numba = importlib.util.find_spec("numba")
    if not (numba and numba.origin and importlib.util.find_spec("ziglang")):
        raise ImportError("a checkout builds its kernels with tools that `pip install -e .` adds")
    sources = [Path(numba.origin).with_name("_version.py"), *(_HERE / f"{n}.py" for n in _TOOLS)]
    build = repr((sys.platform, target.TIER, target.CHECKED)).encode()
    return _digest(b"".join([build, *map(Path.read_bytes, sources)]))


def _stored(place: Path) -> Path | None:
    """A library is named by its checksum, since a damaged one could crash the system's loader."""
    return next((p for p in place.glob("[!.]*") if p.stem == _digest(p.read_bytes())), None)


def _store(place: Path, library: bytes) -> Path:
    path = place / f"{_digest(library)}.library"
    place.mkdir(parents=True, exist_ok=True)
    try:
        with replacing(path) as draft:
            draft.write_bytes(library)
    except PermissionError:  # Windows keeps the copy that a rival has loaded.
        if not _stored(place):
            raise
    return path


@functools.cache
def _import_tools() -> None:
    importlib.import_module("swiftcluster.compiler.translation")
    if _tools_key() != _tools_key.__wrapped__():
        raise RuntimeError("the compiler's source has changed while this program ran; run again")


def _build(function: Callable[..., Any], variant: Kinds, symbol: str) -> bytes:
    collecting = gc.isenabled()
    gc.disable()  # Searching the compiler's many small objects would add a fifth to its time.
    try:
        _import_tools()
        from swiftcluster.compiler import linking, translation

        (code,) = translation.machine_code(function, variant, symbol, [sys.platform])
        return linking.linked({symbol: code}, sys.platform, target.TIER)
    finally:
        if collecting:
            gc.enable()

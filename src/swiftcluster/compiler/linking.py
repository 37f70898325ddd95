"""Linking object files into a shared library for any system, with the linkers inside Zig.

Kernels need only a few functions from outside, so no C runtime or SDK takes part.
"""

import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path

import ziglang

from swiftcluster.compiler import target
from swiftcluster.compiler.loader import SUFFIXES

C_LIBRARY = {"memcpy", "memmove", "memset"}
_ZIG = Path(ziglang.__file__).with_name("zig")
_OLDEST_MACOS = "11.0"


def triple(system: str, architecture: str) -> str:
    vendor = {"linux": "unknown-linux-gnu", "win32": "pc-windows-msvc"}
    return f"{architecture}-{vendor.get(system, f'apple-macosx{_OLDEST_MACOS}')}"


def linked(objects: Mapping[str, bytes], system: str, tier: str) -> bytes:
    """A library that exports each object's symbol. `system` is a value of `sys.platform`."""
    with tempfile.TemporaryDirectory() as scratch:
        folder, name = Path(scratch), tier + SUFFIXES[system]

        def zig(*arguments: str) -> None:
            done = subprocess.run([_ZIG, *arguments], cwd=folder, capture_output=True, text=True)
            if done.returncode:
                raise RuntimeError(f"linking for {system} failed: {done.stderr}")

        def write(file: str, lines: list[str]) -> str:
            (folder / file).write_text("\n".join(lines), "utf-8")
            return file

        for symbol, code in objects.items():
            (folder / f"{symbol}.o").write_bytes(code)
        inputs = "@" + write("inputs", [f"{symbol}.o" for symbol in sorted(objects)])
        if system == "linux":
            zig("ld.lld", "-shared", "-s", "-z", "noexecstack", "-o", name, inputs)
        elif system == "win32":
            # Large stack frames call __chkstk. _fltused is a mark that nothing reads.
            imports = write("ntdll.def", ["LIBRARY ntdll.dll", "EXPORTS", "__chkstk", *C_LIBRARY])
            zig("dlltool", "-m", "i386:x86-64", "-d", imports, "-l", "ntdll.lib")
            exports = write("exports.def", ["EXPORTS", *objects])
            options = f"/dll /noentry /Brepro /alternatename:_fltused={min(objects)} /def:{exports}"
            zig("lld-link", *options.split(), f"/out:{name}", inputs, "ntdll.lib")
        else:  # It signs an Arm library, without which macOS would not load it.
            platform = f"{target.TIERS[tier].architecture}-macos.{_OLDEST_MACOS}"
            options = f"-dynamic -fstrip -fno-compiler-rt -fno-ubsan-rt -target {platform}"
            caches = "--cache-dir", "cache", "--global-cache-dir", "cache"
            zig("build-lib", *options.split(), *caches, f"-femit-bin={name}", inputs)
        return (folder / name).read_bytes()

"""Checks the libraries in wheels without running them: tiers, symbols, size and signature."""

import hashlib
import struct
import sys
import zipfile
from pathlib import Path

import lief

from swiftcluster.compiler import signatures, target
from wheel_build.release import PLATFORMS

LARGEST_WHEEL = 10_000_000
# Without leading underscores. Every version of each system has these.
ALLOWED_IMPORTS = {"memcpy", "memmove", "memset", "bzero", "chkstk", "dyld_stub_binder"}
_CODE_DIRECTORY = bytes.fromhex("fade0c02")


def is_signed(library: bytes, signature_start: int) -> bool:
    """Whether the signature's code directory has the SHA-256 of every page before it."""
    start = library.index(_CODE_DIRECTORY, signature_start)
    hashes, _, _, _, limit, _, _, _, page_bits = struct.unpack_from(">5I4B", library, start + 16)
    pages = (library[:limit][at : at + (1 << page_bits)] for at in range(0, limit, 1 << page_bits))
    expected = b"".join(hashlib.sha256(page).digest() for page in pages)
    return limit == signature_start and library.startswith(expected, start + hashes)


def inspect(wheel: Path) -> None:
    system, architecture = PLATFORMS[wheel.stem.rpartition("-")[2]]
    with zipfile.ZipFile(wheel) as archive:
        names = [name for name in archive.namelist() if "/compiler/libraries/" in name]
        libraries = {Path(name).stem: archive.read(name) for name in names}
    tiers = {name for name, tier in target.TIERS.items() if tier.architecture == architecture}
    assert set(libraries) == tiers, f"{wheel.name} has the tiers {set(libraries)}"
    assert wheel.stat().st_size < LARGEST_WHEEL, f"{wheel.name} is too large"
    assert len({*libraries.values()}) == len(tiers), f"{wheel.name} has one tier twice"
    kernels = {name.rpartition(".")[2].lstrip("_") for name in signatures.declared()[0]}
    for tier, library in libraries.items():
        binary = lief.parse(library)
        imports = {function.name.lstrip("_") for function in binary.imported_functions}
        if system == "linux":  # Its imports have no type, so LIEF does not call them functions.
            imports = {symbol.name for symbol in binary.dynamic_symbols if not symbol.shndx} - {""}
        exports = [function.name.lstrip("_") for function in binary.exported_functions]
        missing = kernels - {name.rpartition("_")[0] for name in exports}
        assert imports <= ALLOWED_IMPORTS, f"{wheel.name}: {tier} imports {imports}"
        assert not missing, f"{wheel.name}: {tier} lacks {missing}"
        if (system, architecture) == ("darwin", "aarch64"):
            assert binary.has_code_signature, f"{wheel.name}: {tier} is not signed"
            signed = is_signed(library, binary.code_signature.data_offset)
            assert signed, f"{wheel.name}: {tier} has a wrong signature"
        print(f"{wheel.name}: {tier} exports {len(exports)} symbols, and imports {sorted(imports)}")


if __name__ == "__main__":
    for argument in sys.argv[1:]:
        inspect(Path(argument))

"""Builds the wheels for every system, and the source package: `make wheels`."""

import argparse
import os
import shutil
import tempfile
from pathlib import Path

from hatchling.build import build_sdist, build_wheel

from swiftcluster.compiler import libraries, target

# A Linux library names no version of the C library, so the oldest tag that pip knows well holds.
PLATFORMS = {
    "manylinux_2_17_x86_64": ("linux", "x86_64"),
    "manylinux_2_17_aarch64": ("linux", "aarch64"),
    "win_amd64": ("win32", "x86_64"),
    "macosx_11_0_x86_64": ("darwin", "x86_64"),
    "macosx_11_0_arm64": ("darwin", "aarch64"),
}


def release(out: Path) -> None:
    out.mkdir(parents=True, exist_ok=True)
    systems = {
        name: [system for system, each in PLATFORMS.values() if each == tier.architecture]
        for name, tier in target.TIERS.items()
    }
    with tempfile.TemporaryDirectory() as scratch:
        libraries.build(systems, Path(scratch))
        for tag, (system, architecture) in PLATFORMS.items():
            (folder := Path(scratch, tag)).mkdir()
            for library in Path(scratch, system).iterdir():
                if target.TIERS[library.stem].architecture == architecture:
                    shutil.copy(library, folder)
            os.environ["SWIFTCLUSTER_LIBRARIES"] = str(folder)
            print(build_wheel(str(out)))
    print(build_sdist(str(out)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    release(parser.parse_args().out)

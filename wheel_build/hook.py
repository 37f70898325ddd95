"""Hatchling's build hook, which puts the compiled kernels in a wheel."""

import os
import platform
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class KernelHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self._scratch = tempfile.TemporaryDirectory()
        if version == "editable":  # A checkout builds kernels as they are called.
            build_data["dependencies"] += self.metadata.core.optional_dependencies["compiler"]
            return
        # `release` names a folder of finished libraries, whose own name is their platform's tag.
        if prebuilt := os.environ.get("SWIFTCLUSTER_LIBRARIES"):
            libraries, tag = Path(prebuilt), Path(prebuilt).name
        else:
            libraries, tag = self._compiled_here(), _own_tag()
        build_data["force_include"][str(libraries)] = "swiftcluster/compiler/libraries"
        build_data.update(pure_python=False, tag=f"py3-none-{tag}")

    def finalize(self, *_: object) -> None:
        self._scratch.cleanup()

    def _compiled_here(self) -> Path:
        command = [sys.executable, "-m", "swiftcluster.compiler.libraries", self._scratch.name]
        # Not through PYTHONPATH, from which pip drops any folder that an editable install names.
        subprocess.run(command, cwd=Path(self.root, "src"), check=True)
        return Path(self._scratch.name, sys.platform)


def _own_tag() -> str:
    system = {"win32": "win", "darwin": "macosx_11_0"}.get(sys.platform, sys.platform)
    return f"{system}_{platform.machine().lower()}"

"""Hatchling's build backend, with the compiler's tools required only where kernels are built.

So an editable install does not set them up twice, and a source package needs none.
"""

import tomllib
from pathlib import Path

from hatchling import build
from hatchling.build import build_editable, build_sdist, build_wheel  # noqa: F401

get_requires_for_build_editable = build.get_requires_for_build_editable


def get_requires_for_build_wheel(config_settings: dict | None = None) -> list[str]:
    project = tomllib.loads(Path("pyproject.toml").read_text("utf-8"))["project"]
    # Modules that hold kernels are imported, and some of them import Pillow.
    imported = [each for each in project["dependencies"] if each.startswith(("numpy", "pillow"))]
    return project["optional-dependencies"]["compiler"] + imported

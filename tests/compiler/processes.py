"""Running a few lines in a fresh interpreter."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import swiftcluster

POSIX_ONLY = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork and signals")
PRELUDE = """
import os, sys, numpy as np
AT_FIRST = set(sys.modules)
from swiftcluster import ClusterModel, StopRule
def fit(_=None):
    return ClusterModel([0.0, 1, 10, 12], 2, initialization_rule=[0, 1]).run().inertia
"""


def environment(**variables):
    variables["PYTHONPATH"] = Path(swiftcluster.__file__).parent.parent
    return os.environ | {name: str(value) for name, value in variables.items()}


def start(code, **variables):
    command = [sys.executable, "-c", PRELUDE + textwrap.dedent(code)]
    return subprocess.Popen(
        command, env=environment(**variables), stdout=subprocess.PIPE, text=True
    )


def output(process):
    printed = process.communicate(timeout=300)[0]
    assert process.returncode == 0
    return printed.split()

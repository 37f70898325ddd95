"""The cache of machine code, and being a good guest in a process."""

import os
import signal
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import swiftcluster
from swiftcluster import ClusterModel

POSIX_ONLY = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork and signals")
PRELUDE = """
import os, sys, numpy as np
from swiftcluster import ClusterModel, StopRule
def fit(_=None):
    return ClusterModel([0.0, 1, 10, 12], 2, initialization_rule=[0, 1]).run().inertia
"""


def start(code, **variables):
    variables["PYTHONPATH"] = Path(swiftcluster.__file__).parent.parent
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    command = [sys.executable, "-c", PRELUDE + textwrap.dedent(code)]
    return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True)


def output(process):
    printed = process.communicate(timeout=300)[0]
    assert process.returncode == 0
    return printed.split()


def test_the_cache_survives_races_and_damage_and_spares_importing_numba(tmp_path):
    in_threads = """
    from concurrent.futures import ThreadPoolExecutor
    print(*set(ThreadPoolExecutor(4).map(fit, range(4))))
    """
    racers = [start(in_threads, SWIFTCLUSTER_CACHE_DIR=tmp_path) for _ in range(4)]
    assert [output(racer) for racer in racers] == [["2.5"]] * 4
    report = "print(fit(), 'numba' in sys.modules)"
    assert output(start(report, SWIFTCLUSTER_CACHE_DIR=tmp_path)) == ["2.5", "False"]
    entry = min(tmp_path.iterdir())
    entry.write_bytes(entry.read_bytes()[:200])
    assert output(start(report, SWIFTCLUSTER_CACHE_DIR=tmp_path)) == ["2.5", "True"]
    assert output(start(report, SWIFTCLUSTER_CACHE_DIR=tmp_path)) == ["2.5", "False"]


def test_nowhere_to_write(tmp_path):
    (tmp_path / "file").touch()
    assert output(start("print(fit())", SWIFTCLUSTER_CACHE_DIR=tmp_path / "file" / "x")) == ["2.5"]


@POSIX_ONLY
def test_a_child_can_fit_after_a_fork():
    code = """
    model = ClusterModel(np.random.default_rng(0).random((200_000, 2)), 9, threads=2)
    before = model.run(0).inertia
    if not os.fork():
        print(model.run(0).inertia == before, flush=True)
        os._exit(0)
    os.wait()
    """
    assert output(start(code)) == ["True"]


@POSIX_ONLY
def test_ctrl_c_ends_a_long_run_and_leaves_the_library_usable():
    code = """
    import threading
    data = np.random.default_rng(0).random((400_000, 19))
    rules = [StopRule.iterations(10**6)]
    ClusterModel(data[:9000], 300, initialization_rule=data[:300]).run()
    try:
        threading.Timer(0.3, print, ["running"], {"flush": True}).start()
        ClusterModel(data, 30_000, initialization_rule=data[:30_000], stopping_rules=rules).run()
    except KeyboardInterrupt:
        print(fit())
    """
    process = start(code)
    assert process.stdout.readline() == "running\n"
    process.send_signal(signal.SIGINT)
    assert output(process) == ["2.5"]


def test_threads_may_run_one_model_at_once_and_global_state_is_untouched():
    model = ClusterModel(np.random.default_rng(0).random((20_000, 19)), 40)
    before = np.geterr(), dict(os.environ), np.random.get_state()[1].tolist()  # noqa: NPY002
    with ThreadPoolExecutor(4) as pool:
        assert len({result.inertia for result in pool.map(model.run, [1] * 4)}) == 1
    assert before == (np.geterr(), dict(os.environ), np.random.get_state()[1].tolist())  # noqa: NPY002

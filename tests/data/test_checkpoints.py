import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import swiftcluster
from swiftcluster import ClusterModel, StopRule
from swiftcluster.core.problem import Iteration, Observer, Problem
from swiftcluster.solver import checkpoint
from tests.data.places import SMALL, blobs, placed


class Interrupter(Observer):
    def __init__(self, at=None):
        self.at, self.seen = at, []

    def iterated(self, number, iteration, change):
        self.seen.append(number)
        if number == self.at:
            raise KeyboardInterrupt


def assert_same_bits(one, other):
    for name in "group_ids", "means", "centers", "inertia", "iterations", "stop_reason":
        np.testing.assert_array_equal(
            np.asarray(getattr(one, name)), np.asarray(getattr(other, name))
        )


def interrupted(model, at=4, seed=0):
    with pytest.raises(KeyboardInterrupt):
        model.run(seed, observer=Interrupter(at))


@pytest.mark.parametrize("rules", [(), StopRule.iterations(4), StopRule.iterations(7)])
@pytest.mark.parametrize("place", ["memory", "npy", "dask array"])
def test_a_resumed_run_gives_the_same_bits(place, rules, request, tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoint, "_PATIENCE", 0)
    source, options = (blobs(), {}) if place == "memory" else placed(place, blobs(), request)
    path = tmp_path / "run.checkpoint"
    model = ClusterModel(
        source, 5, refinement="off", stopping_rules=rules, checkpoint=path, **options
    )
    expected, watcher = model.run(0), Interrupter()
    interrupted(model)
    assert_same_bits(model.run(0, observer=watcher), expected)
    assert watcher.seen[0] == 4
    assert not path.exists()


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_a_killed_process_is_resumed(request, tmp_path):
    path, options = placed("npy", blobs(), request)
    script = f"""
import os, swiftcluster, swiftcluster.core.problem
class Killer(swiftcluster.core.problem.Observer):
    def iterated(self, number, *_):
        if number == 2:
            os.kill(os.getpid(), 9)
model = swiftcluster.ClusterModel("rows.npy", 9, memory_limit="{SMALL}", checkpoint="run")
model.run(5, observer=Killer())
"""
    home = {"PYTHONPATH": str(Path(swiftcluster.__file__).parents[1])}
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=os.environ | home)
    assert done.returncode == -signal.SIGKILL
    assert (tmp_path / "run").exists()
    resumed = ClusterModel(path, 9, checkpoint=tmp_path / "run", **options).run(5)
    assert_same_bits(resumed, ClusterModel(path, 9, **options).run(5))


def test_another_runs_checkpoint_is_refused_and_kept(tmp_path):
    data, options = blobs(), {"refinement": "off", "checkpoint": tmp_path / "run"}
    interrupted(ClusterModel(data, 5, **options))
    saved = (tmp_path / "run").read_bytes()
    for rows, groups, seed in (data, 6, 0), (data, 5, 1), (data[1:], 5, 0), (blobs(seed=1), 5, 0):
        with pytest.raises(ValueError, match="is from a run with other"):
            ClusterModel(rows, groups, **options).run(seed)
    assert (tmp_path / "run").read_bytes() == saved


def test_another_file_is_never_overwritten(tmp_path):
    (tmp_path / "notes").write_text("precious")
    with pytest.raises(ValueError, match="not a checkpoint"):
        ClusterModel(blobs(), 5, checkpoint=tmp_path / "notes").run(0)
    assert (tmp_path / "notes").read_text() == "precious"
    with pytest.raises(OSError, match="cannot write"):
        ClusterModel(blobs(), 5, checkpoint=tmp_path / "no" / "folder").run(0)


def test_any_flipped_bit_in_a_checkpoint_is_named_or_harmless(tmp_path):
    path, problem, centers = tmp_path / "progress", Problem(2), np.eye(2)
    checkpoint.Checkpoint(str(path), (), problem).record(centers, [Iteration(1, 1)])
    whole, messages = path.read_bytes(), []
    for place in range(len(whole)):
        path.write_bytes(
            whole[:place] + bytes([whole[place] ^ 1 << place % 8]) + whole[place + 1 :]
        )
        try:
            np.testing.assert_array_equal(
                checkpoint.Checkpoint(str(path), (), problem).saved.centers, centers
            )
        except ValueError as error:
            messages.append(str(error))
    assert len(messages) > len(whole) / 2
    assert all(str(path) in message for message in messages)

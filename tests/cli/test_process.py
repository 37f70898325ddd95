"""What only a real process shows."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import swiftcluster

ENVIRONMENT = os.environ | {"PYTHONPATH": str(Path(swiftcluster.__file__).parents[1])}
posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and terminals")


def start(*words, python=(), **streams):
    streams = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE) | streams
    environment = ENVIRONMENT | streams.pop("env", {})
    command = [sys.executable, *python, "-m", "swiftcluster", *words]
    return subprocess.Popen(command, env=environment, **streams)


def imported_by(*words):
    process = start(*words, python=["-X", "importtime"])
    log = process.communicate()[1].decode()
    assert process.returncode == 0, log
    return {line.rpartition("|")[2].strip() for line in log.splitlines()}


def test_heavy_libraries_load_only_when_needed(shell, customers):
    assert not imported_by("fit", "--help") & {"numpy", "pyarrow", "PIL"}
    loaded = imported_by("fit", "customers.csv", "-k", "3", "-o", "out.csv")
    assert "pyarrow" in loaded
    assert not loaded & {"pandas.core", "matplotlib", "rich", "narwhals"}


@posix
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
def test_an_interrupted_run_leaves_no_file(shell, name):
    def heed_interrupts():
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with start("fit", "-", "-k", "2", "-o", "out.csv", preexec_fn=heed_interrupts) as process:
        while not any(Path().iterdir()):
            assert process.poll() is None
            time.sleep(0.01)
        time.sleep(0.1)
        process.send_signal(getattr(signal, name))
        assert process.wait() == 128 + getattr(signal, name)
        assert b"Traceback" not in process.stderr.read()
    assert not any(Path().iterdir())


@posix
def test_long_work_shows_a_bar_on_a_terminal(shell, customers):
    ours, theirs = os.openpty()
    with start("fit", "-", "-k", "3", "--json", stderr=theirs, env={"TERM": "xterm"}) as process:
        os.close(theirs)
        shown = b""
        while b"Reading" not in shown:
            shown += os.read(ours, 4096)
        assert process.communicate(Path("customers.csv").read_bytes())[0].startswith(b'{"rows": 60')
    os.close(ours)


@posix
def test_a_closed_pipe_ends_quietly(shell, customers):
    with start("fit", "-", "-k", "3", "-o", "-") as process:
        process.stdout.close()
        process.stdin.write(Path("customers.csv").read_bytes())
        process.stdin.close()
        assert process.stderr.read() == b""
    assert process.returncode == 1


def test_any_name_can_be_shown_in_an_ascii_locale(shell):
    Path("in.csv").write_text("Größe,年齢\n1,5\n9,2\n4,4\n", "utf-8")
    process = start("fit", "in.csv", "-k", "2", env={"PYTHONIOENCODING": "latin-1"})
    assert rb"\u5e74" in process.communicate()[0]


def test_the_exit_status_and_all_output_arrive(shell, customers):
    Path("header.csv").write_text("a,b\n")
    for words, status in (["customers.csv"], 0), (["header.csv"], 1), ([], 2):
        process = start("fit", *words, "-k", "3", "-o", "-", env={"PYTHONUNBUFFERED": ""})
        assert len(process.communicate()[0].splitlines()) == (0 if status else 61)
        assert process.returncode == status

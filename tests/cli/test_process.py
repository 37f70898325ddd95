"""What only a real process shows."""

import os
import signal
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import pytest

import swiftcluster

ENVIRONMENT = os.environ | {"PYTHONPATH": str(Path(swiftcluster.__file__).parents[1])}
posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and terminals")


def start(*words, python=(), program=("-m", "swiftcluster"), **streams):
    streams = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE) | streams
    environment = ENVIRONMENT | streams.pop("env", {})
    command = [sys.executable, *python, *program, *words]
    return subprocess.Popen(command, env=environment, **streams)


def start_after(setup, *words, **options):
    """The command, in a process that first runs `setup`."""
    script = f"{textwrap.dedent(setup)}\nfrom swiftcluster.__main__ import run\nrun()"
    return start(*words, program=["-c", script], **options)


def heed_interrupts():
    signal.signal(signal.SIGINT, signal.SIG_DFL)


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
    with start("fit", "-", "-k", "2", "-o", "out.csv", preexec_fn=heed_interrupts) as process:
        while not any(Path().iterdir()):
            assert process.poll() is None
            time.sleep(0.01)
        time.sleep(0.1)
        process.send_signal(getattr(signal, name))
        assert process.wait() == 128 + getattr(signal, name)
        assert b"Traceback" not in process.stderr.read()
    assert not any(Path().iterdir())


# Stands in for an encoder: a call that releases the GIL, heeds no signal, and lasts for minutes.
STUCK_WHILE_SAVING = """
    import hashlib, tempfile
    from PIL import Image

    def save(*_, **__):
        with tempfile.TemporaryDirectory(dir="."):
            print("saving", flush=True)
            hashlib.pbkdf2_hmac("sha512", b"", b"", 2**31 - 1)

    Image.Image.save = save
"""


@posix
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
def test_a_signal_ends_a_long_call_into_a_library_and_leaves_no_file(shell, name):
    Path("in.ppm").write_bytes(b"P6 2 1 255 abcxyz")
    Path("out.webp").write_text("earlier")
    words = "posterize", "in.ppm", "-o", "out.webp"
    with start_after(STUCK_WHILE_SAVING, *words, preexec_fn=heed_interrupts) as process:
        try:
            assert process.stdout.readline() == b"saving\n"
            assert len(list(Path().iterdir())) == 4
            time.sleep(0.1)
            process.send_signal(getattr(signal, name))
            assert process.wait(60) == 128 + getattr(signal, name)
        finally:
            process.kill()
        assert process.stderr.read() == (b"Interrupted.\n" if name == "SIGINT" else b"")
    assert sorted(path.name for path in Path().iterdir()) == ["in.ppm", "out.webp"]
    assert Path("out.webp").read_text() == "earlier"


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


# Elsewhere than on Windows: its code page, and its error for a closed pipe.
AS_ON_WINDOWS = """
    import errno, io, sys

    class FileIO(io.FileIO):
        def write(self, data):
            try:
                return super().write(data)
            except BrokenPipeError:
                raise OSError(errno.EINVAL, "Invalid argument") from None

    if sys.platform != "win32":
        io.FileIO = FileIO
        sys.stdout = io.TextIOWrapper(io.BufferedWriter(FileIO(1, "w", False)), "cp1252")
        sys.stderr.reconfigure(encoding="cp1252")
        from swiftcluster.cli.process import adapt_windows_streams

        adapt_windows_streams()
"""


def test_redirected_text_is_utf8_on_windows(shell):
    Path("in.csv").write_text("Größe,年齢\n1,5\n9,2\n4,4\n", "utf-8")
    for stream, words in enumerate([["in.csv"], ["in.csv", "--columns", "nothing"]]):
        process = start_after(AS_ON_WINDOWS, "fit", *words, "-k", "2", env={"PYTHONIOENCODING": ""})
        assert "年齢" in process.communicate()[stream].decode("utf-8")


@pytest.mark.parametrize("output", [["-o", "-"], []], ids=["rows", "summary"])
@pytest.mark.parametrize("setup", ["", AS_ON_WINDOWS], ids=["here", "windows"])
def test_a_closed_pipe_ends_quietly(shell, customers, setup, output):
    with start_after(setup, "fit", "-", "-k", "3", *output) as process:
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

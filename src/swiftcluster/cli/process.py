"""What every command shares: how it fails, and how it treats its process."""

import contextlib
import errno
import io
import os
import signal
import socket
import stat
import sys
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

import click

from swiftcluster.atomic import remove_drafts
from swiftcluster.errors import Option, OptionError
from swiftcluster.wording import printable

_FLAGS = {
    "group_weight": "--min-weight or --max-weight",
    "group_size": "--min-size or --max-size",
    "initialization_rule": "--init",
}
_ENDING_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
_GRACE_SECONDS = 0.4  # How long a command may take to end by itself after a signal.
_interrupt_reported = threading.Event()


class Commands(click.Group):
    """Turns a failure into a short message and a non-zero status."""

    def invoke(self, ctx: click.Context) -> Any:
        for stream in sys.stdout, sys.stderr:
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(errors="backslashreplace")
        try:
            with _unwinding_on_signals():
                return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly.
        except KeyboardInterrupt:
            _report_interrupt()
            ctx.exit(128 + signal.SIGINT)
        except MemoryError:
            raise click.ClickException("there is not enough memory for this input") from None
        except (ValueError, TypeError, OSError, ImportError) as error:
            message = error.worded(_flag) if isinstance(error, OptionError) else str(error)
            raise click.ClickException(printable(" ".join(message.splitlines()))) from None


def _flag(option: Option) -> str:
    flag = _FLAGS.get(option.name, f"--{option.name.replace('_', '-')}")
    return flag if option.value is None else f"{flag} {option.value}"


@contextlib.contextmanager
def _unwinding_on_signals() -> Iterator[None]:
    """Lets a command that is told to end remove its drafts first."""
    with contextlib.ExitStack() as stack:
        for number in _ENDING_SIGNALS:
            ours = threading.current_thread() is threading.main_thread()
            if ours and signal.getsignal(number) == signal.SIG_DFL:
                signal.signal(number, lambda number, _: sys.exit(128 + number))
                stack.callback(signal.signal, number, signal.SIG_DFL)
        yield


def _report_interrupt() -> None:
    _interrupt_reported.set()
    with contextlib.suppress(OSError):
        print("Interrupted.", file=sys.stderr, flush=True)


def start_watchdog(abandon: Callable[[int], None]) -> None:
    """Calls `abandon` with an exit status if the process outlives a signal to end.

    Python runs a signal's handler only once the main thread is back from the library that it is
    in, and one call to an image encoder or a workbook parser can take many seconds. The wakeup
    socket hears of the signal at once.
    """
    receiver, sender = socket.socketpair()
    sender.setblocking(False)
    signal.set_wakeup_fd(sender.detach(), warn_on_full_buffer=False)

    def watch() -> None:
        while (number := receiver.recv(1)[0]) not in (signal.SIGINT, *_ENDING_SIGNALS):
            pass
        time.sleep(_GRACE_SECONDS)
        remove_drafts()
        if number == signal.SIGINT and not _interrupt_reported.is_set():
            _report_interrupt()
        abandon(128 + number)

    threading.Thread(target=watch, name="watchdog", daemon=True).start()


class _WindowsPipe(io.FileIO):
    """Windows reports a write to a pipe whose reader has gone as an invalid argument."""

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError as error:
            if error.errno == errno.EINVAL:
                raise BrokenPipeError(errno.EPIPE, os.strerror(errno.EPIPE)) from None
            raise


def adapt_windows_streams() -> None:
    """Makes redirected output behave as elsewhere: it is UTF-8, and a closed pipe is broken."""
    for name in "stdout", "stderr":
        stream = getattr(sys, name)
        if stream is None or stream.isatty():
            continue
        piped = stat.S_ISFIFO(os.fstat(stream.fileno()).st_mode)
        raw = (_WindowsPipe if piped else io.FileIO)(stream.fileno(), "w", closefd=False)
        encoding = stream.encoding if os.environ.get("PYTHONIOENCODING") else "utf-8"
        text = io.TextIOWrapper(
            io.BufferedWriter(raw), encoding, stream.errors, line_buffering=name == "stderr"
        )
        setattr(sys, name, text)


def start_arrow(threads: int | None) -> None:
    """Arrow imports pandas, where installed, just to ask whether a value is a frame.

    That takes longer than a whole small job. Arrow remembers a failed import, and tries again
    only when it is really given a frame.
    """
    import pyarrow

    if threads:
        pyarrow.set_cpu_count(threads)
    sys.meta_path.insert(0, _WithoutPandas)
    try:
        pyarrow.array([0]).to_numpy()
    finally:
        sys.meta_path.remove(_WithoutPandas)


class _WithoutPandas:
    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name)

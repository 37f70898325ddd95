"""What every command shares: how it fails, and how it treats its process."""

import contextlib
import io
import signal
import sys
import threading
from collections.abc import Iterator
from typing import Any

import click

from swiftcluster.wording import printable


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
            click.echo("Interrupted.", err=True)
            ctx.exit(128 + signal.SIGINT)
        except MemoryError:
            raise click.ClickException("there is not enough memory for this input") from None
        except (ValueError, TypeError, OSError, ImportError) as error:
            raise click.ClickException(printable(" ".join(str(error).splitlines()))) from None


@contextlib.contextmanager
def _unwinding_on_signals() -> Iterator[None]:
    """Lets a command that is told to end remove its drafts first."""
    with contextlib.ExitStack() as stack:
        for name in "SIGTERM", "SIGHUP":
            number = getattr(signal, name, None)
            ours = threading.current_thread() is threading.main_thread()
            if number and ours and signal.getsignal(number) == signal.SIG_DFL:
                signal.signal(number, lambda number, _: sys.exit(128 + number))
                stack.callback(signal.signal, number, signal.SIG_DFL)
        yield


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

"""The `swiftcluster` program, which is also `python -m swiftcluster`."""

import atexit
import contextlib
import gc
import os
import sys


def run() -> None:
    """The command, with settings that suit a short process of its own."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Its idle threads would spin beside ours.
    gc.set_threshold(200_000)  # Imports make many objects and no garbage.
    status = 1

    @atexit.register  # Before any other, so it runs last.
    def leave() -> None:
        """Taking the interpreter apart is slow, and aborts if Arrow is just freeing a buffer."""
        if status < 128:  # After a signal, a reader that has paused must not hold us up.
            for stream in filter(None, (sys.stdout, sys.stderr)):
                with contextlib.suppress(OSError):  # Results are flushed as written, which reports.
                    stream.flush()
        os._exit(status)

    def abandon(code: int) -> None:
        """Ends the process from another thread. Exit handlers remove temporary folders."""
        nonlocal status
        status = code
        atexit._run_exitfuncs()

    from swiftcluster.cli import main, process

    if sys.platform == "win32":
        process.adapt_windows_streams()
    process.start_watchdog(abandon)
    try:
        main()
    except SystemExit as ending:
        status = int(ending.code or 0)
        raise


if __name__ == "__main__":
    run()

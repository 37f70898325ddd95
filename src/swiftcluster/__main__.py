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
        for stream in filter(None, (sys.stdout, sys.stderr)):
            with contextlib.suppress(OSError):  # Results are flushed as written, and that reports.
                stream.flush()
        os._exit(status)

    from swiftcluster.cli import main

    try:
        main()
    except SystemExit as ending:
        status = int(ending.code or 0)
        raise


if __name__ == "__main__":
    run()

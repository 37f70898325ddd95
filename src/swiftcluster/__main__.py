"""The `swiftcluster` program, which is also `python -m swiftcluster`."""

import atexit
import gc
import os


def run() -> None:
    """The command, with settings that suit a short process of its own."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Its idle threads would spin beside ours.
    gc.set_threshold(200_000)  # Imports make many objects and no garbage.
    atexit.register(gc.freeze)  # Spares the last collections, which visit them all.
    from swiftcluster.cli import main

    main()


if __name__ == "__main__":
    run()

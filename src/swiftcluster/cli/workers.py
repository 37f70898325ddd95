"""The Dask cluster that a command works on."""

import contextlib
import logging
import tempfile
from collections.abc import Iterator
from typing import Any

_CONNECT_SECONDS, _WORKER_SECONDS = 3, 30


@contextlib.contextmanager
def connected(
    scheduler: str | None, workers: int | None, threads: int | None, scratch: str | None
) -> Iterator[Any]:
    """A client, or None if neither a scheduler nor a number of workers is given."""
    if scheduler is None and workers is None:
        yield None
        return
    try:
        import distributed
    except ImportError:
        raise ImportError("a cluster needs Dask: pip install 'swiftcluster[dask]'") from None
    with contextlib.ExitStack() as stack:
        logging.disable(logging.CRITICAL)  # Dask logs tracebacks for what it also raises.
        stack.callback(logging.disable, logging.NOTSET)
        if workers:
            folder = stack.enter_context(tempfile.TemporaryDirectory(dir=scratch))
            cluster = stack.enter_context(_started(workers, threads, folder))
            yield stack.enter_context(distributed.Client(cluster))
            return
        try:
            client = stack.enter_context(distributed.Client(scheduler, timeout=_CONNECT_SECONDS))
        except (OSError, ValueError) as error:
            raise OSError(
                f"cannot reach a Dask scheduler at {scheduler} ({error}); check the address, and "
                "that it is running"
            ) from None
        try:
            client.wait_for_workers(1, timeout=_WORKER_SECONDS)
        except TimeoutError:
            raise OSError(f"the Dask scheduler at {scheduler} has no workers; start some") from None
        yield client


def _started(workers: int, threads: int | None, folder: str) -> Any:
    import distributed

    from swiftcluster.compiler.team import usable_cpus

    return distributed.LocalCluster(
        n_workers=workers,
        threads_per_worker=max(1, (threads or usable_cpus()) // workers),
        host="127.0.0.1",
        # Its status pages cannot be turned off, and would otherwise take a well-known port.
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        # Whoever can talk to a scheduler can run code, and loopback is open to all local users.
        security=True,
        local_directory=folder,
        silence_logs=logging.CRITICAL,
    )

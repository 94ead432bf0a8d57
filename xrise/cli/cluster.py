"""The Dask cluster that a command runs on."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from xrise.cli import console

_LOOPBACK = "127.0.0.1"
_CONNECT_SECONDS = 10


@contextmanager
def running_on(workers: int | None, scheduler: str | None, *, quiet: bool) -> Iterator[None]:
    """A local cluster of `workers` processes, the one at `scheduler`, or else Dask's default."""
    if workers is None and scheduler is None:
        yield
        return
    from distributed import Client, LocalCluster

    with ExitStack() as stack:
        cluster = scheduler or stack.enter_context(
            LocalCluster(
                n_workers=workers,
                host=_LOOPBACK,
                dashboard_address=f"{_LOOPBACK}:0",
                silence_logs=logging.ERROR,
            )
        )
        client = stack.enter_context(Client(cluster, timeout=_CONNECT_SECONDS))
        if not quiet:
            count = len(client.nthreads())
            console.say(f"Dask workers: {count}. Dashboard: {client.dashboard_link}")
        yield

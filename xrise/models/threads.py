"""Fit the native thread pools to a share of the cores, and put them back afterwards."""

import os
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager

from threadpoolctl import ThreadpoolController

from xrise.models.spec import Share


class ThreadLimit:
    """Limits BLAS and OpenMP, which also runs PyTorch and scikit-learn, during calls."""

    # BLAS has one setting for the process: the first call in sets it, the last out restores it.
    _lock = threading.Lock()
    _calls = 0
    _restore_blas = ExitStack()

    def __init__(self, threads: int) -> None:
        pools = ThreadpoolController()
        self._blas = pools.select(user_api="blas")
        self._openmp = pools.select(user_api="openmp")
        self._threads = threads

    @contextmanager
    def applied(self) -> Iterator[None]:
        with self._lock:
            if not ThreadLimit._calls:
                self._restore_blas.enter_context(self._blas.limit(limits=self._threads))
            ThreadLimit._calls += 1
        try:
            with self._openmp.limit(limits=self._threads):  # a setting of this thread only
                yield
        finally:
            with self._lock:
                ThreadLimit._calls -= 1
                if not ThreadLimit._calls:
                    self._restore_blas.close()


def pool_sizes(share: Share) -> dict[str, str]:
    """Variables that TensorFlow and JAX read once, at their first operation."""
    names = ["TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS", "PJRT_NPROC"]
    return dict.fromkeys(names, str(share.process_threads))


@contextmanager
def default_environment(variables: Mapping[str, str]) -> Iterator[None]:
    """Set, for a while, those of `variables` that the user has not set."""
    added = {name: value for name, value in variables.items() if name not in os.environ}
    os.environ.update(added)
    try:
        yield
    finally:
        for name in added:
            os.environ.pop(name, None)

"""Fit the native thread pools to a share of the cores, and put them back afterwards."""

import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache

from threadpoolctl import ThreadpoolController

from xrise.models.shared_setting import SharedSetting
from xrise.models.spec import Share

# OpenBLAS has one setting for the process. The other pools have one for each thread.
_openblas = SharedSetting()


class ThreadLimit:
    """Limits BLAS and OpenMP, which also runs PyTorch and scikit-learn, during calls."""

    def __init__(self, threads: int) -> None:
        pools = _native_pools(len(sys.modules))
        self._shared = pools.select(internal_api="openblas")
        self._own = pools.select(internal_api=["openmp", "mkl"])
        self._threads = threads

    @contextmanager
    def applied(self) -> Iterator[None]:
        with _openblas.held(self._shared_limit()), self._own.limit(limits=self._threads):
            yield

    @contextmanager
    def _shared_limit(self) -> Iterator[None]:
        limit = self._shared.limit(limits=self._threads)
        self._give_up_control()
        yield
        limit.restore_original_limits()
        self._give_up_control()

    def _give_up_control(self) -> None:
        """threadpoolctl ignores other threads until the one that set OpenBLAS leaves a block."""
        with self._shared.limit(limits=None):
            pass


@lru_cache(maxsize=1)
def _native_pools(n_modules: int) -> ThreadpoolController:
    """Finding them takes milliseconds, and only an import brings in new ones."""
    return ThreadpoolController()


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

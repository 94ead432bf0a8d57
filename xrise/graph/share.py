"""How much of the machine a task may use."""

import multiprocessing
import sys
import threading
from functools import cache

import dask
import psutil
from dask.system import CPU_COUNT

from xrise.models import Share


def share() -> Share:
    """The calling task's part of this machine."""
    if "distributed" in sys.modules:
        try:
            worker = sys.modules["distributed"].get_worker()
        except ValueError:
            pass
        else:
            threads = worker.state.nthreads
            return Share(
                threads, 1, int(worker.memory_manager.memory_limit or _memory()) // threads
            )
    if threading.current_thread() is not threading.main_thread():
        threads = dask.config.get("num_workers", None) or CPU_COUNT
        return Share(CPU_COUNT, max(1, CPU_COUNT // threads), _memory() // threads)
    if multiprocessing.parent_process():
        return Share(1, 1, _memory() // CPU_COUNT)
    return Share(CPU_COUNT, CPU_COUNT, _memory())


@cache
def _memory() -> int:
    return psutil.virtual_memory().available

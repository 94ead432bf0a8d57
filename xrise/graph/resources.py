"""How much of the machine a task may use, and how many tasks keep a scheduler busy."""

import math
import multiprocessing
import sys
import threading
from functools import cache

import dask
import psutil
from dask.base import get_scheduler
from dask.local import get_sync
from dask.system import CPU_COUNT

from xrise.models import Share

_MOST_ROWS = 2048
_FEWEST_ROWS = 8
_MOST_BYTES = 2**32  # of all a block's rows together, so that large instances also show progress
_UNSCALED_CLUSTER_THREADS = 64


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


def count_blocks(rows: int, row_bytes: int, tables: int) -> int:
    """The fewest blocks for each of `tables` tables that leave almost no thread idle."""
    fewest = math.ceil(rows / max(_FEWEST_ROWS, min(_MOST_ROWS, _MOST_BYTES // row_bytes)))
    threads = _scheduler_threads()

    def busy(blocks: int) -> float:
        rounds = blocks * tables / threads
        return min(0.95, rounds / math.ceil(rounds))

    most = min(fewest + threads, rows // _FEWEST_ROWS)
    return max(range(fewest, max(fewest, most) + 1), key=busy)


def _scheduler_threads() -> int:
    get = get_scheduler()
    if (client := getattr(get, "__self__", None)) and not client.asynchronous:
        return sum(client.nthreads().values()) or _UNSCALED_CLUSTER_THREADS
    return 1 if get is get_sync else dask.config.get("num_workers", None) or CPU_COUNT


@cache
def _memory() -> int:
    return psutil.virtual_memory().available

"""How much work each task takes, so that tasks are few and yet keep a scheduler busy."""

import math
from typing import NamedTuple

import dask
from dask.base import get_scheduler
from dask.local import get_sync
from dask.system import CPU_COUNT

_BLOCK_ROWS = 2048  # rows that may share a task, however slow they are
_CLUSTER_TASK_SECONDS, _THREAD_TASK_SECONDS = 0.01, 0.002  # about what a block costs
_BLOCK_SECONDS = 0.5  # work that may share a task, whatever its rows
_CHUNK_SECONDS = 4.0  # work that may share a chunk of the result
_FEWEST_CHUNKS, _MOST_CHUNKS = 4, 2000
_FEWEST_ROWS = 4
_MOST_ROUNDS = 40  # blocks for each thread, unless they would be too long
_MOST_BYTES = 2**32  # of all a block's rows together, so that large instances also show progress
_UNSCALED_CLUSTER_THREADS = 64


class Cost(NamedTuple):
    """Of one instance's table."""

    rows: int
    row_bytes: int
    row_seconds: float  # an estimate
    batch_bytes: int
    most_together: int  # tables whose inputs and results one task may hold


def count_together(cost: Cost, instances: int, entries: int) -> int:
    """The instances in a chunk of the result: one, unless they are quick or very many."""
    quick = min(int(_CHUNK_SECONDS / cost.row_seconds) // cost.rows, instances // _FEWEST_CHUNKS)
    needed = math.ceil(instances * entries / _MOST_CHUNKS)
    return max(1, min(max(quick, needed), cost.most_together))


def count_blocks(cost: Cost, instances: int, tiles: int) -> int:
    """The fewest blocks for each of `tiles` tiles of `instances` that leave few threads idle."""
    rows, longest = instances * cost.rows, max(_BLOCK_ROWS, int(_BLOCK_SECONDS / cost.row_seconds))
    fewest = math.ceil(rows / max(_FEWEST_ROWS, min(longest, _MOST_BYTES // cost.row_bytes)))
    threads, is_cluster = _scheduler_threads()
    each_thread = tiles * rows / threads
    task_seconds = _CLUSTER_TASK_SECONDS if is_cluster else _THREAD_TASK_SECONDS
    # Each block has a cost, and a thread may end a whole block after the rest. This evens the two.
    balanced = math.ceil(math.sqrt(each_thread * cost.row_seconds / task_seconds))
    # On one machine, smaller batches would cost more than an idle thread at the end.
    most_rounds = _MOST_ROUNDS if is_cluster else each_thread * cost.row_bytes // cost.batch_bytes
    rounds_wanted = max(1, min(balanced, int(most_rounds), _MOST_ROUNDS))
    most = max(fewest, rows // _FEWEST_ROWS)
    fewest = min(most, max(fewest, rounds_wanted * threads // tiles))

    def busy(blocks: int) -> float:
        rounds = blocks * tiles / threads
        return min(0.98, rounds / math.ceil(rounds))

    return max(range(fewest, min(most, fewest + threads) + 1), key=busy)


def _scheduler_threads() -> tuple[int, bool]:
    """The active scheduler's threads, and whether it is a cluster."""
    get = get_scheduler()
    if (client := getattr(get, "__self__", None)) and not client.asynchronous:
        return sum(client.nthreads().values()) or _UNSCALED_CLUSTER_THREADS, True
    return 1 if get is get_sync else dask.config.get("num_workers", None) or CPU_COUNT, False

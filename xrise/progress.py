"""A progress bar for whichever Dask scheduler is active."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, TypeVar

import dask.array
import xarray as xr
from dask.base import get_scheduler
from dask.callbacks import Callback
from dask.core import flatten
from dask.utils import format_bytes, key_split

from xrise.labels import check_not_empty

Result = TypeVar("Result", xr.Dataset, xr.DataArray)

_MODEL_WORK = "xrise-probe"
_PENDING = ("waiting", "queued", "no-worker", "processing")


@contextmanager
def unfused() -> Iterator[None]:
    """Fusing would spell out every task on the client, and scramble their names."""
    with dask.config.set({"optimization.fuse.active": False}):
        yield


@unfused()
def compute(result: Result, *, progress: bool = True) -> Result:
    """Compute a lazy result into memory, with a progress bar.

    It runs on the active Dask client or scheduler. Ctrl-C cancels the tasks not yet started.

    Parameters
    ----------
    result
        What `explain` or `evaluate` returned, or any part of it.
    progress
        Whether to show the bar.
    """
    from distributed.system import MEMORY_LIMIT

    check_not_empty(result)
    if result.nbytes > MEMORY_LIMIT:
        raise MemoryError(
            f"The result takes {format_bytes(result.nbytes)}, and this machine allows "
            f"{format_bytes(MEMORY_LIMIT)}. Write it to a store with to_zarr(), or select a part."
        )
    return result.compute(scheduler=scheduler("Computing", progress=progress))


def scheduler(label: str, *, progress: bool, delay: float = 0) -> Callable[..., Any]:
    """The active scheduler, to pass as ``scheduler=``, with a bar shown after `delay` seconds."""
    get = get_scheduler(cls=dask.array.Array)
    if not progress:
        return get

    def get_with_bar(graph: Any, keys: Any, **options: Any) -> Any:
        # Imported late: in a notebook this loads the widgets.
        from tqdm.auto import tqdm

        bar = partial(tqdm, desc=label, unit="block", delay=delay, smoothing=0.05)
        if client := getattr(get, "__self__", None):
            return _on_cluster(client, graph, keys, bar, options)
        with _LocalBar(bar):
            return get(graph, keys, **options)

    return get_with_bar


def _worth_counting(keys: Iterable[Any]) -> set[Any]:
    """The tasks that call the model, which take nearly all the time, or else every task."""
    keys = set(keys)
    return {key for key in keys if _MODEL_WORK in key_split(key)} or keys


class _LocalBar(Callback):
    def __init__(self, make_bar: Callable[..., Any]) -> None:
        self.make_bar = make_bar
        self.bar: Any = None

    def _start_state(self, graph: Any, state: dict[str, Any]) -> None:
        self.counted = _worth_counting([*state["ready"], *state["waiting"]])
        self.bar = self.make_bar(total=len(self.counted))

    def _posttask(self, key: Any, *_: Any) -> None:
        if key in self.counted:
            self.bar.update()

    def _finish(self, *_: Any) -> None:
        if self.bar is not None:
            self.bar.close()


def _on_cluster(
    client: Any, graph: Any, keys: Any, make_bar: Callable[..., Any], options: dict[str, Any]
) -> Any:
    from distributed import wait

    nested = client.get(graph, keys, sync=False, **options)
    futures = list(flatten(nested))
    try:
        with make_bar() as bar:
            groups: list[str] = []
            began = time.monotonic()
            while True:
                if not groups:
                    wanted = [future.key for future in futures]
                    groups, bar.total = client.run_on_scheduler(_find_groups, wanted)
                pending = client.run_on_scheduler(_count_pending, groups)
                statuses = {future.status for future in futures}
                if statuses - {"pending", "finished", "lost"}:
                    return client.gather(nested)
                bar.update(max(bar.total - pending, 0) - bar.n)
                if statuses <= {"finished"} and not pending:
                    return client.gather(nested)
                with suppress(TimeoutError):
                    # Ever less often, because the scheduler logs each question.
                    wait(futures, timeout=min(0.2 + (time.monotonic() - began) / 20, 10))
    finally:
        # A notebook keeps the traceback, and with it the futures, alive.
        for future in futures:
            future.release()


def _find_groups(keys: list[Any], dask_scheduler: Any) -> tuple[list[str], int]:
    """The task groups to count towards `keys` and their size; none until the graph has arrived."""
    tasks = dask_scheduler.tasks
    if not all(key in tasks for key in keys):
        return [], 0
    seen, todo = set(keys), list(keys)
    while todo:
        new = {task.key for task in tasks[todo.pop()].dependencies} - seen
        seen |= new
        todo += new
    counted = _worth_counting(seen)
    return list({tasks[key].group.name for key in counted}), len(counted)


def _count_pending(groups: list[str], dask_scheduler: Any) -> int:
    alive = dask_scheduler.task_groups
    return sum(alive[name].states[state] for name in groups if name in alive for state in _PENDING)

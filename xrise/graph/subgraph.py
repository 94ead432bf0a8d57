"""The tasks behind one chunk, run inside a single task."""

from __future__ import annotations

import pickle
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import cloudpickle
from dask.core import get_dependencies, istask
from dask.local import get_sync
from dask.task_spec import DataNode


@dataclass(eq=False)
class Subgraph:
    """Gives the value of `key`, from the values of the `shared` keys."""

    key: Any
    shared: list[Any]
    _tasks: dict[Any, Any] | bytes
    _was_sent: bool = False

    @classmethod
    def of(cls, graph: Mapping[Any, Any], key: Any) -> Subgraph:
        tasks: dict[Any, Any] = {}
        shared: dict[Any, None] = {}
        todo = [key]
        while todo:
            if (current := todo.pop()) in tasks or current in shared:
                continue
            needs = get_dependencies(graph, current)
            is_data = current in needs or not (needs or istask(graph[current]))
            # The end of a reduction, such as the mean of a z-score, is small and costly.
            if is_data or "-aggregate-" in str(current):
                shared[current] = None
            else:
                tasks[current] = graph[current]
                todo += needs
        return cls(key, list(shared), tasks)

    @property
    def tasks(self) -> dict[Any, Any]:
        held = self._tasks
        return pickle.loads(zlib.decompress(held)) if isinstance(held, bytes) else held

    @property
    def reads(self) -> list[Any]:
        """The tasks that start from no other of these."""
        tasks = self.tasks
        return [key for key in tasks if not get_dependencies(tasks, key) & tasks.keys()]

    def __call__(self, *values: Any) -> Any:
        tasks = self.tasks
        if self._was_sent:  # a worker keeps a finished task until all that follows from it is done
            self._tasks = zlib.compress(cloudpickle.dumps(tasks), 1)
        given = {key: DataNode(key, value) for key, value in zip(self.shared, values, strict=True)}
        return get_sync(tasks | given, self.key, callbacks=())

    def __reduce__(self) -> tuple:
        return Subgraph, (self.key, self.shared, self._tasks, True)

"""Plain functions of a batch."""

from typing import Any

import numpy as np

from xrise.models.adapter import Adapter
from xrise.models.spec import Batch


class Function(Adapter):
    def __init__(self, model: Any) -> None:
        super().__init__(model)
        self._lists_rows: bool | None = None

    @property
    def description(self) -> str:
        return f"function {getattr(self.model, '__name__', type(self.model).__name__)}"

    def plain(self, batch: Batch) -> Any:
        output = self._call(batch)
        if isinstance(output, list | tuple) and self._is_one_per_row(output, batch):
            return np.asarray(output)
        return output

    def _call(self, batch: Batch) -> Any:
        return self.model(batch.video, *batch.args, **batch.kwargs)

    def _is_one_per_row(self, output: list | tuple, batch: Batch) -> bool:
        """Tell ``[f(row) for row in batch]`` from a list of several outputs."""
        if not all(np.shape(item)[:1] == (batch.rows,) for item in output):
            return len({tuple(np.shape(item)) for item in output}) == 1
        if len(output) != batch.rows or batch.rows == 1:
            return False
        if self._lists_rows is None:
            self._lists_rows = len(self._call(batch.take([0]))) == 1
        return self._lists_rows

"""Plain functions of a batch."""

import math
import sys
import time
from typing import Any

import numpy as np

from xrise.models.adapter import MIB, Adapter
from xrise.models.spec import Batch

_SLOW_SECONDS = 0.02
_COPIED_BYTES_A_SECOND = 2e10


class Function(Adapter):
    may_write_input = False  # see `_call`

    def __init__(self, model: Any) -> None:
        super().__init__(model)
        self._lists_rows: bool | None = None
        self._quickest = math.inf
        self._is_quick = False
        self._only_reads: bool | None = None

    @property
    def description(self) -> str:
        return f"function {getattr(self.model, '__name__', type(self.model).__name__)}"

    @property
    def batch_bytes(self) -> int:
        # A function that is slow on two rows may pay much for each call, as `predict` does.
        return 32 * MIB if self._quickest > _SLOW_SECONDS else 8 * MIB

    def plain(self, batch: Batch) -> Any:
        output = self._call(batch)
        if isinstance(output, list | tuple) and self._is_one_per_row(output, batch):
            return np.asarray(output)
        return output

    def _call(self, batch: Batch) -> Any:
        """On a copy, unless the function takes less time than copying and never writes."""
        if self._is_quick and self._only_reads and "torch" not in sys.modules:  # it ignores flags
            try:
                output, is_quick = self._timed(batch.map(_read_only))
            except Exception:
                self._only_reads = False
            else:
                if is_quick:  # a longer call may have caught the refusal of a write
                    return output
        copy = batch.map(np.copy)
        output, self._is_quick = self._timed(copy)
        if self._only_reads is None:  # compiled code may ignore the flag too
            pairs = zip(copy.arrays, batch.arrays, strict=True)
            self._only_reads = all(one.tobytes() == other.tobytes() for one, other in pairs)
        return output

    def _timed(self, batch: Batch) -> tuple[Any, bool]:
        start = time.perf_counter()
        output = self.model(batch.video, *batch.args, **batch.kwargs)
        seconds = time.perf_counter() - start
        self._quickest = min(self._quickest, seconds)
        return output, seconds < batch.video.nbytes / _COPIED_BYTES_A_SECOND

    def _is_one_per_row(self, output: list | tuple, batch: Batch) -> bool:
        """Tell ``[f(row) for row in batch]`` from a list of several outputs."""
        if not all(np.shape(item)[:1] == (batch.rows,) for item in output):
            return len({tuple(np.shape(item)) for item in output}) == 1
        if len(output) != batch.rows or batch.rows == 1:
            return False
        if self._lists_rows is None:
            self._lists_rows = len(self._call(batch.take([0]))) == 1
        return self._lists_rows


def _read_only(array: np.ndarray) -> np.ndarray:
    view = array.view()
    view.flags.writeable = False
    return view

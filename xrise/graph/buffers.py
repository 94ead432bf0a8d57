"""The memory that batches are written into."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import numpy as np

from xrise.models import Batch

_ALIGNMENT = 64  # bytes, at which frameworks read an array without copying it


class Buffer:
    def __init__(self) -> None:
        self._room: Batch | None = None

    def rows_like(self, instance: Batch, rows: int) -> Batch:
        """Rows that hold whatever was last written to them."""
        room = self._room
        if room is None or room.rows < rows or _types(room) != _types(instance):
            room = self._room = instance.map(partial(_allocate, rows))
        return room.part(slice(rows))


class Buffers:
    """A copy that was sent to a worker keeps its buffers, as new memory is slow to touch there.

    A worker drops that copy with the job. The original lives as long as the user's lazy result.
    """

    def __init__(self, keeps: bool = False) -> None:
        self._keeps = keeps
        self._spare: list[Buffer] = []

    @contextmanager
    def lend(self) -> Iterator[Buffer]:
        try:
            buffer = self._spare.pop()
        except IndexError:
            buffer = Buffer()
        yield buffer
        if self._keeps:
            self._spare.append(buffer)

    def __reduce__(self) -> tuple:
        return Buffers, (True,)


def _types(batch: Batch) -> list[np.dtype]:
    return [array.dtype for array in batch.arrays]


def _allocate(rows: int, row: np.ndarray) -> np.ndarray:
    shape = (rows, *row.shape[1:])
    if row.dtype.kind != "f":
        return np.empty(shape, row.dtype)
    raw = np.empty(rows * row.nbytes + _ALIGNMENT, np.uint8)
    return np.ndarray(shape, row.dtype, raw, -raw.ctypes.data % _ALIGNMENT)

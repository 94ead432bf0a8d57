"""Call a model on edits of an instance, and keep a few numbers for each."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from xrise.graph.buffers import Buffer, Buffers
from xrise.graph.share import share
from xrise.graph.tiling import Index
from xrise.masking.edits import Edits
from xrise.models import Batch, Prepared, Runner

if TYPE_CHECKING:
    from scipy.sparse import csr_array


@dataclass(frozen=True)
class Layout:
    """An instance's dimensions in the orders of the array, of the model and of edits."""

    stored: tuple[Hashable, ...]
    model: tuple[Hashable, ...]
    working: tuple[Hashable, ...]

    def for_model(self, video: np.ndarray) -> np.ndarray:
        return video.transpose([self.stored.index(dim) for dim in self.model])

    def for_edits(self, batch: np.ndarray) -> np.ndarray:
        """A view of rows that are in the model's order."""
        view = batch.transpose(0, *(1 + self.model.index(d) for d in self.working if d is not None))
        return view[:, None] if self.working[0] is None else view


@dataclass(frozen=True)
class Caller:
    """A model, with all that it takes to call it on an instance and to read its outputs."""

    model: Prepared
    layout: Layout
    n_positional: int
    names: tuple[str, ...]
    weights: csr_array | None
    keep_members: bool
    sample_labels: dict[Hashable, np.ndarray]
    _buffers: Buffers = field(default_factory=Buffers)

    @property
    def n_inputs(self) -> int:
        return 1 + self.n_positional + len(self.names)

    @property
    def n_unchanged(self) -> int:
        """The rows at the top of each table, which give the prediction and its noise."""
        return 32 if self.model.random else 2

    def instance(self, video: np.ndarray, *others: np.ndarray) -> Batch:
        """One row."""
        video = np.ascontiguousarray(self.layout.for_model(video), self.model.dtype)
        rows = [other[None] for other in others]
        by_name = dict(zip(self.names, rows[self.n_positional :], strict=True))
        return Batch(video[None], tuple(rows[: self.n_positional]), by_name)

    @contextmanager
    def calls(self) -> Iterator[Calls]:
        runner = self.model.runner(share())
        with runner.within_share(), self._buffers.lend() as buffer:
            yield Calls(self, runner, buffer)

    def name(self, index: Index) -> str:
        labels = {dim: values[index[dim]] for dim, values in self.sample_labels.items()}
        named = (
            f"{dim}={np.datetime_as_string(at, 'auto') if isinstance(at, np.datetime64) else at}"
            for dim, at in labels.items()
        )
        return " ".join(["the instance", *named])

    def explained(self, outputs: np.ndarray) -> np.ndarray:
        """What is explained of the model's outputs, over (row, member, output)."""
        rows, members = outputs.shape[:2]
        flat = outputs.reshape(rows * members, -1)
        if self.weights is not None:
            flat = flat @ self.weights.T
        table = flat.reshape(rows, members, -1)
        return table if self.keep_members or members == 1 else table.mean(axis=1, keepdims=True)


class Calls:
    """The calls of one task, whose batches are all written into one buffer."""

    def __init__(self, caller: Caller, runner: Runner, buffer: Buffer) -> None:
        self._caller, self._runner, self._buffer = caller, runner, buffer

    def predict(self, instance: Batch, edits: Edits | None, rows: range) -> Iterator[np.ndarray]:
        """Those rows of the instance's table, a batch at a time."""
        caller, runner, n_unchanged = self._caller, self._runner, self._caller.n_unchanged
        size = math.ceil(len(rows) / math.ceil(len(rows) / runner.most_rows))
        batch = self._buffer.rows_like(instance, size)
        batch.fill(instance)
        editable = caller.layout.for_edits(batch.video)
        for start in rows[::size]:
            if (left := rows.stop - start) < size:
                batch, editable = batch.part(slice(left)), editable[:left]
            first = max(start, n_unchanged)
            if edits and first - start < len(editable):
                edits.write(editable[first - start :], first - n_unchanged)
            yield caller.explained(runner(batch))

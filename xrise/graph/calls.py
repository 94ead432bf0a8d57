"""The work of one probing task: build batches of edits, call the model, keep a few numbers."""

from __future__ import annotations

import hashlib
import itertools
import math
import time
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from xrise.graph.resources import share
from xrise.graph.steps import Index
from xrise.masking.edits import Edits
from xrise.models import Batch, Prepared

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_SAVE_SECONDS = 5.0


class Journal(Protocol):
    """Keeps finished rows of a table, so that no later run repeats them."""

    def read(self, key: str) -> list[tuple[int, np.ndarray]]:
        """Every run of rows saved under `key`, with the number of its first row."""

    def write(self, key: str, start: int, rows: np.ndarray) -> None:
        """Save a run of rows, wholly or not at all."""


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

    def predict(
        self, instance: Batch, edits: Edits | None, start: int, stop: int
    ) -> Iterator[np.ndarray]:
        """Rows `start` to `stop` of the table, a batch at a time, over (row, member, output)."""
        runner = self.model.runner(share())
        spans = split(start, stop, math.ceil((stop - start) / runner.batch_size))
        buffer = instance.repeated(max(map(len, spans)))
        model_writes = None if len(spans) > 1 else False
        with runner.within_share():
            for span in spans:
                batch = buffer.map(itemgetter(slice(len(span))))
                if model_writes:
                    for rows, row in zip(batch.arrays, instance.arrays, strict=True):
                        rows[...] = row
                first = max(span.start, self.n_unchanged)
                if edits and first < span.stop:
                    edited = self.layout.for_edits(batch.video[first - span.start :])
                    edits.write(edited, first - self.n_unchanged)
                before = _last_row(batch) if model_writes is None else None
                outputs = runner(batch)
                if model_writes is None:
                    model_writes = before != _last_row(batch)
                yield self._explained(outputs)

    def name(self, index: Index) -> str:
        labels = {dim: values[index[dim]] for dim, values in self.sample_labels.items()}
        named = (
            f"{dim}={np.datetime_as_string(at, 'auto') if isinstance(at, np.datetime64) else at}"
            for dim, at in labels.items()
        )
        return " ".join(["the instance", *named])

    def _explained(self, outputs: np.ndarray) -> np.ndarray:
        flat = outputs.reshape(math.prod(outputs.shape[:2]), -1).astype(float)
        if self.weights is not None:
            flat = flat @ self.weights.T
        table = flat.reshape(*outputs.shape[:2], -1)
        return (
            table if self.keep_members or table.shape[1] == 1 else table.mean(axis=1, keepdims=True)
        )


@dataclass(frozen=True)
class Job:
    """A table for each index. `make_edits(index, video, *operands)` gives its edited rows."""

    caller: Caller
    make_edits: Callable[..., Edits] | None
    n_rows: int
    n_blocks: int

    def run(
        self, index: Index, values: Sequence[Any], journal: Journal | None, salt: str
    ) -> np.ndarray:
        """One block of the table. Only the rows that `journal` lacks reach the model."""
        caller = self.caller
        instance = caller.instance(*values[: caller.n_inputs])
        video = caller.layout.for_edits(instance.video)[0]
        edits = self.make_edits and self.make_edits(index, video, *values[caller.n_inputs :])
        block = split(0, self.n_rows, self.n_blocks)[index[BLOCK]]
        if journal is None:
            return np.concatenate(
                list(self._checked(index, instance, edits, block.start, block.stop))
            )
        key = digest([salt, *instance.arrays, *(edits.identity() if edits else ())])
        rows = {
            number: row
            for start, saved in journal.read(key)
            for number, row in enumerate(saved, start)
            if number in block
        }
        for is_saved, run in itertools.groupby(block, set(rows).__contains__):
            if not is_saved:
                numbers = list(run)
                start, stop = numbers[0], numbers[-1] + 1
                for part in _every_few_seconds(self._checked(index, instance, edits, start, stop)):
                    journal.write(key, start, part)
                    rows.update(enumerate(part, start))
                    start += len(part)
        return np.stack([rows[number] for number in block])

    def _checked(
        self, index: Index, instance: Batch, edits: Edits | None, start: int, stop: int
    ) -> Iterator[np.ndarray]:
        for rows in self.caller.predict(instance, edits, start, stop):
            if not np.isfinite(rows).all():
                row, *_ = np.argwhere(~np.isfinite(rows))[0]
                raise ValueError(self._not_finite(index, instance, start + row, rows[row]))
            start += len(rows)
            yield rows

    def _not_finite(self, index: Index, instance: Batch, row: int, values: np.ndarray) -> str:
        bad = ~np.isfinite(values)
        if not bad.all():
            fix = "If some outputs are always missing, choose the others with Model(target=...)."
        elif np.isnan(instance.video).any():
            fix = "The video has missing values, which reach the model as NaN: fill them inside it."
        elif row >= self.caller.n_unchanged:
            fix = (
                "Keep the data in the model's range with bounds, a smaller amplitude or a baseline."
            )
        else:
            fix = "Check that the model can predict this instance."
        state = "unchanged" if row < self.caller.n_unchanged else "perturbed"
        return (
            f"The model predicted {values[bad][0]} for {self.caller.name(index)} ({state}). {fix}"
        )


BLOCK = ("xrise", "block")  # a key of an index that no dimension's name can equal


def split(start: int, stop: int, count: int) -> list[range]:
    """`count` ranges of nearly equal length."""
    edges = (start + (stop - start) * i // count for i in range(count + 1))
    return list(itertools.starmap(range, itertools.pairwise(edges)))


def digest(parts: Iterable[Any]) -> str:
    hashed = hashlib.sha256()
    for part in parts:
        array = np.asarray(part)
        hashed.update(repr((array.shape, array.dtype.str)).encode())
        hashed.update(repr(array.tolist()).encode() if array.dtype.hasobject else array.tobytes())
    return hashed.hexdigest()[:32]


def _last_row(batch: Batch) -> list[bytes]:
    return [rows[-1:].tobytes() for rows in batch.arrays]


def _every_few_seconds(parts: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    held, since = [], time.monotonic()
    for part in parts:
        held.append(part)
        if time.monotonic() - since > _SAVE_SECONDS:
            yield np.concatenate(held)
            held, since = [], time.monotonic()
    if held:
        yield np.concatenate(held)

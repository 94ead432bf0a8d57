"""The work of one probing task: a block of rows, less those that a journal already holds."""

from __future__ import annotations

import hashlib
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

import numpy as np

from xrise.graph.calls import Caller, Calls
from xrise.graph.tiling import Index, Positions, indices_of
from xrise.masking.edits import Edits
from xrise.models import Batch

BLOCK = ("xrise", "block")  # a key of an index that no dimension's name can equal

_SAVE_SECONDS = 5.0


class Journal(Protocol):
    """Keeps finished rows of a table, so that no later run repeats them."""

    def read(self, key: str) -> list[tuple[int, np.ndarray]]:
        """Every run of rows saved under `key`, with the number of its first row."""

    def write(self, key: str, start: int, rows: np.ndarray) -> None:
        """Save a run of rows, wholly or not at all."""


@dataclass(frozen=True)
class Job:
    """A table for each index. `make_edits(index, video, *operands)` gives its edited rows."""

    caller: Caller
    make_edits: Callable[..., Edits] | None
    n_rows: int

    def run(
        self,
        n_blocks: int,
        tile: Positions,
        values: Sequence[Any],
        journal: Journal | None,
        salt: str,
    ) -> list[np.ndarray]:
        """One of `n_blocks` blocks of the tile's tables, which lie one under another, in pieces.

        Only the rows that `journal` lacks reach the model.
        """
        caller, indices, [block] = self.caller, indices_of(tile), tile[BLOCK]
        start, stop = (len(indices) * self.n_rows * i // n_blocks for i in (block, block + 1))
        pieces = []
        with caller.calls() as calls:
            for i, (index, *own) in enumerate(zip(indices, *values, strict=True)):
                top = i * self.n_rows
                if not (rows := range(max(start - top, 0), min(stop - top, self.n_rows))):
                    continue
                instance = caller.instance(*own[: caller.n_inputs])
                video = caller.layout.for_edits(instance.video)[0]
                edits = self.make_edits and self.make_edits(index, video, *own[caller.n_inputs :])
                predict = partial(self._checked, calls, index, instance, edits)
                if journal is None:
                    pieces.append(np.concatenate(list(predict(rows))))
                else:
                    key = digest([salt, *instance.arrays, *(edits.identity() if edits else ())])
                    pieces.append(_resumed(journal, key, rows, predict))
        return pieces

    def _checked(
        self, calls: Calls, index: Index, instance: Batch, edits: Edits | None, rows: range
    ) -> Iterator[np.ndarray]:
        start = rows.start
        for part in calls.predict(instance, edits, rows):
            if not np.isfinite(part).all():
                row, *_ = np.argwhere(~np.isfinite(part))[0]
                raise ValueError(self._not_finite(index, instance, start + row, part[row]))
            start += len(part)
            yield part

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


def digest(parts: Iterable[Any]) -> str:
    hashed = hashlib.sha256()
    for part in parts:
        array = np.asarray(part)
        hashed.update(repr((array.shape, array.dtype.str)).encode())
        hashed.update(repr(array.tolist()).encode() if array.dtype.hasobject else array.tobytes())
    return hashed.hexdigest()[:32]


def _resumed(
    journal: Journal, key: str, wanted: range, predict: Callable[[range], Iterable[np.ndarray]]
) -> np.ndarray:
    pieces, start = [], wanted.start
    saved = sorted(journal.read(key), key=lambda run: run[0])
    for first, rows in [*saved, (wanted.stop, np.empty(0))]:
        if gap := range(start, min(first, wanted.stop)):
            for part in _every_few_seconds(predict(gap)):
                journal.write(key, start, part)
                pieces.append(part)
                start += len(part)
        if start < wanted.stop and len(part := rows[start - first : wanted.stop - first]):
            pieces.append(part)
            start += len(part)
    return np.concatenate(pieces)


def _every_few_seconds(parts: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    held, since = [], time.monotonic()
    for part in parts:
        held.append(part)
        if time.monotonic() - since > _SAVE_SECONDS:
            yield np.concatenate(held)
            held, since = [], time.monotonic()
    if held:
        yield np.concatenate(held)

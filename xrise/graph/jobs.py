"""The work of one probing task: a block of rows, less those that a journal already holds."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from xrise.graph.calls import Caller, Calls
from xrise.graph.journal import Journal, resumed
from xrise.graph.tiling import Index, Positions, indices_of
from xrise.masking.edits import Edits
from xrise.models import Batch
from xrise.models.digest import digest_of

BLOCK = ("xrise", "block")  # a key of an index that no dimension's name can equal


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
                    key = digest_of([salt, *instance.arrays, *(edits.identity() if edits else ())])
                    pieces.append(resumed(journal, key, rows, predict))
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

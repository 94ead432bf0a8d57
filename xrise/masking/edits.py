"""Write changed copies of one video into a batch.

Every array here is seen as ``(variable, *explained axes, *other axes)``, whatever its layout in
memory. A batch has rows in front, and starts as copies of the video.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from xrise.masking.design import Design

# Masks are made this many values at a time, so that they are used while still in the cache.
_CACHED_VALUES = 2**17


class Edits(Protocol):
    def write(self, batch: np.ndarray, start: int) -> None:
        """Make the rows of `batch` edits `start` onwards. They may hold earlier edits."""

    def identity(self) -> Iterator[object]:
        """Everything besides the video that decides the edits."""


class Change(NamedTuple):
    """What a mask's peak adds to one variable, and the limits of the result."""

    channel: int
    values: np.ndarray  # a copy: reading one channel from among the others is several times slower
    amount: np.ndarray
    low: np.ndarray | None = None
    high: np.ndarray | None = None


@dataclass(frozen=True)
class Blend:
    """``x + mask * amount``: the paper's bumps, or a fade where amount is ``baseline - x``."""

    design: Design
    changes: Sequence[Change]

    def write(self, batch: np.ndarray, start: int) -> None:
        uniform = (1,) * (batch.ndim - 2 - len(self.design.shape))
        step = max(1, _CACHED_VALUES // math.prod(self.design.shape))
        # One variable's amplitude goes into the masks' small factors, which saves a whole pass.
        scaled = len(self.changes) == 1 and self.changes[0].amount.ndim == 0
        peak = batch.dtype.type(self.changes[0].amount if scaled else 1)
        for first in range(0, len(batch), step):
            rows = batch[first : first + step]
            masks = self.design.masks(start + first, start + first + len(rows), peak)
            masks = masks.reshape(masks.shape + uniform)
            for channel, values, amount, low, high in self.changes:
                target = rows[:, channel]
                np.add(masks if scaled else masks * amount, values, out=target)
                if low is not None:
                    np.maximum(target, low, out=target)
                if high is not None:
                    np.minimum(target, high, out=target)

    def identity(self) -> Iterator[object]:
        for change in self.changes:
            yield from change


@dataclass(frozen=True)
class Sweeps:
    """Insertion and deletion: whole cells swap with the baseline, in each of some orders.

    Edit 0 has every ranked cell removed. Then come, for each order, the insertion and the deletion
    curve at each of `fractions`, which leave out 0 and 1 because both are already known.
    """

    video: np.ndarray
    removed: np.ndarray  # the video with every ranked cell removed
    orders: Sequence[tuple[np.ndarray, ...]]  # indices along the explained axes, best first
    fractions: np.ndarray

    def write(self, batch: np.ndarray, start: int) -> None:
        counts = np.rint(self.fractions * len(self.orders[0][0])).astype(int)
        last_curve, done = None, 0
        for row, edit in enumerate(range(start, start + len(batch))):
            if edit == 0:
                batch[row] = self.removed
                continue
            curve, step = divmod(edit - 1, len(counts))
            order, deleting = divmod(curve, 2)
            before, after = (self.video, self.removed) if deleting else (self.removed, self.video)
            # Each step is the one before with a few more cells swapped.
            batch[row], done = (batch[row - 1], done) if curve == last_curve else (before, 0)
            cells: Any = (
                slice(None),
                *(index[done : counts[step]] for index in self.orders[order]),
            )
            batch[row][cells] = after[cells]
            last_curve, done = curve, counts[step]

    def identity(self) -> Iterator[object]:
        yield from (self.removed, self.fractions)
        for order in self.orders:
            yield from order

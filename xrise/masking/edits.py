"""Write changed copies of one video into a batch.

Every array here is seen as ``(variable, *explained axes, *other axes)``, whatever its layout in
memory. A batch has rows in front, and starts as copies of the video.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from xrise.masking.design import product

# Factors are multiplied this many values at a time, so that they are used while still in the cache.
_CACHED_VALUES = 2**20

Box = tuple[slice, ...]
Factors = Callable[[int, int, np.floating], list[np.ndarray]]
"""As `Design.factors`."""


class Edits(Protocol):
    def write(self, batch: np.ndarray, start: int) -> None:
        """Make the rows of `batch` edits `start` onwards. They may hold the last ones written."""

    def identity(self) -> Iterator[object]:
        """Everything besides the video that decides the edits."""


class Change(NamedTuple):
    """What a mask's peak adds to one variable, and the limits of the result."""

    channel: int
    values: np.ndarray  # a copy: reading one channel from among the others is several times slower
    amount: np.ndarray
    low: np.ndarray | None = None
    high: np.ndarray | None = None


class Blend:
    """``x + mask * amount``: the paper's bumps, or a fade where amount is ``baseline - x``."""

    def __init__(self, masks: Factors, changes: Sequence[Change]) -> None:
        self.masks, self.changes = masks, changes
        self._reached: Box | None = None

    def write(self, batch: np.ndarray, start: int) -> None:
        # One variable's amplitude goes into the masks' small factors, which saves a whole pass.
        scaled = len(self.changes) == 1 and self.changes[0].amount.ndim == 0
        peak = batch.dtype.type(self.changes[0].amount if scaled else 1)
        factors, step = self.masks(start, start + len(batch), peak), len(batch)
        box: Box = ()
        if len(factors) > 1:
            box = self._to_write(factors)
            factors = [_within(factor, box) for factor in factors]
            step = max(1, _CACHED_VALUES * len(batch) // np.broadcast(*factors).size)
        uniform = (np.newaxis,) * (batch.ndim - 1 - factors[0].ndim)
        for first in range(0, len(batch), step):
            rows = slice(first, first + step)
            masks = product([factor[rows] for factor in factors])[(..., *uniform)]
            for channel, values, amount, low, high in self.changes:
                target = batch[rows, channel][(slice(None), *box)]
                change = masks if scaled else masks * (amount[box] if amount.ndim else amount)
                np.add(change, values[box], out=target)
                if low is not None:
                    np.maximum(target, low[box], out=target)
                if high is not None:
                    np.minimum(target, high[box], out=target)

    def _to_write(self, factors: Sequence[np.ndarray]) -> Box:
        """The cells that these masks reach, or that the last ones reached and must give back."""
        reached = _reach(factors)
        before, self._reached = self._reached or reached, reached
        return tuple(
            slice(min(one.start, other.start), max(one.stop, other.stop))
            for one, other in zip(before, reached, strict=True)
        )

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


def _reach(factors: Sequence[np.ndarray]) -> Box:
    """Along the last axis it is left whole, since short inner loops cost more than they save."""
    box = [slice(0, 1)] * (factors[0].ndim - 2)
    for factor in factors:
        for axis, size in enumerate(factor.shape[1:-1]):
            if size > 1:
                others = tuple(i for i in range(factor.ndim) if i != axis + 1)
                used = np.asarray(factor.any(axis=others))
                box[axis] = slice(int(used.argmax()), size - int(used[::-1].argmax()))
    return tuple(box)


def _within(factor: np.ndarray, box: Box) -> np.ndarray:
    along = zip(box, factor.shape[1:], strict=False)
    return factor[(slice(None), *(part if size > 1 else slice(None) for part, size in along))]

"""The masks of the original RISE: coarse random cells, shifted and interpolated."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from xrise.masking.axes import Axis, random_field
from xrise.masking.design import Maps, ratio

# Masks are drawn in runs of this length, so that any one can be made from its number.
_RUN = 64
_HELD_VALUES = 2**18


@dataclass(frozen=True, eq=False)
class CoarseCells:
    """Each of ``cells`` coarse cells along each axis is kept with probability `p`."""

    axes: Sequence[Axis]
    cells: Sequence[int]
    p: float
    count: int
    seed: int
    sampling: str = "random"

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(axis.size for axis in self.axes)

    def labels(self) -> dict[str, np.ndarray]:
        return {}

    def factors(self, start: int, stop: int, peak: np.floating) -> list[np.ndarray]:
        return [self._masks(start, stop, peak)]

    def _masks(self, start: int, stop: int, peak: np.floating) -> np.ndarray:
        """The share of each cell that is removed: one less RISE's mask."""
        first = start // _RUN
        runs = [self._draw(run) for run in range(first, (stop - 1) // _RUN + 1)]
        wanted = slice(start - first * _RUN, stop - first * _RUN)
        removed, shifts = (np.concatenate(part)[wanted] for part in zip(*runs, strict=True))
        field = removed * peak
        # Last axes first, so that the one full-size product runs along whole frames.
        for i in reversed(range(len(self.axes))):
            if self.cells[i] < self.shape[i]:
                weights = _upsampling(self.axes[i], self.cells[i], shifts[:, i]).astype(peak.dtype)
                coarse = field.reshape(
                    len(field), -1, self.cells[i], np.prod(field.shape[i + 2 :], dtype=int)
                )
                if coarse.shape[-1] == 1:
                    fine = coarse[..., 0] @ weights.transpose(0, 2, 1)
                else:
                    fine = weights[:, None] @ coarse
                field = fine.reshape(*field.shape[: i + 1], *self.shape[i:])
        return field

    def maps(self, response: np.ndarray) -> Maps:
        change = response - response.mean(axis=0)
        columns = np.column_stack([np.ones(self.count), change, change**2])
        first = np.zeros((np.prod(self.shape), columns.shape[1]))
        second = np.zeros_like(first)
        for rows, kept in self._kept():
            first += kept.T @ columns[rows]
            second += np.square(kept, out=kept).T @ columns[rows]
        squares = slice(1 + change.shape[1], None)
        total, moment = first[:, :1], first[:, 1 : squares.start]
        # The effect is a covariance, so its error is that of the mean of (kept - mean) * change.
        mean = total / self.count
        spread = second[:, squares] - 2 * mean * first[:, squares] + mean**2 * (change**2).sum(0)
        error = ratio(np.sqrt((spread - moment**2 / self.count).clip(min=0)), total)
        effect = ratio(moment, total)
        return Maps(*(field.reshape(*self.shape, -1) for field in (abs(effect), effect, error)))

    def saliency_of(self, response: np.ndarray, chosen: np.ndarray) -> np.ndarray:
        change = response - response[chosen].mean(axis=0)
        columns = np.column_stack([np.ones(self.count), change]) * chosen[:, None]
        sums = reduce(np.add, (kept.T @ columns[rows] for rows, kept in self._kept()))
        return abs(ratio(sums[:, 1:], sums[:, :1])).reshape(*self.shape, -1)

    def _kept(self) -> Iterator[tuple[slice, np.ndarray]]:
        step = max(4, _HELD_VALUES // int(np.prod(self.shape)))
        for start in range(0, self.count, step):
            stop = min(start + step, self.count)
            removed = self._masks(start, stop, np.float64(1)).reshape(stop - start, -1)
            yield slice(start, stop), np.subtract(1, removed, out=removed)

    def _draw(self, run: int) -> tuple[np.ndarray, np.ndarray]:
        rng = np.random.default_rng([self.seed, run])
        names = [axis.name for axis in self.axes]
        removed = random_field(rng, _RUN, names, self.cells) >= self.p
        return removed, rng.random((_RUN, len(names)))[:, np.argsort(np.argsort(names))]


def _upsampling(axis: Axis, cells: int, shifts: np.ndarray) -> np.ndarray:
    """Linear interpolation onto a shifted axis, with shape ``(masks, size, cells)``."""
    place = (axis.rank + 0.5) * cells / (axis.period or axis.size) + shifts[:, None]
    if axis.period:
        distance = (place[..., None] - np.arange(cells) + cells / 2) % cells - cells / 2
    else:  # as in RISE, the coarse grid is stretched by one of its cells to make room for the shift
        at = (place * cells / (cells + 1) - 0.5).clip(0, cells - 1)
        distance = at[..., None] - np.arange(cells)
    weights = (1 - abs(distance)).clip(min=0)
    return weights if cells > 1 else np.ones_like(weights)

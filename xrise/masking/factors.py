"""The factors whose outer product is a mask. Each spans one or two axes of the grid.

A centre is given in ranks (see `Axis`), and may lie between two cells.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from xrise.masking.axes import Axis

EARTH_RADIUS_KM = 6371.0088

# Beyond this many sigmas a bump is below 1e-87, and saves its exponential.
_REACH = 20.0


@dataclass(frozen=True, eq=False)
class Line:
    """A Gaussian along one axis. `sigma` is in cells, or in the units of `positions`."""

    axis: Axis
    sigma: float
    positions: np.ndarray | None = None  # in rank order

    @property
    def axes(self) -> tuple[Axis, ...]:
        return (self.axis,)

    @property
    def sigma_cells(self) -> tuple[float, ...]:
        """Sigma in cells, where the cells are widest."""
        if self.positions is None or self.axis.size < 2:
            return (self.sigma,)
        return (self.sigma / np.abs(np.diff(self.positions)).max(),)

    def profiles(self, centres: np.ndarray) -> np.ndarray:
        at, cells, period = centres[:, 0], self.axis.rank, self.axis.period
        if self.positions is not None:
            at = np.interp(at, np.arange(self.axis.size), self.positions)
            cells = self.positions[cells]
        distance = cells - at[:, None]
        if period:
            distance = (distance + period / 2) % period - period / 2
        return np.exp(-0.5 * (distance / self.sigma) ** 2)


@dataclass(frozen=True, eq=False)
class Box:
    """`width` cells along one axis, from the centre on. A width of 1 keeps stations apart."""

    axis: Axis
    width: int = 1

    @property
    def axes(self) -> tuple[Axis, ...]:
        return (self.axis,)

    @property
    def sigma_cells(self) -> tuple[float, ...]:
        return (0.0,)

    def profiles(self, centres: np.ndarray) -> np.ndarray:
        offset = self.axis.rank - centres
        if self.axis.period:
            offset %= self.axis.period
        return ((offset >= 0) & (offset < self.width)).astype(float)


@dataclass(frozen=True, eq=False)
class Sphere:
    """A Gaussian in great-circle distance, over a horizontal grid or a list of places."""

    axes: tuple[Axis, ...]
    latitude: np.ndarray  # degrees, and broadcastable to the shape of the axes
    longitude: np.ndarray
    sigma_km: float

    @cached_property
    def points(self) -> np.ndarray:
        """Each cell's unit vector, in the last dimension."""
        lat, lon = np.radians(np.broadcast_arrays(self.latitude, self.longitude), dtype=float)
        return np.stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)], -1)

    @cached_property
    def _points_by_rank(self) -> np.ndarray:
        return self.points[np.ix_(*(np.argsort(axis.rank) for axis in self.axes))]

    def __getstate__(self) -> dict[str, object]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    @property
    def sigma_radians(self) -> float:
        return self.sigma_km / EARTH_RADIUS_KM

    @property
    def sigma_cells(self) -> tuple[float, ...]:
        """Sigma in cells along each axis, where the cells are widest."""
        steps = (np.diff(self._points_by_rank, axis=i) for i in range(len(self.axes)))
        widest = (np.linalg.norm(step, axis=-1).max(initial=1e-12) for step in steps)
        return tuple(
            self.sigma_radians / width if axis.ordered else 0.0
            for axis, width in zip(self.axes, widest, strict=True)
        )

    def profiles(self, centres: np.ndarray) -> np.ndarray:
        cosine = self._locate(centres) @ self.points.reshape(-1, 3).T
        near = cosine >= np.cos(min(np.pi, _REACH * self.sigma_radians)) - 1e-12
        angle = np.arccos(cosine[near].clip(-1, 1))
        bumps = np.zeros_like(cosine)
        bumps[near] = np.exp(-0.5 * (angle / self.sigma_radians) ** 2)
        return bumps

    def _locate(self, centres: np.ndarray) -> np.ndarray:
        """Unit vectors of centres, interpolated between the cells around each."""
        below = np.floor(centres).astype(int)
        sizes = [axis.size for axis in self.axes]
        located = np.zeros((len(centres), 3))
        for corner in np.ndindex((2,) * len(sizes)):
            share = np.where(corner, centres - below, 1 - centres + below).prod(axis=1)
            located += share[:, None] * self._points_by_rank[tuple(((below + corner) % sizes).T)]
        return located / np.linalg.norm(located, axis=1, keepdims=True)


Factor = Line | Box | Sphere

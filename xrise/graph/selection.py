"""Variables that are made anew for a few of their instances, instead of being cut from chunks.

Dask alone drops only whole chunks, and keeps a split of the work that suited them all. This is done
in a Variable because xarray refuses to mix a subclass of Dask's arrays with plain ones.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from xrise.graph.tiling import Positions


@dataclass(frozen=True)
class _Origin:
    make: Callable[[Positions], xr.Variable]
    positions: Positions

    def isel(self, indexers: Mapping[Any, Any]) -> _Origin:
        parts = {dim: indexers.get(dim, slice(None)) for dim in self.positions}
        chosen = {dim: _take(self.positions[dim], part) for dim, part in parts.items()}
        kept = {dim for dim, part in parts.items() if isinstance(part, slice) or np.ndim(part)}
        rest = {dim: deepcopy(at) for dim, at in indexers.items() if dim not in chosen}
        rest |= {dim: slice(None) if dim in kept else 0 for dim in chosen}
        return _Origin(
            lambda positions: self.make({**chosen, **positions}).isel(rest, "ignore"),
            {dim: along for dim, along in chosen.items() if dim in kept},
        )

    @property
    def size(self) -> int:
        return math.prod(map(len, self.positions.values()))


def selectable(make: Callable[[Positions], xr.Variable], positions: Positions) -> xr.Variable:
    """``make(positions)``, whose selections of a few of `positions` are made in the same way."""
    return _knowing(_Origin(make, positions), make(positions))


class Variable(xr.Variable):
    """It acts as a plain one once its data or dimensions have been changed."""

    __slots__ = ("_made_as", "_origin")
    _made_as: Any
    _origin: _Origin

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        if name == "_data" and hasattr(self, "_origin"):
            # Once computed, a result must not keep the input and the model alive.
            del self._origin, self._made_as

    def isel(
        self, indexers: Mapping[Any, Any] | None = None, missing_dims: Any = "raise", **named: Any
    ) -> Any:
        selected, indexers = super().isel(indexers, missing_dims, **named), indexers or named
        is_outer = all(getattr(at, "dims", ()) in ((), (dim,)) for dim, at in indexers.items())
        is_lazy = any(getattr(at, "chunks", None) for at in indexers.values())
        if not (self._is_as_made(self) and is_outer and selected.size) or is_lazy:
            return selected
        origin = self._origin.isel(indexers)
        # Long slices overlap, as in a difference of neighbours, and should share their tasks.
        is_listed = any(
            np.ndim(at) for dim, at in indexers.items() if dim in self._origin.positions
        )
        if origin.size <= (self._origin.size - 1 if is_listed else self._origin.size / 2):
            selected = selected.copy(data=origin.make(origin.positions).data)
        return _knowing(origin, selected)

    def _replace(self, *args: Any, **changes: Any) -> Any:
        plain = self.to_base_variable()._replace(*args, **changes)
        return _knowing(self._origin, plain) if self._is_as_made(plain) else plain

    def __reduce__(self) -> tuple:
        return xr.Variable, (self.dims, self._data, self._attrs, self._encoding)

    def _is_as_made(self, variable: xr.Variable) -> bool:
        return _identity(variable) == getattr(self, "_made_as", None)


def _knowing(origin: _Origin, plain: xr.Variable) -> xr.Variable:
    if origin.size < 2:
        return plain
    variable = Variable(plain.dims, plain.data, plain.attrs, plain.encoding, fastpath=True)
    variable._origin, variable._made_as = origin, _identity(plain)
    return variable


def _identity(variable: xr.Variable) -> tuple:
    # Assigning into a Dask array renames it. Persisting keeps the name, but drops the layers.
    layers = getattr(variable.__dask_graph__(), "layers", ())
    return variable.dims, getattr(variable._data, "name", None), len(layers)


def _take(positions: Sequence[int], part: Any) -> Sequence[int]:
    if isinstance(part, slice):
        return positions[part]
    return tuple(np.asarray(positions)[np.atleast_1d(part)].tolist())

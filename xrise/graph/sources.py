"""From labelled arrays into layers of steps, and back."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import dask.array
import numpy as np
import xarray as xr
from dask.highlevelgraph import HighLevelGraph, Layer, MaterializedLayer
from dask.task_spec import DataNode

from xrise.graph.steps import Chunks, Key, Recipe, Steps, Tasks, notes, unique_name
from xrise.graph.streaming import count_in, in_memory, in_slabs, is_large, rechunk
from xrise.graph.tiling import TILE_BYTES, Positions, Tiling


@dataclass(frozen=True)
class Source:
    """Lazy values that a step can read."""

    keys: Tasks | Chunks
    graph: HighLevelGraph
    together: int = sys.maxsize  # the most instances that one task should read
    in_slabs: bool = False
    _cut: Callable[..., Source] | None = None

    @classmethod
    def constant(cls, label: str, value: Any) -> Source:
        """One value, which reaches each worker once however many tasks read it."""
        name = unique_name(label)
        return cls(Tasks(name, Tiling.of({})), _holding((name,), value))

    @classmethod
    def split(cls, variable: xr.Variable, along: Sequence[Hashable]) -> Source:
        """A NumPy array for each index along those of `along` that the variable has."""
        sizes = {dim: variable.sizes[dim] for dim in along if dim in variable.dims}
        if in_memory(variable) and not sizes:
            keys = Chunks(unique_name("input"), dict.fromkeys(variable.dims))
            return cls(keys, _holding(keys.needed({}, {})[0], np.array(variable)))
        # Slabs would run the model twice for a map that is still to be made.
        large = sizes and is_large(variable) and not notes(variable.__dask_graph__())
        slabs = in_slabs(variable, sizes) if large and variable.chunks else None
        array = rechunk(variable, _steps(variable, sizes)) if slabs is None else slabs
        chunk = zip(variable.dims, array.chunksize, strict=True)
        steps = {dim: step if dim in sizes else None for dim, step in chunk}
        together = count_in(TILE_BYTES, variable, sizes) if sizes else sys.maxsize
        if slabs is not None:  # a task holds the whole slab anyway
            together = max(together, math.prod(filter(None, steps.values())))
        # A copy, as the user may later assign into the lazy array.
        cut = cache(partial(_selected, variable.copy(), along)) if large else None
        return cls(Chunks(array.name, steps), array.dask, together, slabs is not None, cut)

    def at(self, samples: Positions) -> Source:
        """The same values for a selection. A large input is cut anew, to nest with its tiles."""
        return self._cut(*samples.items()) if self._cut else self


@dataclass(frozen=True)
class Computed(Source):
    """The values of a step, one for each tile."""

    keys: Tasks

    def field(
        self,
        name: str,
        dims: Sequence[Hashable],
        sizes: Mapping[Any, int],
        dtype: Any,
        label: str | None = None,
    ) -> dask.array.Array:
        """The array made of each value's item `name`, which is over (index, *the other dims).

        A tiled dimension that `dims` leaves out must have size 1.
        """
        tiled = self.keys.tiling
        inner = {dim: sizes[dim] for dim in dims if dim not in tiled.positions}
        whole = tiled.times(Tiling({dim: range(n) for dim, n in inner.items()}, inner))
        tiling = Tiling({d: whole.positions[d] for d in dims}, {d: whole.steps[d] for d in dims})
        pick = partial(_pick, name, [dim for dim in whole.positions if dim in dims], dtype)
        picked = each(label or name, pick, tiling, self)
        chunks, meta = tuple(map(tiling.chunks, dims)), np.empty((0,) * len(dims), dtype)
        return dask.array.Array(picked.graph, picked.keys.name, chunks, meta=meta)


def each(
    label: str,
    function: Callable[..., Any],
    tiling: Tiling,
    *sources: Source,
    note: Any = None,
    queued: bool = False,
) -> Computed:
    """``function(tile, *values)`` for each tile. `note` stays on the layer."""
    keys = Tasks(unique_name(label), tiling)
    layers: dict[str, Layer] = {}
    dependencies: dict[str, set[str]] = {}
    for source in sources:
        layers.update(source.graph.layers)
        dependencies.update(source.graph.dependencies)
    recipe = Recipe(keys, function, [source.keys for source in sources], queued)
    layers[keys.name] = Steps(recipe, note)
    dependencies[keys.name] = {source.keys.name for source in sources}
    return Computed(keys, HighLevelGraph(layers, dependencies))


def most_together(sources: Sequence[Source]) -> int:
    return min(source.together for source in sources)


def _steps(variable: xr.Variable, sizes: Mapping[Hashable, int]) -> dict[Hashable, int]:
    """No larger than the variable's own chunks, so that a selection reads few of them."""
    steps = Tiling.of(sizes, count_in(TILE_BYTES, variable, sizes)).steps
    own = {dim: max(chunks) for dim, chunks in variable.chunksizes.items()}
    if all(own.get(dim, np.inf) <= 2 * steps[dim] for dim in sizes):
        return {dim: own[dim] for dim in sizes}
    return {dim: min(step, own.get(dim, step)) for dim, step in steps.items()}


def _selected(
    variable: xr.Variable, along: Sequence[Hashable], *samples: tuple[Hashable, Sequence[int]]
) -> Source:
    chosen = variable.isel({dim: _indexer(at) for dim, at in samples}, "ignore")
    source = Source.split(chosen, along)
    assert isinstance(source.keys, Chunks)
    return replace(source, keys=source.keys._replace(is_selected=True))


def _indexer(positions: Sequence[int]) -> slice | list[int]:
    if isinstance(positions, range) and positions.step > 0:
        return slice(positions.start, positions.stop, positions.step)
    return list(positions)


def _holding(key: Key, value: Any) -> HighLevelGraph:
    return HighLevelGraph({key[0]: MaterializedLayer({key: DataNode(key, value)})}, {key[0]: set()})


def _pick(
    name: str, order: Sequence[Hashable], dtype: Any, tile: Positions, values: Any
) -> np.ndarray:
    [found] = values if isinstance(values, list) else [values]
    array = np.asarray(found[name], dtype).reshape([len(tile[dim]) for dim in order])
    return array.transpose([order.index(dim) for dim in tile])

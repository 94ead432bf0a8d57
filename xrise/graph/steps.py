"""Dask layers that run one function for each tile of some named dimensions.

`dask.array.blockwise` does the same, but building and optimising its layers takes longer than a
small explanation does, and it reads every result as an array.
"""

from __future__ import annotations

import itertools
import uuid
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from dask.highlevelgraph import Layer
from dask.task_spec import Task, TaskRef

from xrise.graph.tiling import Positions, Tiling, indices_of

Place = Mapping[Hashable, int]  # a tile's number along each dimension
Key = tuple[Any, ...]


def unique_name(label: str) -> str:
    # A hash cannot see all that a model depends on, and a reused name gives back an old result.
    return f"xrise-{label}-{uuid.uuid4().hex}"


def label_of(name: str) -> str:
    return name.removeprefix("xrise-").rpartition("-")[0]


class Tasks(NamedTuple):
    """A layer with any one value for each tile. Its readers are tiled as it is."""

    name: str
    tiling: Tiling

    def needed(self, place: Place, tile: Positions) -> list[Key]:
        along = [(place[d],) if d in place else range(n) for d, n in self.tiling.blocks.items()]
        return list(itertools.product([self.name], *along))

    def unwrap(self, tile: Positions, values: Sequence[Any]) -> Any:
        """The tile's value, or a flat list over the dimensions that it leaves open."""
        return values[0] if self.tiling.positions.keys() <= tile.keys() else list(values)


class Chunks(NamedTuple):
    """An array's layer, in chunks of whole instances."""

    name: str
    steps: Mapping[Hashable, int | None]  # for each dimension; None within an instance
    is_selected: bool = False  # it holds just its readers' positions, in their order

    def needed(self, place: Place, tile: Positions) -> list[Key]:
        return list(itertools.product([self.name], *self._touched(tile)))

    def unwrap(self, tile: Positions, values: Sequence[Any]) -> list[np.ndarray]:
        """An array for each index of the tile."""
        touched = itertools.product(*self._touched(tile))
        chunks = dict(zip(touched, map(np.asarray, values), strict=True))
        found = []
        for index in indices_of(tile):
            at = [divmod(index[d], n) if n else (0, slice(None)) for d, n in self.steps.items()]
            found.append(chunks[tuple(i for i, _ in at)][(*(i for _, i in at), ...)])
        return found

    def _touched(self, tile: Positions) -> list[list[int]]:
        return [sorted({i // n for i in tile[d]}) if n else [0] for d, n in self.steps.items()]


@dataclass(frozen=True, eq=False)
class Recipe:
    """Each task gives ``function(tile, *values)``, with a value from each of `reads`."""

    keys: Tasks
    function: Callable[..., Any]
    reads: Sequence[Tasks | Chunks]
    queued: bool = False  # a cluster gives each task to the next free worker, wherever its data is

    def task(self, key: Key) -> Task:
        tiling = self.keys.tiling
        place, tile = dict(zip(tiling.positions, key[1:], strict=True)), tiling.tile(key[1:])
        ranks = tiling.ranks.tile(key[1:])
        tiles = [ranks if isinstance(r, Chunks) and r.is_selected else tile for r in self.reads]
        needed = [read.needed(place, own) for read, own in zip(self.reads, tiles, strict=True)]
        refs = map(TaskRef, itertools.chain(*needed))
        call = _Call(self.function, tile, self.reads, tiles, tuple(map(len, needed)))
        return Task(key, call, *refs, _data_producer=self.queued)

    def renamed(self, names: Mapping[str, str]) -> Recipe:
        keys = self.keys._replace(name=names.get(self.keys.name, self.keys.name))
        reads = [read._replace(name=names.get(read.name, read.name)) for read in self.reads]
        return replace(self, keys=keys, reads=reads)


@dataclass(frozen=True, eq=False)
class _Call:
    function: Callable[..., Any]
    tile: Positions
    reads: Sequence[Tasks | Chunks]
    tiles: Sequence[Positions]  # as each of `reads` counts them
    counts: Sequence[int]

    def __call__(self, *values: Any) -> Any:
        edges = itertools.pairwise([0, *itertools.accumulate(self.counts)])
        parts = zip(self.reads, self.tiles, itertools.starmap(slice, edges), strict=True)
        return self.function(self.tile, *(read.unwrap(own, values[at]) for read, own, at in parts))


class Steps(Layer):
    """A recipe's tasks. They are made on demand, so the layer is small when sent to a cluster."""

    has_legacy_tasks = False

    def __init__(self, recipe: Recipe, note: Any = None, only: set[Any] | None = None) -> None:
        super().__init__()
        self.recipe, self.note, self._only = recipe, note, only
        self._made: dict[Any, Task] = {}

    def __getitem__(self, key: Any) -> Task:
        if key not in self._made:
            if key not in self:
                raise KeyError(key)
            self._made[key] = self.recipe.task(key)
        return self._made[key]

    def __contains__(self, key: Any) -> bool:
        if self._only is not None:
            return key in self._only
        return isinstance(key, tuple) and key[0] == self.recipe.keys.name

    def __iter__(self) -> Iterator[Any]:
        if self._only is not None:
            return iter(self._only)
        name, tiling = self.recipe.keys
        return itertools.product([name], *map(range, tiling.blocks.values()))

    def __len__(self) -> int:
        return self.recipe.keys.tiling.n_tiles if self._only is None else len(self._only)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_made": {}, "note": None}

    def is_materialized(self) -> bool:
        return False

    def get_output_keys(self) -> set[Any]:
        return set(self)

    def cull(self, keys: set[Any], all_hlg_keys: Any) -> tuple[Steps, dict[Any, set[Any]]]:
        wanted = {key for key in keys if key in self}
        culled = Steps(self.recipe, self.note, self._only if len(wanted) == len(self) else wanted)
        culled.annotations = self.annotations
        return culled, {key: set(culled[key].dependencies) for key in wanted}


def steps_of(graph: Any) -> dict[str, Steps]:
    layers = getattr(graph, "layers", {})
    return {name: layer for name, layer in layers.items() if isinstance(layer, Steps)}


def notes(graph: Any) -> set[Any]:
    """What the makers of a graph's layers left on them."""
    return {layer.note for layer in steps_of(graph).values() if layer.note}

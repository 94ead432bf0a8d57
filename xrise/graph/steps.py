"""Dask layers that run one function for each index of some named dimensions.

`dask.array.blockwise` does the same, but building and optimising its layers takes longer than a
small explanation does, and it reads every result as an array.
"""

from __future__ import annotations

import itertools
import math
import uuid
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import dask.array
import numpy as np
import xarray as xr
from dask.highlevelgraph import HighLevelGraph, Layer, MaterializedLayer
from dask.task_spec import DataNode, List, Task, TaskRef

from xrise.graph.streaming import in_memory, in_slabs, rechunk

Index = dict[Hashable, int]


def unique_name(label: str) -> str:
    # A hash cannot see all that a model depends on, and a reused name gives back an old result.
    return f"xrise-{label}-{uuid.uuid4().hex}"


class Keys(NamedTuple):
    """The keys of one layer, which has a value for each index of `blocks`."""

    name: str
    blocks: dict[Hashable, int]
    chunk: dict[Hashable, int] | None = None  # if the layer is an array's: the size of its chunks

    @property
    def in_slabs(self) -> bool:
        return self.name.startswith("xrise-read")

    def select(self, index: Index) -> TaskRef | List:
        """The value at `index`, or a flat list over the dimensions that it leaves open."""
        if self.chunk is not None:
            at = (index[d] // size if d in self.blocks else 0 for d, size in self.chunk.items())
            return TaskRef((self.name, *at))
        places = [(index[dim],) if dim in index else range(n) for dim, n in self.blocks.items()]
        refs = [TaskRef((self.name, *place)) for place in itertools.product(*places)]
        return refs[0] if self.blocks.keys() <= index.keys() else List(*refs)

    def unwrap(self, index: Index, value: Any) -> Any:
        """The part of a chunk that belongs to `index`."""
        if self.chunk is None:
            return value
        at = (
            index[d] % size if d in self.blocks else slice(None) for d, size in self.chunk.items()
        )
        return np.asarray(value)[(*at, ...)]


@dataclass(frozen=True)
class Source:
    """Lazy values of any type, one for each index."""

    keys: Keys
    graph: HighLevelGraph

    @classmethod
    def constant(cls, label: str, value: Any) -> Source:
        """One value, which reaches each worker once however many tasks read it."""
        name = unique_name(label)
        layer = MaterializedLayer({(name,): DataNode((name,), value)})
        return cls(Keys(name, {}), HighLevelGraph({name: layer}, {name: set()}))

    @classmethod
    def split(cls, variable: xr.Variable, along: Sequence[Hashable]) -> Source:
        """A NumPy array for each index along those of `along` that the variable has."""
        blocks = {dim: size for dim, size in variable.sizes.items() if dim in along}
        if in_memory(variable) and not blocks:
            return cls.constant("input", np.array(variable))
        array = in_slabs(variable, blocks)
        if array is None:
            array = rechunk(variable, dict.fromkeys(blocks, 1))
        chunk = dict(zip(variable.dims, array.chunksize, strict=True))
        return cls(Keys(array.name, blocks, chunk), array.dask)

    def field(
        self, name: str, dims: Sequence[Hashable], sizes: Mapping[Any, int], dtype: Any
    ) -> xr.Variable:
        """The lazy variable made of each value's item `name`, which spans the other `dims`.

        A dimension of the source that `dims` leaves out must have size 1.
        """
        looped = self.keys.blocks
        chunks = [(1,) * looped[dim] if dim in looped else (sizes[dim],) for dim in dims]
        blocks = {dim: len(along) for dim, along in zip(dims, chunks, strict=True)}
        pick = partial(_pick, name, tuple(along[0] for along in chunks), dtype)
        picked = each(name, pick, blocks, self)
        meta = np.empty((0,) * len(dims), dtype)
        return xr.Variable(
            dims, dask.array.Array(picked.graph, picked.keys.name, chunks, meta=meta)
        )


def each(
    label: str,
    function: Callable[..., Any],
    blocks: Mapping[Hashable, int],
    *sources: Source,
    note: Any = None,
    queued: bool = False,
) -> Source:
    """``function(index, *values)`` for each index of `blocks`. `note` stays on the layer."""
    keys = Keys(unique_name(label), dict(blocks))
    layers: dict[str, Layer] = {}
    dependencies: dict[str, set[str]] = {}
    for source in sources:
        layers.update(source.graph.layers)
        dependencies.update(source.graph.dependencies)
    layers[keys.name] = Steps(
        Recipe(keys, function, [source.keys for source in sources], queued), note
    )
    dependencies[keys.name] = {source.keys.name for source in sources}
    return Source(keys, HighLevelGraph(layers, dependencies))


@dataclass(frozen=True, eq=False)
class Recipe:
    keys: Keys
    function: Callable[..., Any]
    reads: Sequence[Keys]
    queued: bool = False  # a cluster gives each task to the next free worker, wherever its data is

    def task(self, key: tuple[Any, ...]) -> Task:
        index = dict(zip(self.keys.blocks, key[1:], strict=True))
        values = (read.select(index) for read in self.reads)
        return Task(key, self, key[1:], *values, _data_producer=self.queued)

    def __call__(self, place: tuple[int, ...], *values: Any) -> Any:
        index = dict(zip(self.keys.blocks, place, strict=True))
        arrays = (read.unwrap(index, value) for read, value in zip(self.reads, values, strict=True))
        return self.function(index, *arrays)

    def renamed(self, names: Mapping[str, str]) -> Recipe:
        def rename(keys: Keys) -> Keys:
            return keys._replace(name=names.get(keys.name, keys.name))

        return replace(self, keys=rename(self.keys), reads=[rename(read) for read in self.reads])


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
        name, blocks, _ = self.recipe.keys
        return itertools.product([name], *map(range, blocks.values()))

    def __len__(self) -> int:
        return (
            math.prod(self.recipe.keys.blocks.values()) if self._only is None else len(self._only)
        )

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


def _pick(name: str, shape: tuple[int, ...], dtype: Any, index: Index, values: Any) -> np.ndarray:
    [found] = values if isinstance(values, list) else [values]
    return np.asarray(found[name], dtype).reshape(shape)

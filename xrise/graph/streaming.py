"""Read arrays that may be larger than memory, however they were chunked."""

import math
from collections.abc import Hashable, Mapping

import dask.array
import xarray as xr
from dask.core import flatten
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import Task, TaskRef

from xrise.graph.steps import unique_name
from xrise.graph.subgraph import Subgraph
from xrise.graph.tiling import Tiling

# The most bytes of an input that one task reads, unless a single instance is larger.
SLAB_BYTES = 2**26
# Smaller slabs save memory, and are used unless they would read each chunk more often than this.
_MOST_READS = 4

_ONE_STAGE = 2**62  # a threshold under which Dask rechunks without chunks in between


def in_memory(variable: xr.Variable) -> bool:
    """False for Dask arrays, and for variables of a file that have not been read yet."""
    return variable._in_memory


def is_large(variable: xr.Variable) -> bool:
    return not in_memory(variable) and variable.nbytes > 2 * SLAB_BYTES


def count_in(room: int, variable: xr.Variable, sizes: Mapping[Hashable, int]) -> int:
    """How many of the variable's instances, which lie along `sizes`, fit in `room` bytes."""
    return room * math.prod(sizes.values()) // max(1, variable.nbytes)


def rechunk(variable: xr.Variable, sizes: Mapping[Hashable, int]) -> dask.array.Array:
    """The variable in chunks of `sizes` that are whole along every other dimension."""
    wanted = {dim: sizes.get(dim, -1) for dim in variable.dims}
    if in_memory(variable):
        return dask.array.from_array(
            variable.values, (*wanted.values(),), name=False, asarray=False
        )
    if variable.chunks is None:
        return variable.copy().chunk(wanted).data  # loading the original would change the graph
    return variable.data.rechunk((*wanted.values(),), threshold=_ONE_STAGE, method="tasks")


def in_slabs(variable: xr.Variable, along: Mapping[Hashable, int]) -> dask.array.Array:
    """A large lazy variable as slabs of whole instances, each read by one task of its own.

    Where instances share chunks, as windows do, a scheduler reads far ahead and holds what it
    read. Slabs share nothing, at the price of reading such chunks again.
    """
    for most_bytes in (SLAB_BYTES // 4, SLAB_BYTES):
        array, readers = _cut_into_slabs(variable, along, most_bytes)
        reads = [key for reader in readers for key in reader.reads]
        if len(reads) <= _MOST_READS * len(set(reads)):
            break
    name, tasks = unique_name("read"), {}
    for reader in readers:
        refs = map(TaskRef, reader.shared)
        key = (name, *reader.key[1:])
        tasks[key] = Task(key, reader, *refs, _data_producer=True)
    layers = HighLevelGraph.from_collections(name, tasks, [array])
    layers.dependencies[name] = set(array.dask.layers)  # so that no shared key is fused away
    return dask.array.Array(layers, name, array.chunks, dtype=variable.dtype)


def _cut_into_slabs(
    variable: xr.Variable, along: Mapping[Hashable, int], most_bytes: int
) -> tuple[dask.array.Array, list[Subgraph]]:
    array = rechunk(variable, Tiling.of(along, count_in(most_bytes, variable, along)).steps)
    graph = dict(array.dask)
    return array, [Subgraph.of(graph, key) for key in flatten(array.__dask_keys__())]

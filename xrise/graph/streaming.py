"""Rechunk arrays that may be larger than memory, however they were chunked."""

import itertools
import uuid
from collections.abc import Hashable, Mapping

import dask.array
import xarray as xr
from dask.core import flatten
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import Alias, Task

# The most bytes of an input that are worth keeping in memory instead of reading them again.
HELD_BYTES = 2**27


def in_memory(variable: xr.Variable) -> bool:
    """False for Dask arrays, and for variables of a file that have not been read yet."""
    return variable._in_memory


def rechunk(variable: xr.Variable, sizes: Mapping[Hashable, int]) -> dask.array.Array:
    """The variable in chunks of `sizes` that are whole along every other dimension."""
    wanted = tuple(sizes.get(dim, -1) for dim in variable.dims)
    if variable.chunks is None:
        if in_memory(variable):
            return dask.array.from_array(variable.values, wanted, name=False, asarray=False)
        return variable.chunk(dict(zip(variable.dims, wanted, strict=True))).data
    array = variable.data
    if sizes and variable.nbytes > HELD_BYTES:
        dim = max(sizes, key=lambda dim: variable.sizes[dim])
        array = _in_slabs(array, variable.get_axis_num(dim), sizes[dim])
    return array.rechunk(wanted, method="tasks")


def read_again(variable: xr.Variable) -> xr.Variable:
    """The same values from tasks of their own, so that a first pass is not held for the second."""
    if variable.chunks is None or variable.nbytes <= HELD_BYTES:
        return variable
    return variable.copy(data=_copy_tasks(variable.data), deep=False)


def _in_slabs(array: dask.array.Array, axis: int, step: int) -> dask.array.Array:
    """Read the source once for each slab along `axis`, if its chunks run far along that axis.

    Otherwise the first instance would need all of them, and they would stay until the last.
    """
    length = array.shape[axis]
    slab = max(1, HELD_BYTES * length // array.nbytes // step) * step
    if max(array.chunks[axis]) <= 2 * slab or array.npartitions == array.numblocks[axis]:
        return array
    edges = itertools.pairwise([*range(0, length, slab), length])
    slabs = (array[(*(slice(None),) * axis, slice(*ends))] for ends in edges)
    return dask.array.concatenate([_copy_tasks(part) for part in slabs], axis)


def _copy_tasks(array: dask.array.Array) -> dask.array.Array:
    """The array under new keys. Dask's own `clone` misses the references inside Task objects."""
    name, keys = f"xrise-read-{uuid.uuid4().hex}", list(flatten(array.__dask_keys__()))
    with dask.config.set({"optimization.fuse.active": True}):
        graph = dict(array.__dask_optimize__(array.dask, keys))
    # Data in the graph, and data that is already on workers, is shared.
    work = [
        k
        for k, node in graph.items()
        if isinstance(node, Task | Alias) and k not in node.dependencies
    ]
    renamed = {key: (name.replace("read", "source"), i) for i, key in enumerate(work)}
    for key, new in renamed.items():
        graph[new] = graph.pop(key).substitute(renamed, key=new)
    for key in keys:
        graph[name, *key[1:]] = Alias((name, *key[1:]), renamed.get(key, key))
    layers = HighLevelGraph.from_collections(name, graph)
    return dask.array.Array(layers, name, array.chunks, dtype=array.dtype)

"""Write a result's variables as Zarr arrays, while withholding the root that makes them a group."""

import math
import warnings
from collections.abc import AsyncIterator, Callable, Collection, Hashable
from typing import Any

import xarray as xr
from zarr.abc.store import Store
from zarr.storage import MemoryStore, WrapperStore

from xrise import settings
from xrise.graph.tiling import Tiling
from xrise.store import layout
from xrise.store.journal import Permit

# Large enough that a thousand small instances make few files, small enough to read for one frame.
_CHUNK_BYTES = 2**21


def with_loaded_coords(result: xr.Dataset, **options: Any) -> xr.Dataset:
    return result.assign_coords(result.coords.to_dataset().compute(**options).coords)


def storable(result: xr.Dataset) -> xr.Dataset:
    """The result with its coordinates loaded, and none of the packing of the files it came from."""
    result = with_loaded_coords(result).copy()
    for name, variable in list(result.variables.items()):
        if variable.dtype.kind == "U":
            # Zarr has no stable type for strings of a fixed width.
            result[name] = variable.astype(object)
    for variable in result.variables.values():
        links = variable.encoding.keys() & {"grid_mapping", "bounds"}
        variable.encoding = {key: variable.encoding[key] for key in links}
    return result


def rehearse(result: xr.Dataset) -> None:
    """Raise whatever error storing the result's labels and attributes would."""
    corner = result.isel(dict.fromkeys(result.dims, slice(1)))
    _to_zarr(corner, MemoryStore(), compute=False, consolidated=False)


def write(result: xr.Dataset, permit: Permit, scheduler: Callable[..., Any]) -> None:
    """Compute and write every variable, in one graph."""
    sample_dims = settings.read(result)["sample_dims"]
    result = result.copy()
    for variable in result.data_vars.variables.values():
        chunks = _chunks(variable, sample_dims)
        variable.encoding["chunks"] = tuple(chunks[dim] for dim in variable.dims)
        if variable.chunks:
            variable.data = variable.chunk(chunks).data
    _to_zarr(
        result,
        _Unpublished(permit.folder.zarr(), permit, set(result.variables)),
        consolidated=True,
        chunkmanager_store_kwargs={"scheduler": scheduler},
    )


def _to_zarr(result: xr.Dataset, store: Store, **options: Any) -> None:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Consolidated metadata is currently not part")
        # With every chunk written, even one that is all NaN, a missing file means damage.
        result.to_zarr(store, mode="a", zarr_format=3, write_empty_chunks=True, **options)


def _chunks(variable: xr.Variable, sample_dims: Collection[str]) -> dict[Hashable, int]:
    """The variable's own chunks joined, where they fit, so that none waits long to be written."""
    room = _CHUNK_BYTES // variable.dtype.itemsize
    own = {dim: max(1, *chunks) for dim, chunks in variable.chunksizes.items()}
    if not own or math.prod(own.values()) > room:
        own = dict.fromkeys(variable.dims, 1)
    samples_first = sorted(variable.dims, key=lambda dim: dim not in sample_dims)
    blocks = {dim: max(1, math.ceil(variable.sizes[dim] / own[dim])) for dim in samples_first}
    joined = Tiling.of(blocks, room // math.prod(own.values())).steps
    return {dim: max(1, min(own[dim] * joined[dim], size)) for dim, size in variable.sizes.items()}


class _Unpublished(WrapperStore[Store]):
    """Shows Zarr only the result's own arrays, under a root that is kept in the work folder."""

    def __init__(self, store: Store, permit: Permit, variables: Collection[Hashable]) -> None:
        super().__init__(store)
        self.permit, self.variables = permit, variables

    def _with_store(self, store: Store) -> "_Unpublished":
        return _Unpublished(store, self.permit, self.variables)

    async def get(self, key: str, *args: Any, **kwargs: Any) -> Any:
        return await super().get(_redirect(key), *args, **kwargs)

    async def exists(self, key: str) -> bool:
        return await super().exists(_redirect(key))

    async def set(self, key: str, value: Any) -> None:
        if not await super().exists(self.permit.name):
            raise self.permit.refusal()
        await super().set(_redirect(key), value)

    async def set_if_not_exists(self, key: str, value: Any) -> None:
        if not await self.exists(key):
            await self.set(key, value)

    async def list_dir(self, prefix: str) -> AsyncIterator[str]:
        async for name in super().list_dir(prefix):
            if prefix or name in self.variables:
                yield name


def _redirect(key: str) -> str:
    return layout.WITHHELD_ROOT if key == layout.ROOT else key

"""Refuse to write where something other than a replaceable store would be lost."""

import gc
from collections.abc import Iterator
from types import FunctionType, ModuleType

import xarray as xr
from zarr.abc.store import Store

from xrise.store import layout
from xrise.store.folder import Folder

# The packages whose objects lie between a Dataset and the stores it reads. Others, such as a
# model or a cluster's client, can lead to every object in the process.
_CARRIERS = ("builtins", "collections", "dask", "functools", "xarray", "zarr")


def inspect(folder: Folder, result: xr.Dataset, overwrite: bool) -> layout.Manifest | None:
    """The manifest of any store in `folder`, provided that `result` may be written there."""
    manifest = layout.read_manifest(folder)
    if manifest is None:
        # A work folder alone is what a run leaves if it is killed before writing its manifest.
        if folder.is_file() or set(folder.children()) - {layout.WORK}:
            raise FileExistsError(
                f"{folder} exists and is not a store that xrise wrote, so xrise will not write "
                "there, even with overwrite=True. Choose another path, or remove it yourself."
            )
    elif overwrite:
        if any(folder.holds(store) for store in _stores_read_by(result)):
            raise FileExistsError(
                f"This job reads from {folder}, so overwriting it would destroy the job's own "
                "input. Choose another path."
            )
        _check_ours(folder, folder.files(), manifest)
    elif not layout.is_finished(folder):
        arrays = [file for name in manifest["variables"] for file in folder.files(name)]
        _check_ours(folder, arrays, manifest)
    return manifest


def _check_ours(folder: Folder, files: list[str], manifest: layout.Manifest) -> None:
    for file in files:
        if not layout.is_ours(file, manifest["variables"]):
            raise FileExistsError(
                f"{folder} holds files that xrise did not write, such as {file!r}, so it will not "
                "be overwritten. Move them out, or choose another path."
            )


def _stores_read_by(result: xr.Dataset) -> Iterator[Store]:
    """Dask keeps no record of a graph's sources, so look through what the graph refers to."""
    seen: dict[int, object] = {}
    todo: list[object] = [result]
    while todo:
        item = todo.pop()
        if id(item) in seen or isinstance(item, type | ModuleType | FunctionType):
            continue
        seen[id(item)] = item
        if isinstance(item, Store):
            yield item
        if isinstance(item, xr.Variable) or type(item).__module__.partition(".")[0] in _CARRIERS:
            todo += gc.get_referents(item)

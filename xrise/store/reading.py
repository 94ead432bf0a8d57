"""Open a finished store."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import xarray as xr
import zarr

from xrise import settings
from xrise.store import layout
from xrise.store.arrays import with_loaded_coords
from xrise.store.folder import Folder, StorePath


def open_store(store: StorePath, *, storage_options: dict[str, Any] | None = None) -> xr.Dataset:
    """Open a stored result lazily.

    Unlike `xarray.open_zarr`, it says why an unfinished store does not open, and refuses one that
    has lost files instead of reading them as NaN.

    Parameters
    ----------
    store
        A path or an fsspec URL.
    storage_options
        Passed to the URL's file system.
    """
    folder = Folder(store, storage_options)
    if (manifest := layout.read_manifest(folder)) is not None:
        if not layout.is_finished(folder):
            raise ValueError(
                f"{folder} is unfinished: its run is still going or was interrupted. To resume "
                "it, repeat the to_zarr() call or the command that started it."
            )
        check_whole(folder, manifest)
    # Without a manifest it may still be a result that xarray's own to_zarr wrote.
    elif not (folder.exists(layout.ROOT) or folder.exists(".zgroup")):
        raise FileNotFoundError(f"There is no Zarr store at {folder}. Check the path.")
    return open_unchecked(folder)


def open_unchecked(folder: Folder) -> xr.Dataset:
    result = xr.open_zarr(folder.zarr().with_read_only(True))
    settings.read(result)
    return with_loaded_coords(result, scheduler="synchronous")


def check_whole(folder: Folder, manifest: layout.Manifest) -> None:
    present = set(folder.files())
    for file in _expected_files(folder, manifest):
        if file not in present:
            raise ValueError(
                f"{folder} has lost files, such as {file}, and would read as NaN there. Copy it "
                "again, or compute it again with to_zarr(..., overwrite=True)."
            )


def _expected_files(folder: Folder, manifest: layout.Manifest) -> Iterator[str]:
    store = folder.zarr().with_read_only(True)
    for name in manifest["variables"]:
        yield f"{name}/zarr.json"
        array = zarr.open_array(store, path=name, mode="r", zarr_format=3)
        for index in np.ndindex(array.cdata_shape if array.ndim else ()):
            yield f"{name}/{array.metadata.encode_chunk_key(index)}"

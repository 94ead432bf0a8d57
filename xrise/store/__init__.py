"""Run a result into a Zarr store that survives interruptions, and open it again."""

from xrise.store.reading import open_store
from xrise.store.writing import to_zarr

__all__ = ["open_store", "to_zarr"]

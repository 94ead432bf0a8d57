"""Match other arrays to a video by their labels."""

from collections.abc import Hashable, Iterable

import numpy as np
import pandas as pd
import xarray as xr


def matched(
    other: xr.DataArray, video: xr.DataArray, dims: Iterable[Hashable], what: str
) -> xr.DataArray:
    """`other` at the video's labels along `dims`, in the video's order.

    Where one label of a dimension was selected from the video, it is selected from `other` too.
    """
    for dim in dims:
        if dim not in other.dims:
            continue
        if dim in video.coords and dim in other.indexes:
            if dim not in video.dims:
                other = other.isel({dim: places(other, dim, video[dim].values, what)})
            elif not other.indexes[dim].equals(video.indexes[dim]):
                other = other.isel({dim: places(other, dim, video.indexes[dim], what)})
        elif other.sizes[dim] != video.sizes.get(dim):
            raise ValueError(
                f"{what} has {other.sizes[dim]} entries along {dim!r}, but the video has "
                f"{video.sizes.get(dim, 'none')}. Give both the same labels along it."
            )
    return other


def places(
    other: xr.DataArray, dim: Hashable, labels: np.ndarray | pd.Index, what: str
) -> np.ndarray:
    """Where `other` has each of `labels` along `dim`, in the shape of `labels`."""
    index = other.indexes[dim]
    wanted = labels if isinstance(labels, pd.Index) else np.ravel(labels)
    if not index.is_unique:
        raise ValueError(f"{what} repeats some labels of {dim!r}. Drop the duplicates.")
    if index.dtype.kind == "f" and wanted.dtype.kind == "f":
        # A coordinate saved in single precision is still the same coordinate.
        index, wanted = index.astype("float32"), wanted.astype("float32")
    found = index.get_indexer(wanted)
    if (found < 0).any():
        raise ValueError(
            f"{what} is not aligned with the video: it lacks {(found < 0).sum()} of the video's "
            f"{found.size} labels along {dim!r}, such as {wanted[found.argmin()]}. Its own run "
            f"from {index[0]} to {index[-1]}. Give it those labels, or select the same from both."
        )
    return found.reshape(labels.shape)

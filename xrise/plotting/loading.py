"""Bring the part of a result that is drawn into memory, without running a model twice."""

import xarray as xr

from xrise import probe, progress

# More than this is reduced in a stream and read a frame at a time.
MOST_BYTES = 256 * 2**20


def runs_model(data: xr.Dataset) -> bool:
    return bool(probe.stages(data))


def load(*parts: xr.Dataset) -> list[xr.Dataset]:
    """Compute Datasets together, so that they share model calls. Large stored ones stay lazy."""
    pooled = xr.Dataset(
        {
            f"{i}/{name}": ([f"{i}:{dim}" for dim in array.dims], array.data)
            for i, part in enumerate(parts)
            if runs_model(part)
            for name, array in part.data_vars.items()
        }
    )
    if pooled:
        pooled = progress.compute(pooled)

    def loaded(i: int, part: xr.Dataset) -> xr.Dataset:
        if runs_model(part):
            return part.copy(data={name: pooled[f"{i}/{name}"].data for name in part.data_vars})
        return part.compute() if part.nbytes <= MOST_BYTES else part

    return [loaded(i, part) for i, part in enumerate(parts)]


def streamed(array: xr.Variable) -> xr.Variable:
    """The array in memory if it is small, and in chunks otherwise."""
    if array.nbytes <= MOST_BYTES:
        return array.compute()
    return array if array.chunks else array.chunk("auto")

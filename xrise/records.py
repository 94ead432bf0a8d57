"""Make videos from the records that files hold."""

from collections.abc import Hashable, Iterable
from typing import TypeVar

import dask.array
import numpy as np
import xarray as xr
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import Task, TaskRef
from numpy.lib.stride_tricks import sliding_window_view

from xrise import cf
from xrise.graph.steps import unique_name
from xrise.graph.streaming import in_memory, rechunk
from xrise.graph.tiling import TILE_BYTES, Tiling
from xrise.labels import grid_mapping, is_grid_mapping
from xrise.masking.methods import is_count

Record = TypeVar("Record", xr.DataArray, xr.Dataset)

_CHUNK_BYTES = 2**23


def video(ds: xr.Dataset, names: Hashable | Iterable[Hashable] | None = None) -> xr.DataArray:
    """Stack a Dataset's variables into one DataArray, with ``variable`` last.

    Parameters
    ----------
    ds
        The data. A variable that lacks a dimension, such as terrain, is repeated along it.
    names
        The variables, in the order that the model expects. Default: all numeric variables except
        scalars, bounds and grid mappings.
    """
    ds = ds.set_coords([n for n, v in ds.variables.items() if not v.dims and is_grid_mapping(v)])
    if names is None:
        pointers = (
            v.attrs.get(key) for v in ds.variables.values() for key in ("bounds", "climatology")
        )
        bounds = {name for name in pointers if isinstance(name, str)}
        numeric = [n for n, v in ds.data_vars.items() if v.dtype.kind in "fiub" and n not in bounds]
        names = [name for name in numeric if ds[name].ndim] or numeric
    chosen = [names] if isinstance(names, str) or not isinstance(names, Iterable) else list(names)
    unknown = [name for name in chosen if name not in ds.data_vars]
    if unknown or not chosen or len(set(chosen)) < len(chosen):
        problem = f"has no variable {unknown[0]!r}" if unknown else f"cannot give {chosen}"
        raise ValueError(f"The Dataset {problem}. Choose from {list(ds.data_vars)}, each once.")
    fullest = max((ds[name] for name in chosen), key=lambda da: da.ndim)
    ds = ds[chosen]
    unread = [n for n in chosen if not in_memory(ds[n].variable) and ds[n].chunks is None]
    ds = ds.assign({name: ds[name].variable.chunk("auto") for name in unread})
    stacked = ds.to_dataarray("variable").transpose(*fullest.dims, ..., "variable")
    stacked.attrs = grid_mapping(stacked)
    return stacked


def windows(record: Record, **length: int) -> Record:
    """Cut a record into all its complete sliding windows, lazily.

    Parameters
    ----------
    record
        Data at regular, increasing times.
    **length
        The dimension to slide along and the steps in a window, as in ``time=104``.

    Returns
    -------
    The record with a new first dimension, ``sample``, labelled by each window's last date. The
    sliding dimension holds the lag, which ends at 0, and ``date`` holds the real dates.
    """
    if len(length) != 1:
        raise ValueError("Name one dimension and the window's length, as in windows(time=104).")
    [(dim, size)] = length.items()
    if dim not in record.dims:
        raise ValueError(f"{dim!r} is not a dimension. Choose from {tuple(record.dims)}.")
    if not is_count(size) or size > record.sizes[dim]:
        raise ValueError(
            f"A window of {size!r} does not fit the record's {record.sizes[dim]} steps along "
            f"{dim!r}. Give a whole number from 1 to {record.sizes[dim]}."
        )
    if taken := {"sample", "date"} & {*record.dims, *record.coords} - {dim}:
        raise ValueError(f"The record already has {taken.pop()!r}, which windows need. Rename it.")
    labels = record[dim].variable
    _check_regular(labels, dim)
    coords = {
        name: _slide(variable.compute(), dim, size)
        for name, variable in record.coords.variables.items()
        if name != dim
    }
    if dim != "date":
        coords["date"] = _slide(labels, dim, size)
    coords["sample"] = xr.Variable("sample", labels.values[size - 1 :])
    coords[dim] = xr.Variable(dim, np.arange(1 - size, 1), {"long_name": "lag in time steps"})
    if isinstance(record, xr.Dataset):
        slid = {n: _slide_lazily(da.variable, dim, size) for n, da in record.data_vars.items()}
        return xr.Dataset(slid, coords, record.attrs)
    return xr.DataArray(_slide_lazily(record.variable, dim, size), coords, name=record.name)


def _check_regular(labels: xr.Variable, dim: str) -> None:
    times = labels.values
    is_time = cf.holds_dates(labels) or times.dtype.kind == "m"
    if len(times) < 2 or not (is_time or times.dtype.kind in "iuf"):
        return
    steps = np.diff(cf.elapsed(times) if is_time else times.astype(float))
    if not (steps >= 0).all():
        at, problem, fix = (steps >= 0).argmin(), "is out of order", f"Use .sortby({dim!r})"
    elif not steps.all():
        at, problem, fix = steps.argmin(), "repeats", f"Use .drop_duplicates({dim!r})"
    elif steps.max() > 1.7 * steps.min():  # months and ten-day periods vary by less
        at, problem = np.abs(np.log(steps / np.median(steps))).argmax(), "has a gap or uneven step"
        fix = "Fill it with .resample() or .reindex(), or cut each side into windows separately"
    else:
        return
    raise ValueError(f"The record's {dim!r} {problem}: {times[at + 1]} follows {times[at]}. {fix}.")


def _slide(variable: xr.Variable, dim: str, size: int) -> xr.Variable:
    if dim not in variable.dims:
        return variable
    slid = _windows_first(variable.values, variable.get_axis_num(dim), size)
    return xr.Variable(("sample", *variable.dims), slid, variable.attrs)


def _slide_lazily(variable: xr.Variable, dim: str, size: int) -> xr.Variable:
    """Each task cuts a few windows from the few chunks of the record that they overlap."""
    if dim not in variable.dims:
        return variable
    axis, length = variable.get_axis_num(dim), variable.sizes[dim]
    frame_bytes = max(1, variable.nbytes // length)
    step = max(1, min(4 * size, _CHUNK_BYTES // frame_bytes))
    if variable.chunks and (own := max(variable.chunks[axis])) <= step:
        step -= step % own  # so that no chunk is split
    record, name = rechunk(variable, {dim: step}), unique_name("window")
    before, after = (0,) * axis, (0,) * (variable.ndim - axis - 1)
    chunks = [TaskRef((record.name, *before, i, *after)) for i in range(record.numblocks[axis])]
    tiling = Tiling.of({dim: length - size + 1}, TILE_BYTES // (size * frame_bytes))
    tasks = {}
    for i in range(tiling.n_tiles):
        key, firsts = (name, i, *(0,) * variable.ndim), tiling.tile([i])[dim]
        start, frames = firsts[0], len(firsts) + size - 1
        overlapped = chunks[start // step : (start + frames - 1) // step + 1]
        tasks[key] = Task(key, _cut, axis, start % step, frames, size, *overlapped)
    graph = HighLevelGraph.from_collections(name, tasks, [record])
    shape = [(size if d == dim else n,) for d, n in variable.sizes.items()]
    meta = np.empty((0,) * (variable.ndim + 1), variable.dtype)
    slid = dask.array.Array(graph, name, [tiling.chunks(dim), *shape], meta=meta)
    return xr.Variable(("sample", *variable.dims), slid, variable.attrs)


def _cut(axis: int, start: int, frames: int, size: int, *chunks: np.ndarray) -> np.ndarray:
    pieces = []
    for chunk in chunks:
        pieces.append(chunk[(*(slice(None),) * axis, slice(start, start + frames))])
        start, frames = 0, frames - pieces[-1].shape[axis]
    joined = np.concatenate(pieces, axis)
    return joined[None] if joined.shape[axis] == size else _windows_first(joined, axis, size).copy()


def _windows_first(values: np.ndarray, axis: int, size: int) -> np.ndarray:
    return np.moveaxis(sliding_window_view(values, size, axis), (axis, -1), (0, axis + 1))

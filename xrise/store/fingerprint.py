"""Describe a job in plain JSON, in a way that no chunking, batch size or scheduler changes."""

import hashlib
import json
from collections.abc import Callable
from typing import Any

import dask
import dask.array as da
import numpy as np
import pandas as pd
import xarray as xr

from xrise import probe, settings
from xrise.store import evidence

Fingerprint = dict[str, Any]

_MOST_SPOT_VALUES = 1024


def take(result: xr.Dataset, scheduler: Callable[..., Any]) -> Fingerprint:
    """Read the data once and call each model on a few rows. No mask is run."""
    stages, probed = probe.stages(result), probed_names(result)
    known = {name: v for name, v in result.variables.items() if name not in probed}
    lazy = {name: _lazy_checksum(v.data) for name, v in known.items() if v.chunks is not None}
    checksums, data, spots = dask.compute(
        lazy,
        [evidence.checksums(stage) for stage in stages],
        [evidence.spot_check(stage) for stage in stages],
        scheduler=scheduler,
    )
    checksums |= {name: _checksum(v.values) for name, v in known.items() if name not in lazy}
    fingerprint = {
        "settings": settings.read(result),
        "variables": {
            name: {
                "role": "coordinate" if name in result.coords else "variable",
                "sizes": list(variable.sizes.items()),
                "values": None if name in probed else f"{int(checksums[name]):016x}",
            }
            for name, variable in result.variables.items()
        },
        "stages": [
            {"settings": stage.settings, "data": _digest(sums.tolist()), **_summarise(spot)}
            for stage, sums, spot in zip(stages, data, spots, strict=True)
        ],
        "attributes": _digest(_attributes(result)),
        "derived": bool(stages) and (len(stages) > 1 or not _untouched(result, probed)),
    }
    return json.loads(json.dumps(fingerprint))


def probed_names(result: xr.Dataset) -> list[str]:
    """The variables that cannot be computed without the model."""
    return [str(name) for name in result.data_vars if probe.stages(result[[name]])]


def _untouched(result: xr.Dataset, names: list[str]) -> bool:
    """Whether each array is the very one that explain or evaluate made under that name."""
    return all(result[name].data.name.startswith(f"xrise-{name}-") for name in names)


def _summarise(spot_check: np.ndarray) -> dict[str, Any]:
    """The mean over draws of each row's outputs, and the standard error of each output."""
    stride = -(-spot_check.shape[-1] // _MOST_SPOT_VALUES)
    draws = spot_check[..., ::stride]
    error = draws.std(axis=0).max(axis=0) / np.sqrt(len(draws))
    return {"predictions": draws.mean(axis=0).tolist(), "standard_errors": error.tolist()}


def _attributes(result: xr.Dataset) -> list[Any]:
    own = {k: v for k, v in result.attrs.items() if k not in ("source", settings.ATTRIBUTE)}
    return [own, {name: variable.attrs for name, variable in result.variables.items()}]


def _digest(content: Any) -> str:
    text = json.dumps(content, sort_keys=True, default=lambda value: np.asarray(value).tolist())
    return hashlib.sha256(text.encode()).hexdigest()


def _checksum(values: np.ndarray, positions: np.ndarray | None = None) -> np.uint64:
    """A sum of one hash for each value and its position, so that blocks simply add up."""
    flat = values.ravel()
    if flat.dtype.kind in "OUST":
        flat = np.array([str(value) for value in flat], dtype=object)
    elif flat.dtype.kind == "f":
        flat = np.where(np.isnan(flat), np.nan, flat)
    positions = np.arange(flat.size) if positions is None else positions.ravel()
    return pd.util.hash_array(pd.util.hash_array(flat) + positions.astype(np.uint64)).sum()


def _lazy_checksum(values: da.Array) -> da.Array:
    values = da.atleast_1d(values)
    return values.map_blocks(
        _block_checksum,
        chunks=(1,) * values.ndim,
        meta=np.empty((0,) * values.ndim, np.uint64),
        token="xrise-fingerprint",
    ).sum()


def _block_checksum(block: np.ndarray, block_info: Any = None) -> np.ndarray:
    where = np.ix_(*(np.arange(*span) for span in block_info[0]["array-location"]))
    positions = np.ravel_multi_index(where, block_info[0]["shape"])
    return np.full((1,) * block.ndim, _checksum(block, positions))

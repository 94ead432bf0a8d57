"""Coordinates and attributes for results, in forms that both Zarr and netCDF can hold."""

from collections.abc import Collection, Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

# Names that results use for their own variables and dimensions.
_TAKEN = {
    *("saliency", "effect", "saliency_error", "prediction", "response", "noise", "mask"),
    *("amplitude", "baseline", "insertion", "deletion", "fraction", "input_variable"),
}

# These point to other variables, which a DataArray has lost, or describe how a file was packed.
_STALE = {"bounds", "climatology", "coordinates", "formula_terms", "_FillValue", "missing_value"}


def with_plain_coords(da: xr.DataArray) -> xr.DataArray:
    """The array with its coordinates loaded, and fresh enough to be written anywhere."""
    if clash := _TAKEN.intersection(da.dims):
        name = clash.pop()
        raise ValueError(
            f"Results use the name {name!r} themselves. Rename that dimension of the input, "
            f"for example with .rename({name}='{name}_index')."
        )
    coords = {
        f"input_{name}" if name in _TAKEN else name: plain(variable)
        for name, variable in da.coords.variables.items()
        if not (name in da.dims and isinstance(da.indexes.get(name), pd.MultiIndex))
    }
    return xr.DataArray(da.variable, coords, name=da.name)


def check_not_empty(result: xr.Dataset | xr.DataArray) -> None:
    if empty := [dim for dim, size in result.sizes.items() if not size]:
        raise ValueError(f"The result is empty along {empty}. Check the selection that made it.")


def plain(variable: xr.Variable) -> xr.Variable:
    if isinstance(variable.dtype, pd.DatetimeTZDtype):
        values = pd.DatetimeIndex(variable.to_index()).tz_convert(None).values
    else:
        values = variable.values
    if values.dtype.kind == "O" and values.size and isinstance(values.flat[0], pd.Period):
        values = np.vectorize(pd.Period.to_timestamp)(values).astype("datetime64[ns]")
    first = values.flat[0] if values.size else ""
    if values.dtype.kind in "OUST" and not hasattr(first, "calendar"):
        is_date = hasattr(first, "timetuple")
        values = values.astype("datetime64[ns]") if is_date else _as_text(values)
    attrs = {str(k): _plain_value(v) for k, v in variable.attrs.items() if v is not None}
    kept = {k: v for k, v in attrs.items() if k not in _STALE and not k.startswith("_")}
    return xr.Variable(variable.dims, values, kept)


def coords_along(da: xr.DataArray, dims: Collection[Hashable]) -> dict[Hashable, xr.Variable]:
    """The coordinates that still make sense when only `dims` are left."""
    return {name: v for name, v in da.coords.variables.items() if set(v.dims) <= set(dims)}


def grid_mapping(da: xr.DataArray) -> dict[str, str]:
    """The attribute that ties a map to its projection, if the array has kept that variable."""
    names = [str(name) for name, v in da.coords.variables.items() if is_grid_mapping(v)]
    named = da.attrs.get("grid_mapping", da.encoding.get("grid_mapping"))
    return {"grid_mapping": named if named in names else names[0]} if names else {}


def is_grid_mapping(variable: xr.Variable) -> bool:
    return bool({"grid_mapping_name", "crs_wkt", "spatial_ref"} & variable.attrs.keys())


def describe(variables: Mapping[str, xr.Variable], units: str | None) -> None:
    """Give each variable of a result its long name and, if the model's are known, units."""
    for name, variable in variables.items():
        long_name, power = _MEANINGS[name]
        variable.attrs["long_name"] = long_name
        if power == 0:
            variable.attrs["units"] = "1"
        elif units and power:
            variable.attrs["units"] = units if power == 1 else f"({units})^2"


# Each variable's long name, and the power of the prediction's units that it has.
_MEANINGS: dict[str, tuple[str, int | None]] = {
    "saliency": ("saliency", 1),
    "effect": ("signed effect on the prediction", 1),
    "saliency_error": ("estimated error of the saliency", 1),
    "member_saliency": ("saliency of each ensemble member", 1),
    "response": ("change in the prediction under each mask", 1),
    "prediction": ("prediction", 1),
    "member_prediction": ("prediction of each ensemble member", 1),
    "baseline_prediction": ("prediction with every ranked cell removed", 1),
    "noise": ("standard deviation of repeated predictions", 1),
    "amplitude": ("height of a bump, in each variable's own units", None),
    "baseline": ("value that replaces removed data, in each variable's own units", None),
}
for _curve in ("insertion", "deletion"):
    _MEANINGS[f"{_curve}_skill"] = (f"{_curve} skill against a random order", 0)
    for _prefix, _order in (("", ""), ("random_", " in a random order")):
        _MEANINGS[f"{_prefix}{_curve}"] = (
            f"squared change in the prediction on {_curve}{_order}",
            2,
        )
        _MEANINGS[f"{_prefix}{_curve}_auc"] = (f"area under the {_curve} curve{_order}", 2)


def _as_text(values: np.ndarray) -> np.ndarray:
    text = [v.decode() if isinstance(v, bytes) else str(v) for v in values.flat]
    return np.array(text, dtype=object).reshape(values.shape)


def _plain_value(value: Any) -> Any:
    array = np.asarray(value) if isinstance(value, int | float | np.generic | np.ndarray) else None
    if isinstance(value, list | tuple) and all(isinstance(v, int | float) for v in value):
        array = np.asarray(value)
    if array is not None and array.dtype.kind in "iuf" and array.ndim <= 1:
        return array.tolist()
    return str(value)

"""Find latitude, longitude and time among an object's coordinates, by the CF conventions."""

from collections.abc import Hashable

import numpy as np
import xarray as xr
from cf_xarray.criteria import coordinate_criteria

Labelled = xr.DataArray | xr.Dataset

# Arrays made by hand seldom carry attributes, so a bare name counts when nothing else does.
_NAMES = {
    "latitude": ("lat", "latitude", "nav_lat", "xlat"),
    "longitude": ("lon", "long", "longitude", "nav_lon", "xlong"),
}


def latitude(obj: Labelled) -> str | None:
    """The name of the latitude coordinate, which may be 1-D, 2-D or scalar."""
    return _find(obj, "latitude")


def longitude(obj: Labelled) -> str | None:
    """The name of the longitude coordinate, which may be 1-D, 2-D or scalar."""
    return _find(obj, "longitude")


def holds_dates(values: xr.DataArray | xr.Variable) -> bool:
    """Whether the values are dates, in any calendar."""
    if values.dtype.kind == "O" and values.size:
        return hasattr(values.values.flat[0], "timetuple")
    return values.dtype.kind == "M"


def dates(obj: Labelled, dim: Hashable) -> xr.DataArray | None:
    """The dates along `dim`: its own labels, or the ``date`` coordinate of sliding windows."""
    for name in (dim, "date"):
        values = obj.coords.variables.get(name)
        if values is not None and dim in values.dims and holds_dates(values):
            return obj[name]
    return None


def is_time(obj: Labelled, dim: Hashable) -> bool:
    """Whether `dim` runs over dates or lead times."""
    coords = obj.coords.variables
    along = (coords[name] for name in (dim, "date") if name in coords and dim in coords[name].dims)
    return any(values.dtype.kind == "m" or holds_dates(values) for values in along)


def elapsed(times: np.ndarray) -> np.ndarray:
    """Seconds since the first along the last axis, for dates of any calendar or for durations."""
    return (times - times[..., :1]).astype("timedelta64[us]") / np.timedelta64(1, "s")


def _find(obj: Labelled, kind: str) -> str | None:
    coords = {str(name): variable for name, variable in obj.coords.variables.items()}
    criteria = coordinate_criteria[kind].items()
    found = [
        name
        for name, variable in coords.items()
        if any(str(variable.attrs.get(key)) in allowed for key, allowed in criteria)
    ] or [name for name in coords if name.lower() in _NAMES[kind]]
    # Labels of masks and of model outputs can repeat the grid's attributes: the grid comes first.
    found = [name for name in found if not name.startswith(("output_", "baseline_"))]
    return max(found, key=lambda name: coords[name].ndim > 0, default=None)

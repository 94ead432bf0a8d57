"""Panels of places: a grid as an image, or stations as dots."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import xarray as xr

from xrise import cf
from xrise.plotting import grids, labels
from xrise.plotting.marks import Axis, Dots, Image, Mark, Notes, Panel, Scale

_FLATTEST, _TALLEST = 1 / 6, 3
_MOST_NAMES = 20
_NO_VALUES = np.empty(0)


@dataclass(frozen=True)
class Map:
    """Where each cell of `dims`, flattened in that order, is drawn."""

    dims: tuple[str, ...]
    x: Axis
    y: Axis
    aspect: float
    data: Image | Dots
    geographic: bool
    overlays: tuple[Mark, ...] = ()

    def panel(self, title: str, values: np.ndarray, scale: Scale) -> Panel:
        marks = [replace(self.data, values=values), *self.overlays]
        return Panel(title, self.x, self.y, marks, self.aspect, scale)

    def named(self, x: np.ndarray, y: np.ndarray, names: Sequence[str]) -> tuple[Notes, ...]:
        """Names above their places, or below where a neighbour just to the north is in the way."""
        east, north = (x - x[:, None]) / np.ptp(self.x.limits), y - y[:, None]
        crowded = ((abs(east) < 0.25) & (north > 0) & (north < 0.1 * np.ptp(self.y.limits))).any(1)
        return tuple(
            Notes(x[side], y[side], np.array(names)[side].tolist(), lift)
            for side, lift in ((~crowded, 16), (crowded, -16))
            if side.any()
        )


def find(array: xr.DataArray, dims: Sequence[str], pixels: int = grids.MOST_PIXELS) -> Map | None:
    """The map over some of `dims`: by latitude and longitude, or else over the last two."""
    lon, lat = cf.longitude(array), cf.latitude(array)
    if lon and lat and array[lon].ndim and array[lat].ndim:
        own = tuple(dict.fromkeys(map(str, array[lat].dims + array[lon].dims)))
        if set(own) <= set(dims) and len(own) <= 2:
            return _geographic(array[lon], array[lat], own, pixels)
    if len(dims) < 2:
        return None
    y_dim, x_dim = sorted(dims[-2:], key=lambda dim: (dim in ("x", lon)) - (dim in ("y", lat)))
    (x, x_ticks), (y, y_ticks) = _positions(array[x_dim]), _positions(array[y_dim])
    raster = grids.rectilinear(grids.unwrap(x) if x_dim == lon else x, y, pixels)
    across, up = (
        Axis(labels.identifier(dim, key), labels.with_units(dim, array[dim]), limits, ticks)
        for dim, key, limits, ticks in [
            (x_dim, "x", raster.x, x_ticks),
            (y_dim, "y", raster.y, y_ticks),
        ]
    )
    # Sides in the same units, or both counted in cells, are drawn to the same scale.
    alike = labels.units(array[x_dim]) == labels.units(array[y_dim])
    alike &= 1 / 3 < (np.ptp(raster.x) / x.size) / (np.ptp(raster.y) / y.size) < 3
    aspect = np.ptp(raster.y) / np.ptp(raster.x) if alike else 0.6
    aspect = float(np.clip(aspect, _FLATTEST, _TALLEST))
    return Map((y_dim, x_dim), across, up, aspect, Image(_NO_VALUES, raster), False)


def _geographic(lon: xr.DataArray, lat: xr.DataArray, dims: tuple[str, ...], pixels: int) -> Map:
    if lon.ndim + lat.ndim > 2:
        lon, lat = (side.transpose(*dims) for side in xr.broadcast(lon, lat))
    x, y = grids.unwrap(lon.values.astype(float)), lat.values.astype(float)
    data: Image | Dots
    if len(dims) == 1:
        data = Dots(_NO_VALUES, x, y, labels.entries(lon[dims[0]]))
        margin = 0.15 * max(np.nanmax(side) - np.nanmin(side) for side in (x, y)) or 1
        across, up = ((np.nanmin(side) - margin, np.nanmax(side) + margin) for side in (x, y))
        up = max(up[0], -90), min(up[1], 90)
    else:
        raster = grids.rectilinear(x, y, pixels) if x.ndim == 1 else grids.curvilinear(x, y)
        data, across, up = Image(_NO_VALUES, raster), raster.x, raster.y
    true = np.ptp(up) / np.ptp(across) / np.cos(np.deg2rad(np.mean(up)))
    aspect = float(np.clip(true, _FLATTEST, _TALLEST))
    x_label = "longitude (°E), stretched" if aspect < true else "longitude (°E)"
    y_label = "lat. (°N),\nstretched" if aspect > true else "latitude (°N)"
    x_axis = Axis(labels.identifier(lon.name, "lon"), x_label, across)
    y_axis = Axis(labels.identifier(lat.name, "lat"), y_label, up)
    found = Map(dims, x_axis, y_axis, aspect, data, True)
    if isinstance(data, Dots) and x.size <= _MOST_NAMES and lon[dims[0]].dtype.kind in "OSUT":
        return replace(found, overlays=found.named(x, y, data.names))
    return found


def _positions(coordinate: xr.DataArray) -> tuple[np.ndarray, dict[int, str]]:
    """Distinct numbers stand at their value, and other labels in their order."""
    values = coordinate.values
    if values.dtype.kind in "iuf" and np.unique(values[np.isfinite(values)]).size == values.size:
        return values.astype(float), {}
    return np.arange(values.size, dtype=float), labels.ticks(labels.entries(coordinate))

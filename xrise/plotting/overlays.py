"""Put the user's points and outlines on a map."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from xrise.plotting import labels, maps
from xrise.plotting.maps import Map
from xrise.plotting.marks import Image, Mark, Pins, Stroke

Points = Mapping[str, tuple[float, float]]


def add(base: Map, grid: xr.DataArray, points: Points | None, outline: Any) -> Map:
    """The map of `grid` with named points and outlines on top."""
    marks: list[Mark] = []
    if outline is not None:
        rings = [np.vstack([ring, [np.nan] * 2]) for ring in _rings(outline, base, grid)]
        x, y = np.vstack([np.empty((0, 2)), *rings]).T
        x = _onto(base, x)
        jumps = np.flatnonzero(base.geographic & (abs(np.diff(x)) > 180)) + 1
        x, y = np.insert(x, jumps, np.nan), np.insert(y, jumps, np.nan)
        marks += [Stroke(x, y, "white", 2.8), Stroke(x, y)]
    if points:
        if not isinstance(points, Mapping) or any(np.shape(p) != (2,) for p in points.values()):
            raise ValueError("points must map names to positions, as in {'well': (lon, lat)}.")
        x, y = np.array(list(points.values()), dtype=float).T
        x = _onto(base, x)
        marks += [Pins(x, y), *base.named(x, y, [labels.shorten(name) for name in points])]
    return replace(base, overlays=(*base.overlays, *marks))


def _onto(base: Map, x: np.ndarray) -> np.ndarray:
    """Longitudes in the map's own convention."""
    turns = np.round((x - np.mean(base.x.limits)) / 360.001) if base.geographic else 0
    return x - 360 * turns


def _rings(outline: Any, base: Map, grid: xr.DataArray) -> Iterator[np.ndarray]:
    outline = getattr(outline, "__geo_interface__", outline)
    if isinstance(outline, xr.DataArray):
        yield _border(outline, base, grid)
    elif isinstance(outline, Mapping) and "type" in outline:
        for key in ("features", "geometries", "geometry", "coordinates"):
            yield from _rings(outline.get(key) or [], base, grid)
    elif not isinstance(outline, list | tuple | np.ndarray):
        raise ValueError(
            "outline must be a boolean DataArray, a sequence of (lon, lat) vertices, a GeoJSON "
            f"shape or a list of those, but it holds a {type(outline).__name__}."
        )
    elif len(outline) and _is_vertex(outline[0]):
        yield np.array(outline, dtype=float)[:, :2]
    else:
        for part in outline:
            yield from _rings(part, base, grid)


def _is_vertex(item: Any) -> bool:
    sized = isinstance(item, list | tuple | np.ndarray) and len(item) in (2, 3)
    return sized and all(isinstance(value, int | float | np.number) for value in item)


def _border(region: xr.DataArray, base: Map, grid: xr.DataArray) -> np.ndarray:
    """The cell edges between True and False, as segments parted by NaN."""
    region = region.squeeze()
    if not region.coords and all(grid.sizes.get(dim) == n for dim, n in region.sizes.items()):
        region = region.assign_coords(
            {name: c for name, c in grid.coords.items() if set(c.dims) <= set(region.dims)}
        )
    own = maps.find(region, list(map(str, region.dims))) if region.ndim == 2 else None
    if region.dtype != bool or own is None or own.geographic != base.geographic:
        raise ValueError(
            f"An outline given as a DataArray must be boolean, with coordinates like the map's "
            f"{base.x.name!r} and {base.y.name!r}, but it is {region.dtype} over {region.dims}. "
            "Make one with a comparison, such as elevation > 1000."
        )
    assert isinstance(own.data, Image)
    raster = own.data.raster
    inside = np.pad(raster.paint(region.transpose(*own.dims).values.ravel(), False), 1)
    x, y = np.linspace(*raster.x, inside.shape[1] - 1), np.linspace(*raster.y, len(inside) - 1)
    row, column = np.nonzero(inside[1:-1, 1:] != inside[1:-1, :-1])
    upright = [x[column], y[row], x[column], y[row + 1]]
    row, column = np.nonzero(inside[1:, 1:-1] != inside[:-1, 1:-1])
    level = [x[column], y[row], x[column + 1], y[row]]
    segments = np.hstack([upright, level]).T
    return np.pad(segments, [(0, 0), (0, 2)], constant_values=np.nan).reshape(-1, 2)

"""Lay any two-dimensional grid out as an image, so that every output draws it the same way."""

import numpy as np
from scipy.spatial import KDTree

from xrise.plotting.marks import Raster, midpoints

MOST_PIXELS = 1440
_RESAMPLED_PIXELS = 640


def unwrap(longitude: np.ndarray) -> np.ndarray:
    """Join a region that the seam cuts in two. Other longitudes keep their convention."""
    known = np.unique(longitude[np.isfinite(longitude)])
    gaps = np.diff(known)
    if not gaps.size or gaps.max() <= 1.5 * max(known[0] + 360 - known[-1], np.median(gaps)):
        return longitude
    joined = np.where(longitude <= known[gaps.argmax()], longitude + 360, longitude)
    return joined - 360 if np.nanmax(joined) >= 360 else joined


def rectilinear(x: np.ndarray, y: np.ndarray, pixels: int) -> Raster:
    """A grid with a coordinate along each side, in any order and with any spacing."""
    (columns, x_limits), (rows, y_limits) = _side(x, pixels), _side(y, pixels)
    return Raster(rows[:, None] * x.size + columns, x_limits, y_limits)


def curvilinear(longitude: np.ndarray, latitude: np.ndarray) -> Raster:
    """A grid with 2-D coordinates. Each pixel shows the cell nearest to it on the sphere."""
    # A ring of made-up cells claims the pixels beyond the grid's edge.
    centres = np.pad(
        _on_sphere(longitude, latitude), [(1, 1), (1, 1), (0, 0)], "reflect", reflect_type="odd"
    )
    centres /= np.linalg.norm(centres, axis=-1, keepdims=True)
    cells = np.pad(np.arange(latitude.size).reshape(latitude.shape), 1, constant_values=-1)
    steps = [np.linalg.norm(np.gradient(centres, axis=i), axis=-1) for i in (0, 1)]
    known = np.isfinite(centres).all(axis=-1)
    # Where the grid closes on itself, as a global one does, the ring lies on real cells.
    ring = known & (cells < 0)
    gap, _ = KDTree(centres[known & ~ring], balanced_tree=False).query(centres[ring])
    known[ring] = gap > 0.6 * np.fmin(*steps)[ring]

    x, y = _extent(longitude, -np.inf, np.inf), _extent(latitude, -90, 90)
    x = (x[0], min(x[1], x[0] + 360))
    across, up = (midpoints(limits, _RESAMPLED_PIXELS) for limits in (x, y))
    reach = float(np.nanmax(np.hypot(*steps)))
    _, nearest = KDTree(centres[known], balanced_tree=False).query(
        _on_sphere(*np.meshgrid(across, up)), distance_upper_bound=reach, workers=-1
    )
    return Raster(np.append(cells[known], -1)[nearest], x, y)


def _side(centres: np.ndarray, pixels: int) -> tuple[np.ndarray, tuple[float, float]]:
    order = np.argsort(centres)
    padded = np.pad(centres[order], 1, "reflect", reflect_type="odd")
    edges = (padded[1:] + padded[:-1]) / 2
    limits = float(edges[0]), float(edges[-1])
    even = np.allclose(edges, np.linspace(*limits, edges.size), 0, np.diff(edges).mean() / 50)
    count = centres.size if even else max(_RESAMPLED_PIXELS, 2 * centres.size)
    return order[np.searchsorted(edges, midpoints(limits, min(count, pixels))) - 1], limits


def _extent(values: np.ndarray, least: float, most: float) -> tuple[float, float]:
    margin = sum(np.nanmedian(abs(np.diff(values, axis=i))) for i in (0, 1)) / 2
    low, high = np.nanmin(values) - margin, np.nanmax(values) + margin
    return float(max(low, least)), float(min(high, most))


def _on_sphere(longitude: np.ndarray, latitude: np.ndarray) -> np.ndarray:
    lon, lat = np.deg2rad(longitude), np.deg2rad(latitude)
    return np.stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)], axis=-1)

"""Read from a video's coordinates which cells are neighbours."""

from collections.abc import Hashable

import numpy as np

from xrise import cf
from xrise.masking.axes import Axis

_LIST_NAMES = {"station", "site", "location", "gauge", "basin", "member", "realization"}


def axis_of(obj: cf.Labelled, dim: Hashable) -> Axis:
    name, rank = str(dim), np.arange(obj.sizes[dim])
    if _is_list(obj, dim):
        return Axis(name, rank, ordered=False)
    lat, lon = cf.latitude(obj), cf.longitude(obj)
    if lon and dim in obj.coords.variables[lon].dims and len(rank) > 2:
        longitude = obj.coords.variables[lon]
        middle = {other: size // 2 for other, size in longitude.sizes.items() if other != dim}
        degrees = longitude.isel(middle).values.astype(float)
        if longitude.ndim == 1 and not cf.is_time(obj, dim):
            rank = _rank_eastwards(degrees)
        return Axis(name, rank, _period(degrees[np.argsort(rank)]))
    labels = obj.coords.variables.get(dim)
    if labels is not None and (dim == lat or cf.holds_dates(labels)):
        index = obj.indexes[dim]
        if not index.is_monotonic_decreasing:
            rank = np.argsort(index.argsort(kind="stable"))
    return Axis(name, rank)


def _is_list(obj: cf.Labelled, dim: Hashable) -> bool:
    """Whether the order along `dim` means nothing, as for stations."""
    if cf.is_time(obj, dim):
        return False
    coords = obj.coords.variables
    if dim in coords and coords[dim].dtype.kind not in "iuf":
        return True
    located = [
        name and coords[name].dims == (dim,) for name in (cf.latitude(obj), cf.longitude(obj))
    ]
    identified = any("cf_role" in c.attrs and c.dims == (dim,) for c in coords.values())
    return all(located) or identified or str(dim).lower().removesuffix("s") in _LIST_NAMES


def _steps(degrees: np.ndarray) -> np.ndarray:
    return (np.diff(degrees) + 180) % 360 - 180


def _rank_eastwards(degrees: np.ndarray) -> np.ndarray:
    """Each longitude's place from the west, where a region was cut out across a grid's seam."""
    steps = _steps(degrees)
    order = np.argsort(degrees % 360, kind="stable")
    gaps = np.diff(degrees[order] % 360, append=degrees[order[0]] % 360 + 360)
    one_way = (steps > 0).all() or (steps < 0).all()
    jumps_the_widest_gap = np.abs(steps).max() > max(0.99 * gaps.max(), 1.5 * np.median(abs(steps)))
    if one_way and not jumps_the_widest_gap:
        return np.arange(len(degrees))
    return np.argsort(np.roll(order, -1 - gaps.argmax()))


def _period(degrees: np.ndarray) -> int | None:
    """The cells in a full circle of longitudes. Some grids repeat their first columns."""
    steps = _steps(degrees)
    if not ((steps > 0).all() or (steps < 0).all()):
        return None
    travelled = np.abs(steps).cumsum()
    step = np.median(np.abs(steps))
    if 360 - travelled[-1] > 1.5 * step:
        return None
    return 1 + int((travelled < 360 - step / 2).sum())

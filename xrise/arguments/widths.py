"""Turn `sigma`, in cells or as a length, into the factors of a Gaussian bump."""

import re
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from xrise import cf
from xrise.masking.axes import Axis
from xrise.masking.factors import EARTH_RADIUS_KM, Box, Factor, Line, Sphere
from xrise.masking.methods import Sigma, is_length

_KILOMETRES = {"km": 1.0, "m": 1e-3} | {
    f"{prefix}{metre}{plural}": scale
    for prefix, scale in (("", 1e-3), ("kilo", 1.0))
    for metre in ("metre", "meter")
    for plural in ("", "s")
}


def sigma_by_dim(obj: cf.Labelled, axes: Sequence[Axis], sigma: Sigma) -> dict[str, float | str]:
    """Sigma for each axis. Lists, such as stations, have none unless they are given one."""
    names = [axis.name for axis in axes]
    default = {axis.name: max(0.75, axis.size / 13) for axis in axes if axis.ordered}
    given: dict[str, Any]
    if isinstance(sigma, Mapping):
        given = {dim: width for key, width in sigma.items() for dim in _dims_of(obj, key)}
    elif is_length(sigma):
        is_distance = _kilometres(sigma) is not None
        fits = _horizontal(obj) if is_distance else [d for d in names if cf.is_time(obj, d)]
        given = {dim: sigma for dim in names if dim in fits}
        if not given:
            raise ValueError(
                f"sigma is {sigma!r}, but none of {tuple(names)} has "
                f"{'latitudes and longitudes' if is_distance else 'dates'}. Give sigma in cells, "
                "or as a mapping by dimension."
            )
    else:
        given = {} if sigma is None else dict.fromkeys(default, sigma)
    widths = default | given
    return {dim: _plain(widths[dim]) for dim in names if dim in widths}


def gaussian_factors(
    obj: cf.Labelled, axes: Sequence[Axis], sigma: Mapping[str, float | str]
) -> list[Factor]:
    factors: list[Factor] = []
    for axis in axes:
        width = sigma.get(axis.name)
        if any(axis in factor.axes for factor in factors):
            continue
        if width is None:
            factors.append(Box(axis))
        elif not isinstance(width, str):
            factors.append(Line(axis, width))
        elif cf.is_time(obj, axis.name):
            factors.append(_duration(obj, axis, width))
        elif axis.name in _located(obj) and _kilometres(width):
            factors.append(_on_sphere(obj, axes, sigma, width))
        else:
            factors.append(_in_own_units(obj, axis, width))
    return factors


def _duration(obj: cf.Labelled, axis: Axis, width: str) -> Line:
    try:
        seconds = pd.Timedelta(width).total_seconds() if _split(width)[1] else 0.0
    except ValueError:
        seconds = 0.0
    if not seconds > 0:
        raise ValueError(
            f"sigma for {axis.name!r} is {width!r}, which is not a fixed duration above 0. "
            'Write it like "56D" or "6h"; months and years vary, so give those in days. '
            'A distance is written like "10km".'
        )
    dates = cf.dates(obj, axis.name)
    times = (obj[axis.name] if dates is None else dates).transpose(..., axis.name).values
    # Windows of months differ a little in their spacing, and share one set of masks.
    positions = cf.elapsed(times).reshape(-1, axis.size).mean(axis=0)
    return _line(axis, seconds, positions)


def _on_sphere(
    obj: cf.Labelled, axes: Sequence[Axis], sigma: Mapping[str, float | str], width: str
) -> Factor:
    located, kilometres = _located(obj), _kilometres(width) or 0.0
    spanned = tuple(axis for axis in axes if axis.name in located)
    for axis in spanned:
        if _kilometres(sigma.get(axis.name)) != kilometres:
            raise ValueError(
                f"sigma is {width!r} along one horizontal dimension but {sigma.get(axis.name)!r} "
                f"along {axis.name!r}. A distance on the sphere is the same in all directions: "
                f"give {width!r} for each of {located}."
            )
    names = [axis.name for axis in spanned]
    lat, lon = (obj.coords.variables.get(n) for n in (cf.latitude(obj), cf.longitude(obj)))
    if (
        lat is not None
        and [lat.dims] == [tuple(names)]
        and (lon is None or names[0] not in lon.dims)
    ):
        return _line(spanned[0], kilometres, np.radians(lat.values) * EARTH_RADIUS_KM)
    if lat is None or lon is None or any(obj.sizes[d] > 1 for d in located if d not in names):
        raise ValueError(
            f"sigma in kilometres along {tuple(names)} needs a latitude and a longitude that vary "
            "along explained dimensions only. Explain both horizontal dimensions, or give sigma "
            "in cells."
        )
    lat, lon = (
        c.isel({d: 0 for d in c.dims if d not in names}).set_dims(names) for c in (lat, lon)
    )
    if not (np.abs(lat.values) <= 90.001).all() or not np.isfinite(lon.values).all():
        raise ValueError(
            "sigma in kilometres needs a latitude and a longitude, in degrees, for every cell, but "
            "some are missing or out of range. Fill them in, or give sigma in cells."
        )
    return Sphere(spanned, lat.values, lon.values, kilometres)


def _in_own_units(obj: cf.Labelled, axis: Axis, width: str) -> Line:
    """Along a projected or vertical coordinate, such as metres or hectopascals."""
    number, unit = _split(width)
    own = obj[axis.name].attrs.get("units")
    if unit in _KILOMETRES and own in _KILOMETRES:
        number, unit = number * _KILOMETRES[unit] / _KILOMETRES[own], own
    if unit != own or not number > 0:
        raise ValueError(
            f"sigma for {axis.name!r} is {width!r}, which is not a length above 0 in the units of "
            f"that dimension ({own or 'it has none'}). Give a number of cells instead."
        )
    return _line(axis, number, obj[axis.name].values)


def _line(axis: Axis, sigma: float, positions: np.ndarray) -> Line:
    if not np.isfinite(positions).all():
        raise ValueError(f"Some labels of {axis.name!r} are missing, so give its sigma in cells.")
    return Line(axis, sigma, positions.astype(float)[np.argsort(axis.rank)])


def _located(obj: cf.Labelled) -> tuple[Hashable, ...]:
    """The dimensions along which latitude or longitude vary."""
    names = (cf.latitude(obj), cf.longitude(obj))
    dims = (dim for name in names if name for dim in obj.coords.variables[name].dims)
    return tuple(dict.fromkeys(dims))


def _horizontal(obj: cf.Labelled) -> Sequence[Hashable]:
    in_metres = [dim for dim in obj.dims if obj[dim].attrs.get("units") in _KILOMETRES]
    projected = [
        dim
        for dim in in_metres
        if {str(dim).upper(), obj[dim].attrs.get("axis")} & {"X", "Y"}
        or str(obj[dim].attrs.get("standard_name")).startswith("projection_")
    ]
    return _located(obj) or projected


def _dims_of(obj: cf.Labelled, key: str) -> list[str]:
    """A key of sigma is a dimension, or a latitude or longitude that stands for its dimensions."""
    if key in obj.dims:
        return [key]
    if key in (cf.latitude(obj), cf.longitude(obj)):
        return [str(dim) for dim in obj[key].dims]
    raise ValueError(
        f"sigma names {key!r}, which is not a dimension. Choose from {tuple(obj.dims)}."
    )


def _plain(width: Any) -> float | str:
    """A width in a form that JSON can hold."""
    if not is_length(width):
        return float(width)
    return width if isinstance(width, str) else f"{pd.Timedelta(width).total_seconds()}s"


def _split(width: str) -> tuple[float, str]:
    match = re.fullmatch(r"\s*(\d*\.?\d+(?:e[+-]?\d+)?)\s*(.*?)\s*", width)
    return (float(match[1]), match[2]) if match else (np.nan, width)


def _kilometres(width: Any) -> float | None:
    number, unit = _split(width) if isinstance(width, str) else (0.0, "")
    return number * _KILOMETRES[unit] if unit in _KILOMETRES else None

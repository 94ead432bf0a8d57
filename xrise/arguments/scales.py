"""A value for each variable: given by the user, or else a statistic of the whole array."""

from collections.abc import Collection, Mapping, Sequence
from functools import partial
from numbers import Real
from typing import Any, Literal

import numpy as np
import xarray as xr

from xrise.arguments.roles import Roles
from xrise.graph.sources import Source, each
from xrise.graph.streaming import in_memory
from xrise.graph.tiling import Positions, Tiling

DIM = "input_variable"

Name = Literal["amplitude", "baseline"]


def by_channel(roles: Roles, name: str, setting: Any) -> dict[int, Any]:
    """A setting that is one value for all variables, or a mapping for some."""
    if isinstance(setting, Mapping):
        return {roles.channel(label, name): value for label, value in setting.items()}
    return {} if setting is None else dict.fromkeys(range(len(roles.labels)), setting)


def for_each_variable(
    video: xr.Variable, roles: Roles, name: Name, setting: Any, needed: Collection[int]
) -> xr.Variable:
    """The amplitude or baseline over `DIM`. It is lazy if the video is, and NaN where unneeded."""
    given = by_channel(roles, name, setting)
    if not all(isinstance(value, Real) and np.isfinite(float(value)) for value in given.values()):
        raise ValueError(
            f"{name} is {setting!r}. It must be a finite number, a mapping of those by variable"
            f"{' or a DataArray' if name == 'baseline' else ''}."
        )
    values = np.array([given.get(c, np.nan) for c in range(len(roles.labels))], float)
    channels = sorted(set(needed) - given.keys())
    if not channels:
        return xr.Variable(DIM, values)
    axis = roles.instance.index(roles.variable) if roles.variable else None
    moments = partial(_each_moments, axis, channels)
    merge = partial(_merge, name, values, {c: roles.labels[c] for c in channels})
    samples = roles.shape(roles.sample)
    if in_memory(video):
        data = video.transpose(*roles.sample, ...).values
        instances = [data[place] for place in np.ndindex(*samples.values())]
        return xr.Variable(DIM, merge({}, moments({}, instances))[name])
    source = Source.split(video, roles.sample)
    lazy = each("moments", moments, Tiling.of(samples, source.together), source)
    scale = each("scale", merge, Tiling.of({}), lazy)
    return xr.Variable(DIM, scale.field(name, [DIM], {DIM: len(values)}, float))


def _each_moments(
    axis: int | None, channels: Sequence[int], tile: Positions, videos: Sequence[np.ndarray]
) -> np.ndarray:
    return np.stack([_moments(axis, channels, video) for video in videos])


def _moments(axis: int | None, channels: Sequence[int], video: np.ndarray) -> np.ndarray:
    """Each channel's count, mean, sum of squared deviations, least and greatest value."""
    planes = video[None] if axis is None else np.moveaxis(video, axis, 0)
    moments = np.tile([0, 0, 0, np.inf, -np.inf], (len(channels), 1))
    for row, channel in zip(moments, channels, strict=True):
        values = planes[channel].astype(float, order="C").ravel()
        if not np.isfinite(values.sum()):
            values = values[np.isfinite(values)]
        if values.size:
            row[:2], row[3:] = (values.size, values.mean()), (values.min(), values.max())
            row[2] = np.square(np.subtract(values, row[1], out=values), out=values).sum()
    return moments


def _merge(
    name: Name, values: np.ndarray, labels: Mapping[int, Any], tile: Positions, parts: Any
) -> dict[str, np.ndarray]:
    moments = np.concatenate(parts, None).reshape(-1, len(labels), 5)
    count, mean, squares, least, greatest = moments.T
    values = values.copy()
    for i, (channel, label) in enumerate(labels.items()):
        which = "The video" if label is None else f"Variable {label!r}"
        if not count[i].any():
            raise ValueError(f"{which} has only missing values. Leave it out with variables=.")
        values[channel] = overall = np.average(mean[i], weights=count[i])
        if name == "amplitude":
            if least[i].min() == greatest[i].max():
                raise ValueError(
                    f"{which} is constant ({least[i].min():g}), so its standard deviation cannot "
                    "be the amplitude. Give one, as in method=xrise.Gaussian(amplitude="
                    f"{1.0 if label is None else {label: 1.0}}), or leave it out with variables=."
                )
            between = count[i] * (mean[i] - overall) ** 2
            values[channel] = np.sqrt((squares[i] + between).sum() / count[i].sum())
    return {name: values}

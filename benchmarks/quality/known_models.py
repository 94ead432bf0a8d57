"""Synthetic models whose true sensitivity and true contributions are known.

Each is a sum of one term for each value, so a value's contribution is its term, less that term at
the baseline of 0.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import xarray as xr
from common import blob, smooth_noise, weighted_sum

import xrise


class Case(NamedTuple):
    """`variables` names one group. `gradient` and `contribution` are functions of a video."""

    video: xr.DataArray
    model: object
    variables: dict[str, list[str]]
    gradient: Callable[[xr.DataArray], xr.DataArray]
    contribution: Callable[[xr.DataArray], xr.DataArray] | None = None
    inputs: tuple = ()


SIZES = {"time": 26, "lat": 10, "lon": 14}
FRAME = xr.DataArray(np.arange(SIZES["time"]), dims="time")
TRACK = {"lat": 4.5 + 3 * np.sin(FRAME / 4), "lon": 1 + 0.44 * FRAME}


def cases(samples: int) -> dict[str, Case]:
    video = smooth_noise(0, sample=samples, **SIZES).expand_dims(variable=["prec"], axis=-1)
    grid = video.isel(sample=0, drop=True)
    moving = blob(grid, lat=(TRACK["lat"], 1), lon=(TRACK["lon"], 1))
    basin = blob(grid, time=(19, 4), lat=(6, 1.5), lon=(4, 2))
    stripes = basin * (-1) ** grid["lon"]

    def additive(weights: xr.DataArray, term=lambda x: x, slope=xr.ones_like) -> Case:
        model, rain = weighted_sum(weights, term), {"rain": ["prec"]}
        return Case(video, model, rain, lambda x: slope(x) * weights, lambda x: term(x) * weights)

    def by_rain(x: xr.DataArray) -> xr.DataArray:
        return xrise.datasets.sensitivity(x) * (x["variable"] == "prec")

    return {
        "Catchment": Case(
            xrise.datasets.catchment(samples),
            xrise.datasets.discharge,
            {"rain": ["prec"]},
            by_rain,
            lambda x: by_rain(x) * x,
        ),
        "Moving source": additive(moving),
        "Saturating": additive(basin, lambda x: np.tanh(2 * x), lambda x: 2 / np.cosh(2 * x) ** 2),
        "Stripes": additive(stripes),
    }

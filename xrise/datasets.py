"""A synthetic mountain catchment whose true sensitivity is known.

Storms cross a small grid from west to east. What falls on the source area reaches the river within
weeks if it is rain, and months later if it is snow. The rest of the grid drains elsewhere.
"""

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

WINDOW = 52
"""Weeks of weather in one instance."""

_LAT = 45.0625 + 0.125 * np.arange(8)
_LON = 7.0625 + 0.125 * np.arange(10)
_ROW, _COLUMN = np.indices((_LAT.size, _LON.size))
_SOURCE = ((_ROW - 4.8) / 1.7) ** 2 + ((_COLUMN - 2.7) / 2.1) ** 2 <= 1
_ELEVATION_KM = 0.3 + 2.2 * np.exp(-(((_ROW - 5) / 6) ** 2) - ((_COLUMN - 2) / 6) ** 2)

_CELL_AREA_M2 = 136e6
_SECONDS_IN_WEEK = 7 * 86400
_RECESSION_WEEKS = 3.0
_FREEZING_POINT, _MELTING_POINT, _TRANSITION = 1.0, 4.0, 1.5  # °C
_FASTEST_MELT = 0.6  # share of the snowpack in one week


def weather(weeks: int = 520, *, seed: int = 0) -> xr.Dataset:
    """A weekly record of ``prec`` (mm) and ``temp`` (°C) on 8 latitudes by 10 longitudes."""
    rng = np.random.default_rng(seed)
    time = pd.date_range("2015-05-24", periods=weeks, freq="7D")
    dims = ("time", "lat", "lon")
    prec_attrs = {
        "standard_name": "lwe_thickness_of_precipitation_amount",
        "long_name": "Weekly precipitation",
        "units": "mm",
    }
    temp_attrs = {"standard_name": "air_temperature", "long_name": "Temperature", "units": "degC"}
    return xr.Dataset(
        {
            "prec": (dims, _storms(weeks, rng).astype("float32"), prec_attrs),
            "temp": (dims, _temperature(time, rng).astype("float32"), temp_attrs),
        },
        coords={"time": ("time", time, {"standard_name": "time", "axis": "T"}), **_grid()},
        attrs={"Conventions": "CF-1.11", "title": "Weather over a synthetic catchment"},
    )


def catchment(samples: int = 4, *, seed: int = 0) -> xr.DataArray:
    """Instances for `discharge`, over ``(sample, time, lat, lon, variable)``.

    Each is a year of `weather`. The first ends in May, as the snow melts, and each of the others
    a season later.
    """
    season = WINDOW // 4
    record = weather(WINDOW + season * (samples - 1), seed=seed)
    lag = np.arange(1 - WINDOW, 1)
    ends = WINDOW - 1 + season * np.arange(samples)
    weeks = xr.DataArray(ends[:, None] + lag, dims=("sample", "time"))
    video = record.to_dataarray().rename(time="date").isel(date=weeks)
    video = video.assign_coords(sample=record["time"].values[ends], time=lag)
    return video.transpose("sample", "time", "lat", "lon", "variable").drop_attrs(deep=False)


def source_area() -> xr.DataArray:
    """True in the cells that drain to the river. No other cell affects `discharge`."""
    attrs = {"long_name": "Source area"}
    return xr.DataArray(_SOURCE.copy(), _grid(), ("lat", "lon"), "source_area", attrs)


def discharge(batch: NDArray) -> NDArray:
    """The river's flow in m3 s-1, in the last week of each video.

    `batch` has the shape ``(batch, time, lat, lon, variable)``, with any number of weeks.
    """
    prec, temp = _on_source(batch)
    rain, melt = _rain_share(temp), _melt_share(temp)
    runoff = rain * prec + melt * _snowpack(prec, rain, melt)
    return _routing(len(prec)) @ runoff.sum(axis=-1)


def sensitivity(video: xr.DataArray) -> xr.DataArray:
    """The exact derivative of `discharge` by each value of `video`, in m3 s-1 per mm or per °C."""
    ordered = video.transpose(..., "time", "lat", "lon", "variable")
    batch = ordered.values.astype("float64").reshape(-1, *ordered.shape[-4:])
    prec, temp = _on_source(batch)
    rain, melt = _rain_share(temp), _melt_share(temp)
    routing = _routing(len(prec))[:, None, None]

    # What a millimetre adds to the flow if it runs off now, or if it is still snow after this week.
    kept = np.zeros_like(prec)
    for week in range(len(prec) - 1, 0, -1):
        kept[week - 1] = melt[week] * routing[week] + (1 - melt[week]) * kept[week]
    as_snow = melt * routing + (1 - melt) * kept

    by_prec = rain * routing + (1 - rain) * as_snow
    by_rain_share = prec * (routing - as_snow) * rain * (1 - rain)
    by_melt_share = (
        _snowpack(prec, rain, melt) * (routing - kept) * melt * (1 - melt / _FASTEST_MELT)
    )
    by_temp = (by_rain_share + by_melt_share) / _TRANSITION

    gradient = np.zeros_like(batch)
    gradient[:, :, _SOURCE] = np.stack([by_prec, by_temp], axis=-1).swapaxes(0, 1)
    labelled = xr.DataArray(gradient.reshape(ordered.shape), ordered.coords, ordered.dims)
    return labelled.transpose(*video.dims).rename("sensitivity")


def _grid() -> dict[str, tuple]:
    return {
        "lat": ("lat", _LAT, {"standard_name": "latitude", "units": "degrees_north", "axis": "Y"}),
        "lon": ("lon", _LON, {"standard_name": "longitude", "units": "degrees_east", "axis": "X"}),
    }


def _storms(weeks: int, rng: np.random.Generator) -> NDArray:
    lifetime = 6
    age = np.arange(lifetime)[:, None, None]
    prec = np.ones((weeks + 2 * lifetime, *_SOURCE.shape))
    for start in rng.integers(weeks + lifetime, size=weeks):
        row = rng.uniform(-1, _LAT.size) + rng.normal(0, 0.4) * (age - lifetime / 2)
        column = rng.uniform(-3, -0.5) + 2.5 * age
        distance = np.hypot(_ROW - row, _COLUMN - column)
        prec[start : start + lifetime] += rng.gamma(4, 12) * np.exp(-0.5 * (distance / 1.4) ** 2)
    prec = prec[lifetime:-lifetime]
    # Showers make neighbouring cells differ, or no network could learn which of them matter.
    return prec * rng.gamma(3, 1 / 3, prec.shape)


def _temperature(time: pd.DatetimeIndex, rng: np.random.Generator) -> NDArray:
    season = -11 * np.cos(2 * np.pi * (time.day_of_year.to_numpy() - 15) / 365.25)
    sea_level = 14 + season + rng.normal(0, 1.5, len(time))
    field = sea_level[:, None, None] - 6.5 * _ELEVATION_KM
    return field + rng.normal(0, 0.5, field.shape)


def _on_source(batch: NDArray) -> NDArray:
    """Precipitation and temperature of the source area, each over (time, batch, cell)."""
    if batch.shape[2:] != (*_SOURCE.shape, 2):
        raise ValueError(
            "The synthetic catchment takes the shape (batch, time, 8 latitudes, 10 longitudes, "
            f"2 variables), but was given {batch.shape}. Pass the whole grid, with 'prec' and "
            "'temp', in that order."
        )
    return np.ascontiguousarray(batch[:, :, _SOURCE].transpose(3, 1, 0, 2), dtype="float64")


def _rain_share(temp: NDArray) -> NDArray:
    return _warmer_than(_FREEZING_POINT, temp)


def _melt_share(temp: NDArray) -> NDArray:
    return _FASTEST_MELT * _warmer_than(_MELTING_POINT, temp)


def _warmer_than(threshold: float, temp: NDArray) -> NDArray:
    """A logistic step, in a form that cannot overflow."""
    return 0.5 + 0.5 * np.tanh((temp - threshold) / (2 * _TRANSITION))


def _snowpack(prec: NDArray, rain: NDArray, melt: NDArray) -> NDArray:
    """The snow that lies in each week, before that week's melt."""
    pack = (1 - rain) * prec
    for week in range(1, len(pack)):
        pack[week] += (1 - melt[week - 1]) * pack[week - 1]
    return pack


def _routing(weeks: int) -> NDArray:
    """The flow now that a millimetre of runoff from one cell gives, for each past week."""
    retained = np.exp(-1 / _RECESSION_WEEKS)
    share = (1 - retained) * retained ** np.arange(weeks)[::-1]
    return share * 1e-3 * _CELL_AREA_M2 / _SECONDS_IN_WEEK

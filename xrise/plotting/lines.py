"""Panels along one dimension: a line on dates with its seasons, a profile, or bars."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import xarray as xr

from xrise import cf
from xrise.plotting import labels
from xrise.plotting.marks import Axis, Band, Bars, Mark, Notes, Panel, Series, Spans, Stroke

_SEASONS = ("winter", "spring", "summer", "autumn")
_MONTHS = ("DJF", "MAM", "JJA", "SON")
_SHADES = np.array(["#e1ecf7", "#e9f4e3", "#fdf5d9", "#f8e6dc"])
_DAY = np.timedelta64(1, "D")
_HEADROOM = 0.2


@dataclass(frozen=True)
class Track:
    """Where the entries of one dimension lie along a horizontal axis."""

    axis: Axis
    x: np.ndarray
    names: list[str]
    hemisphere: int = 0  # 1 north, -1 south, 0 both or unknown

    @cached_property
    def order(self) -> np.ndarray:
        return np.argsort(self.x, kind="stable")

    def panel(self, title: str, values: np.ndarray, y: Axis, error: np.ndarray | None) -> Panel:
        """Values along the track, in a band of two errors. `y` must already hold the values."""
        low, high = y.limits
        if self.axis.ticks:
            bars = [Bars(values, self.x, self.names)]
            return Panel(title, self.axis, replace(y, limits=(low * 1.05, high * 1.05)), bars, 0.6)
        x, values = self.x[self.order], values[self.order]
        centre = np.nan_to_num(values)
        spread = 0 * centre if error is None else 2 * np.nan_to_num(error[self.order])
        if spread.any():
            title = labels.join([title, "band: ±2 errors"])
        high = max(high, float((centre + spread).max()))
        room = _HEADROOM * (high - low)
        marks: list[Mark] = [
            *(_seasons(x, self.hemisphere, high + 0.6 * room) if x.dtype.kind == "M" else ()),
            Band(x, np.maximum(centre - spread, low), centre + spread),
            Stroke(x[[0, -1]], np.zeros(2), "#888888", 0.8),
            Series(values, x, [self.names[i] for i in self.order]),
        ]
        return Panel(title, self.axis, replace(y, limits=(low * 1.05, high + room)), marks, 0.4)


def track(coordinate: xr.Variable, name: str, hemisphere: int = 0) -> Track:
    """Lay out dates, durations or numbers by their value, and anything else as categories."""
    names, values = labels.entries(coordinate), np.ravel(coordinate.values)
    key, label = labels.identifier(name, "x"), labels.with_units(name, coordinate)
    if values.size == 1 or not (cf.holds_dates(coordinate) or values.dtype.kind in "iufm"):
        x = np.arange(values.size)
        return Track(Axis(key, label, (-0.6, x.size - 0.4), labels.ticks(names)), x, names)
    if cf.holds_dates(coordinate):
        x = values.astype("M8[ms]") if values.dtype.kind == "M" else _place_dates(values)
        key, label = ("date", "") if x.dtype.kind == "M" else ("year", "year")
    elif values.dtype.kind == "m":
        x, label = values / _DAY, f"{labels.shorten(name)} (days)"
    else:
        x, names = values.astype(float), [f"{labels.shorten(name)} {text}" for text in names]
    return Track(Axis(key, label, (x.min(), x.max())), x, names, hemisphere)


def hemisphere(result: xr.Dataset) -> int:
    """1 if the data lie north of the equator, -1 if south, and 0 if on both sides or unknown."""
    name = cf.latitude(result)
    if name is None:
        return 0
    latitude = result[name].values
    return int((latitude > 0).any()) - int((latitude < 0).any())


def _place_dates(dates: np.ndarray) -> np.ndarray:
    """Put dates of any calendar on the ordinary one, or on decimal years beyond its range."""
    year, month, day, length = np.array(
        [
            (d.year, d.month - 1, d.day - 1 + (d.hour + d.minute / 60 + d.second / 3600) / 24, n)
            for d in dates
            for n in [getattr(d, "daysinmonth", 0)]
        ]
    ).T
    if year.min() < 1678 or year.max() > 2261:
        return year + (month + day / np.where(length, length, 31)) / 12
    months = ((year - 1970) * 12 + month).astype(int).astype("M8[M]")
    room = ((months + 1).astype("M8[D]") - months) / _DAY
    if (day >= room).any():  # 30 February: squeeze the month, so that the order holds
        day = day * room / np.maximum(length, room)
    return months + np.round(day * 86_400_000).astype("m8[ms]")


def _seasons(x: np.ndarray, hemisphere: int, height: float) -> tuple[Spans, Notes]:
    """Meteorological seasons, where the dates resolve them and they are few enough to read."""
    first, last = x[[0, -1]].astype("M8[M]").astype(int)
    months = np.arange(first - (first + 1) % 3, last + 1, 3)
    days = (x[-1] - x[0]) / _DAY
    if not 45 <= days <= 5 * 366 or days / (x.size - 1) > 93:
        months = months[:0]
    start, end = (np.clip(m.astype("M8[M]"), x[0], x[-1]) for m in (months, months + 3))
    season = ((months + 1) // 3 + 2 * (hemisphere < 0)) % 4
    share = (end - start) / _DAY / days
    named = share > 1 / 12 if days < 1000 else (share > 1 / 22) & (season % 2 == 0)
    names = [(_SEASONS if hemisphere else _MONTHS)[i] for i in season[named]]
    middle = (start + (end - start) / 2)[named]
    spans = Spans(start, end, _SHADES[season].tolist())
    return spans, Notes(middle, np.full(middle.size, height), names)

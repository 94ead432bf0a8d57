"""Decide which views a result of `explain` gets, and what they hold."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import dask
import numpy as np
import xarray as xr

from xrise import cf, settings
from xrise.labels import check_not_empty
from xrise.plotting import grids, labels, lines, loading, maps, overlays
from xrise.plotting.marks import Film, Panel, Scale, View

QUANTITIES = {"saliency": "YlGnBu", "effect": "RdBu_r", "saliency_error": "Purples"}
_FACTS = ("prediction", "noise")


class SaliencyScene:
    """Sorts dimensions into time, space and selectors, and reads one selection at a time."""

    def __init__(
        self,
        result: xr.Dataset,
        quantities: Sequence[str],
        points: overlays.Points | None = None,
        outline: Any = None,
        pixels: int = grids.MOST_PIXELS,
    ) -> None:
        recorded = settings.read(result)
        present = [name for name in QUANTITIES if name in result]
        if quantities[0] not in present:
            raise ValueError(f"Cannot draw {quantities[0]!r}. Choose a quantity from {present}.")
        self.hemisphere = lines.hemisphere(result)
        self.layers = _layers(result, [name for name in quantities if name in present])
        needed = {name for name, _ in self.layers.values()} | {*_FACTS}
        if "saliency" in quantities:
            needed.add("saliency_error")
        own_dims = result[quantities[0]].dims
        check_not_empty(result[quantities[0]])
        self.data = result[[name for name in result if name in needed]]
        self.data = self.data.squeeze([dim for dim in own_dims if result.sizes[dim] == 1])
        array = self.data[quantities[0]]

        self.explained = [str(dim) for dim in array.dims if dim in recorded["dims"]]
        self.time = next((dim for dim in self.explained if _is_time(array, dim)), None)
        places = [dim for dim in self.explained if dim != self.time]
        self.map = maps.find(array, places, pixels)
        self.space = self.map.dims if self.map else tuple(places)
        if self.map:
            self.map = overlays.add(self.map, array, points, outline)
        self.drawn = [dim for dim in (self.time, *self.space) if dim]

        self.variable_dim = recorded["variable_dim"]
        # Without a variable dimension, the array's own name says what was perturbed.
        self._sole = [] if self.variable_dim else [v for v in recorded["variables"] if v != "None"]
        self._separate = [self.variable_dim, *recorded["sample_dims"]]
        known = [self.variable_dim, *recorded["output_dims"], *recorded["dims"], *own_dims]
        # Selectors are in order of importance: a report that must leave some out cuts the last.
        named = [str(dim) for dim in dict.fromkeys(known) if dim not in recorded["sample_dims"]]
        self._named = [dim for dim in named + recorded["sample_dims"] if dim not in self.drawn]
        choices = {dim: labels.options(array[dim]) for dim in self._named if dim in array.dims}
        self.layer_dim = "member" if len(quantities) == 1 else "quantity"
        if self.layer_dim in array.dims:
            self.layer_dim += " shown"
        first = {dim: choices.pop(dim) for dim in [self.variable_dim] if dim in choices}
        layers = {self.layer_dim: list(self.layers)} if len(self.layers) > 1 else {}
        self.selectors = first | layers | choices
        self._computed: dict[tuple[int, ...], xr.Dataset] = {}
        self._lazy = loading.runs_model(self.data)

    def load(self, counts: Mapping[str, int], *others: xr.Dataset) -> list[xr.Dataset]:
        """Keep the first entries of each selector, and compute them along with `others`."""
        part = self.data.isel({d: slice(n) for d, n in counts.items() if d != self.layer_dim})
        self.data, *loaded = loading.load(part, *others)
        self._lazy = False
        return loaded

    def view(self, choice: Mapping[str, int]) -> View:
        layer = list(self.layers)[choice.get(self.layer_dim, 0)]
        name, member = self.layers[layer]
        where = {dim: i for dim, i in choice.items() if dim != self.layer_dim}
        # Levels are selectors too, but share the colour scale of their instance.
        level = {dim: where.pop(dim) for dim in self.explained if dim in where}
        instance = self._instance(where)
        part = instance.isel(level)
        whole = loading.streamed(instance.variables[name].isel(member))
        array = whole.isel(level).transpose(*self.drawn)
        error = None
        if name == "saliency" and "saliency_error" in part:
            error = loading.streamed(part.variables["saliency_error"]).transpose(*self.drawn)

        names = [labels.chosen(d, part.variables[d]) for d in self._named if d in part.coords]
        names += [f"{d} {i}" for d, i in (where | level).items() if d not in part.coords]
        if (date := part.coords.get("date")) is not None and not date.ndim:
            names.append(labels.chosen("date", date))
        subject = labels.join(
            [*map(labels.shorten, self._sole), *names, layer if name == "member_saliency" else ""]
        )
        quantity = name.removeprefix("member_")
        label = labels.with_units(quantity.replace("_", " "), whole)
        scale = _fitted(Scale(quantity, label, (0, 1), cmap=QUANTITIES[quantity]), whole.data)
        facts = _facts(part, array, error)
        if self.time and self.space:
            return self._video(View(subject, facts, []), part, array, error, scale)
        errors = None if error is None else error.values.ravel()
        return View(subject, facts, [self._panel("", part, array.values.ravel(), errors, scale)])

    def _instance(self, where: Mapping[str, int]) -> xr.Dataset:
        """One selection. A lazy result runs once for each sample and variable that is asked for."""
        if not self._lazy:
            return self.data.isel(where)
        separate = {dim: where[dim] for dim in self._separate if dim in where}
        key = tuple(separate.values())
        if key not in self._computed:
            (self._computed[key],) = loading.load(self.data.isel(separate))
        return self._computed[key].isel(where, missing_dims="ignore")

    def _video(
        self, view: View, part: xr.Dataset, array: xr.Variable, error: Any, scale: Scale
    ) -> View:
        across = tuple(range(1, array.ndim))
        series, mean, strength, spread = dask.compute(
            _mean(array.data, across),
            _mean(array.data, 0),
            _mean(abs(array.data), across),
            None if error is None else _mean(error.data, across),
        )
        track = self._track(part, self.time)
        panels = [
            self._panel("", part, mean.ravel(), None, scale),
            self._panel("Mean over time", part, mean.ravel(), None, _fitted(scale, mean)),
            track.panel("Mean over space", series, _fitted(scale, series), spread),
        ]
        order = slice(None) if self.map else self._track(part, self.space[0]).order

        def frame(step: int) -> np.ndarray:
            return np.asarray(array.data[step]).ravel()[order]

        film = Film(frame, track.names, track.x, np.nan_to_num(strength))
        return replace(view, panels=panels, film=film)

    def _panel(
        self, title: str, part: xr.Dataset, values: np.ndarray, error: Any, scale: Scale
    ) -> Panel:
        if self.map:
            return self.map.panel(title, values, scale)
        dim = self.drawn[-1] if self.drawn else None
        panel = self._track(part, dim).panel(title, values, scale, error)
        if self.time and self.space:  # a film's frame starts with its data
            return replace(panel, marks=panel.marks[-1:], aspect=0.6)
        return panel

    def _track(self, part: xr.Dataset, dim: str | None) -> lines.Track:
        if dim is None:
            return lines.track(xr.Variable((), "whole input"), "")
        dates = cf.dates(part, dim)
        along = (part[dim] if dates is None else dates).variable
        if dim == cf.longitude(part):
            along = xr.Variable(dim, grids.unwrap(along.values), along.attrs)
        return lines.track(along, dim, self.hemisphere)


def _layers(result: xr.Dataset, names: list[str]) -> dict[str, tuple[str, dict]]:
    """For each thing to show, its variable and its place among an ensemble's members."""
    layers: dict[str, tuple[str, dict]] = {n.replace("_", " "): (n, {}) for n in names}
    if "saliency" in names and "member_saliency" in result and "member" in result.coords:
        if len(names) == 1:
            layers = {"ensemble": ("saliency", {})}
        members = {
            f"member {member}": ("member_saliency", dict.fromkeys(result["member"].dims, i))
            for i, member in enumerate(labels.options(result["member"]))
        }
        # One member that the user has selected comes before the ensemble.
        layers = layers | members if "member" in result.dims else members | layers
    return layers


def _is_time(array: xr.DataArray, dim: str) -> bool:
    timed = cf.dates(array, dim) is not None or array[dim].dtype.kind == "m"
    return timed or dim.lower() in ("time", "lag", "frame") or array[dim].attrs.get("axis") == "T"


def _mean(values: Any, axis: Any) -> Any:
    """A mean that skips NaN, and gives NaN without a warning where there is nothing else."""
    count = np.isfinite(values).sum(axis)
    return np.nansum(values, axis) / np.where(count, count, np.nan)


def _fitted(scale: Scale, values: Any) -> Scale:
    """The scale from zero, or about zero, that holds the values. It is never empty."""
    top = float(np.where(np.isfinite(values), abs(values), 0).max()) or 1.0
    return replace(scale, limits=(-top if scale.name == "effect" else 0.0, top))


def _facts(part: xr.Dataset, array: xr.Variable, error: xr.Variable | None) -> str:
    found = {name: part.variables[name] for name in _FACTS if name in part}
    facts = [
        labels.number(name, value.values, labels.units(value))
        for name, value in found.items()
        if not value.ndim and (name == "prediction" or value.values > 0)
    ]
    if error is not None:
        miss, size = dask.compute(*(np.nansum(a.data.astype(float) ** 2) for a in (error, array)))
        share = f"error {np.sqrt(miss / size):.1%} of the saliency" if size else ""
        facts.append(share if miss else "no sampling error")
    return labels.join(facts)

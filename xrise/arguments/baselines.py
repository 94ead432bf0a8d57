"""What replaces removed data: a number for each variable, or an array such as a climatology."""

from __future__ import annotations

from collections.abc import Collection, Hashable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from xrise import cf
from xrise.arguments import scales
from xrise.arguments.alignment import matched, places
from xrise.arguments.roles import Roles
from xrise.graph.sources import Source
from xrise.labels import plain
from xrise.records import video as stack_variables

_CALENDAR_DIMS = ("season", "month", "week", "weekofyear", "dayofyear", "day", "hour", "year")


@dataclass(frozen=True)
class Lookup:
    """Lays a baseline's table over one instance, inside a task."""

    roles: Roles
    dims: tuple[Hashable, ...]
    dated: dict[Hashable, tuple[Hashable, ...]]  # dims of the table -> dims of their positions

    def __call__(self, table: np.ndarray, *positions: np.ndarray) -> np.ndarray:
        """The baseline in working order, broadcastable to the instance."""
        along = zip(self.dated.items(), positions, strict=True)
        picked = xr.Variable(self.dims, table).isel({d: xr.Variable(on, p) for (d, on), p in along})
        return picked.set_dims([scales.DIM, *self.roles.working[1:]]).values


class Baseline(NamedTuple):
    lookup: Lookup
    sources: list[Source]
    recorded: xr.Variable
    coords: dict[Hashable, xr.Variable]
    setting: Any

    @classmethod
    def of(cls, da: xr.DataArray, roles: Roles, given: Any, needed: Collection[int]) -> Baseline:
        if not isinstance(given, xr.DataArray | xr.Dataset):
            values = scales.for_each_variable(da.variable, roles, "baseline", given, needed)
            sources = [Source.split(values, ())]
            return cls(Lookup(roles, values.dims, {}), sources, values, {}, given)
        table = _by_variable(given, roles, needed)
        positions = {dim: at for dim in table.dims if (at := _dated(table, dim, da)) is not None}
        others = [dim for dim in table.dims if dim not in positions and dim != scales.DIM]
        if unknown := [dim for dim in others if dim not in da.dims and dim not in da.coords]:
            raise ValueError(
                f"The baseline has a dimension {unknown[0]!r} that the video lacks. It may have "
                f"the video's own, {da.dims}, and any of {_CALENDAR_DIMS} if the video has dates."
            )
        table = matched(table, da, others, "The baseline")
        parts = [table.variable, *positions.values()]
        dims, *dated = (tuple(d for d in part.dims if d not in roles.sample) for part in parts)
        names = {dim: dim if dim == scales.DIM else f"baseline_{dim}" for dim in table.dims}
        return cls(
            Lookup(roles, dims, dict(zip(positions, dated, strict=True))),
            [Source.split(part, roles.sample) for part in parts],
            xr.Variable(tuple(names.values()), table.data),
            {
                names[dim]: xr.Variable(names[dim], plain(table[dim].variable).values)
                for dim in table.indexes
                if dim in names and dim != scales.DIM
            },
            "array",
        )


def check_complete(baseline: np.ndarray, removed: np.ndarray, label: Hashable) -> None:
    """A baseline may be missing anywhere except where it replaces data."""
    missing = ~np.isfinite(baseline)
    if missing.any() and (count := (missing & removed).sum()):
        raise ValueError(
            f"The baseline is missing at {count} values of {label or 'the video'!r} that it must "
            "replace. Fill it there, for example with .fillna()."
        )


def _by_variable(
    given: xr.DataArray | xr.Dataset, roles: Roles, needed: Collection[int]
) -> xr.DataArray:
    """The baseline with a dimension over all the video's variables."""
    table = stack_variables(given) if isinstance(given, xr.Dataset) else given
    dim = "variable" if isinstance(given, xr.Dataset) else roles.variable
    if dim not in table.dims:
        return table.expand_dims({scales.DIM: len(roles.labels)})
    if dim not in table.indexes and table.sizes[dim] == len(roles.labels):
        return table.rename({dim: scales.DIM})
    own = table[dim].values.tolist()
    if lacking := [roles.labels[c] for c in needed if roles.labels[c] not in own]:
        raise ValueError(f"The baseline lacks the variable {lacking[0]!r}. It has {own}.")
    return table.reindex({dim: list(roles.labels)}).rename({dim: scales.DIM})


def _dated(table: xr.DataArray, dim: Hashable, da: xr.DataArray) -> xr.Variable | None:
    """Where each of the video's frames is along `dim`, if that goes by date."""
    by_calendar = dim in _CALENDAR_DIMS and dim not in da.dims
    by_date = dim in da.dims and cf.is_time(table, dim) and not cf.holds_dates(da[dim])
    if not by_calendar and not by_date:
        return None
    found = (da[name] for name in ("date", *da.dims, "time") if name in da.coords)
    dates = next((values for values in found if cf.holds_dates(values)), None)
    if dates is None or dim not in table.indexes:
        raise ValueError(
            f"To match the baseline along {dim!r}, it needs labels there and the video needs "
            "dates, as .groupby() and .rise.windows() give them."
        )
    labels = dates.values
    if by_calendar:
        flat = xr.DataArray(labels.ravel()).dt
        part = flat.isocalendar().week if "week" in str(dim) else getattr(flat, str(dim))
        labels = part.values.reshape(labels.shape)
    return xr.Variable(dates.dims, places(table, dim, labels, "The baseline"))

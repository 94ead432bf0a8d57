"""A model's further inputs, matched to the video."""

from collections.abc import Mapping, Sequence
from typing import TypeAlias

import numpy as np
import xarray as xr

from xrise import cf
from xrise.arguments.alignment import matched, places
from xrise.arguments.roles import Roles

Inputs: TypeAlias = xr.DataArray | Sequence[xr.DataArray] | Mapping[str, xr.DataArray] | None


def further_inputs(
    inputs: Inputs, da: xr.DataArray, roles: Roles
) -> tuple[tuple[str, ...], list[xr.Variable]]:
    """The names of those given by name, and all of them in the order of the video's labels."""
    if isinstance(inputs, xr.DataArray | np.ndarray):
        inputs = [inputs]
    given = dict(inputs) if isinstance(inputs, Mapping) else dict(enumerate(inputs or ()))
    others = [_match(other, da, roles, f"inputs[{key!r}]") for key, other in given.items()]
    return tuple(inputs) if isinstance(inputs, Mapping) else (), others


def _match(other: xr.DataArray, da: xr.DataArray, roles: Roles, what: str) -> xr.Variable:
    if not isinstance(other, xr.DataArray):
        raise TypeError(
            f"{what} is a {type(other).__name__}. Make it a DataArray, so that it can be "
            f"matched to the video along {roles.sample or 'its sample dimensions'}."
        )
    selected = [name for name, coord in da.coords.variables.items() if not coord.dims]
    along = [
        d for d in dict.fromkeys([*roles.sample, "sample", *selected]) if d not in roles.instance
    ]
    labelled = [dim for dim in roles.instance if dim in other.indexes and dim in da.indexes]
    # Other labels, such as those of a finer grid or of later dates, are the input's own affair.
    along += [dim for dim in labelled if set(other.indexes[dim]) == set(da.indexes[dim])]
    other = matched(other, da, along, what)
    for dim in labelled:
        dates = cf.dates(da, dim)
        if dates is not None and dates.name != dim and cf.holds_dates(other[dim]):
            # The video is cut into windows, and this input is still a whole record.
            cut = xr.Variable(dates.dims, places(other, dim, dates.values, what))
            return other.variable.isel({dim: cut})
    return other.variable

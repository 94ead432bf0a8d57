"""What each dimension of a video is for, and which variables are perturbed together."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import xarray as xr

Dims: TypeAlias = str | Iterable[str] | None
Variables: TypeAlias = Hashable | Sequence[Hashable] | Mapping[Any, Any] | None

MOST_INSTANCE_BYTES = 2**32


@dataclass(frozen=True)
class Roles:
    """Every tuple of dimensions is in the array's order."""

    sizes: dict[Hashable, int]
    explained: tuple[Hashable, ...]
    sample: tuple[Hashable, ...]
    variable: Hashable | None
    labels: tuple[Hashable, ...]  # of the variables; without that dimension, the array's name

    @classmethod
    def of(cls, da: xr.DataArray, dims: Dims, sample_dims: Dims, variable_dim: str | None) -> Roles:
        _check_data(da)
        if sample_dims == "sample" and "sample" not in da.dims:
            sample_dims = ()
        if variable_dim == "variable" and "variable" not in da.dims:
            variable_dim = None
        sample = _named("sample_dims", sample_dims, da)
        variable = _named("variable_dim", variable_dim, da)
        others = tuple(dim for dim in da.dims if dim not in sample + variable)
        explained = others if dims is None else _named("dims", dims, da)
        if twice := [d for d in da.dims if (explained + sample + variable).count(d) > 1]:
            raise ValueError(
                f"Dimension {twice[0]!r} has two roles. Name it in only one of dims, sample_dims "
                "and variable_dim; None turns the default of either of the last two off."
            )
        if not explained:
            raise ValueError(f"There is no dimension to explain. Name one of {others} in dims.")
        labels = tuple(da[variable_dim].values.tolist()) if variable else (_own_name(da),)
        if len(set(labels)) < len(labels):
            raise ValueError(f"The labels of {variable_dim!r} repeat: {labels}. Make them unique.")
        roles = cls(dict(da.sizes), explained, sample, variable_dim, labels)
        size = np.prod([da.sizes[dim] for dim in roles.instance], dtype=float) * da.dtype.itemsize
        if size > MOST_INSTANCE_BYTES:
            raise ValueError(
                f"One instance, over {roles.instance}, takes {size / 2**30:,.1f} GiB, and the "
                f"limit is {MOST_INSTANCE_BYTES // 2**30} GiB. If the array holds many instances, "
                "name their dimension in sample_dims, or cut it up with .rise.windows()."
            )
        return roles

    @property
    def instance(self) -> tuple[Hashable, ...]:
        return tuple(dim for dim in self.sizes if dim not in self.sample)

    @property
    def working(self) -> tuple[Hashable, ...]:
        """The order in which edits see an instance. The first may be a new axis, None."""
        uniform = (d for d in self.instance if d != self.variable and d not in self.explained)
        return (self.variable, *self.explained, *uniform)

    def shape(self, dims: Iterable[Hashable]) -> dict[Hashable, int]:
        return {dim: self.sizes[dim] for dim in dims}

    def channel(self, label: Hashable, argument: str) -> int:
        if label not in self.labels:
            raise ValueError(
                f"{argument} names the variable {label!r}, which the array does not have. "
                f"Choose from {list(self.labels)}."
            )
        return self.labels.index(label)

    def groups(self, variables: Variables) -> dict[Hashable, tuple[int, ...]]:
        """The channels that are perturbed together, by the label that they get in the result."""
        if variables is None:
            variables = list(self.labels)
        if not isinstance(variables, Mapping):
            variables = {label: [label] for label in _as_list(variables)}
        groups = {
            name: tuple(sorted({self.channel(label, "variables") for label in _as_list(members)}))
            for name, members in variables.items()
        }
        if not groups or not all(groups.values()):
            raise ValueError(
                f"variables is or holds an empty list. Choose from {list(self.labels)}."
            )
        return groups


def is_one_label(variables: Variables) -> bool:
    if isinstance(variables, xr.DataArray | np.ndarray):
        return variables.ndim == 0
    return isinstance(variables, str) or not isinstance(variables, Iterable | None)


def _as_list(labels: Any) -> list[Hashable]:
    if isinstance(labels, xr.DataArray | np.ndarray):
        labels = np.asarray(labels).tolist()
    return [labels] if isinstance(labels, str) or not isinstance(labels, Iterable) else list(labels)


def _named(argument: str, names: Dims, da: xr.DataArray) -> tuple[Hashable, ...]:
    given = [] if names is None else _as_list(names)
    for name in given:
        if name not in da.dims:
            along = da[name].dims if name in da.coords else ()
            hint = f" It is a coordinate along {along}; name those." if along else ""
            raise ValueError(
                f"{argument} names {name!r}, which is not a dimension of the array.{hint} "
                f"Choose from {da.dims}."
            )
    return tuple(dim for dim in da.dims if dim in given)


def _check_data(da: Any) -> None:
    if not isinstance(da, xr.DataArray):
        raise TypeError(
            f"The video must be an xarray.DataArray, not {type(da).__name__}. "
            "ds.rise.video(names) makes one from a Dataset."
        )
    if da.dtype.kind not in "fiub":
        raise TypeError(f"The video must hold real numbers, but its dtype is {da.dtype}.")
    if empty := [dim for dim, size in da.sizes.items() if size == 0]:
        raise ValueError(
            f"The video is empty along {empty[0]!r}. Check the selection that made it: a slice "
            "of a descending coordinate must descend too."
        )


def _own_name(da: xr.DataArray) -> Hashable:
    """xarray names an unnamed Dask array by its key, which would make each run another job."""
    return None if re.search(r"-[0-9a-f-]{32,36}$", str(da.name)) else da.name

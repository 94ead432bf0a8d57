"""The map that `evaluate` scores: a result of `explain`, or any array on the video's labels."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any, NamedTuple

import xarray as xr

from xrise import settings
from xrise.arguments.alignment import matched
from xrise.arguments.roles import Dims, Roles


def roles_for(
    da: xr.DataArray, result: xr.Dataset | xr.DataArray, sample_dims: Dims, variable_dim: str | None
) -> Roles:
    """The roles under which the explained dimensions are those that the map shares with `da`."""
    scores, recorded = _unpack(result)
    if recorded and sample_dims == "sample":
        sample_dims = [dim for dim in recorded["sample_dims"] if dim in da.dims]
    if recorded and variable_dim == "variable":
        variable_dim = recorded["variable_dim"]
    others = Roles.of(da, None, sample_dims, variable_dim).explained
    if lost := [dim for dim in recorded.get("dims", ()) if dim not in da.dims]:
        raise ValueError(
            f"The result is over {lost[0]!r}, which the video lacks. It has {da.dims}."
        )
    if not (shared := [dim for dim in others if dim in scores.dims]):
        raise ValueError(
            f"The map is over {scores.dims}, and shares none of {others} with the video. Rename "
            "its dimensions to the video's."
        )
    return Roles.of(da, map(str, shared), sample_dims, variable_dim)


class Ranking(NamedTuple):
    """`removed` has the channels to remove for each entry of the map's variable dimension."""

    scores: xr.DataArray
    removed: list[tuple[int, ...]]

    @classmethod
    def of(
        cls,
        result: xr.Dataset | xr.DataArray,
        video: xr.DataArray,
        roles: Roles,
        outputs: dict[Hashable, int],
        remove: str,
    ) -> Ranking:
        scores, recorded = _unpack(result)
        _check_selections(scores, video, roles, outputs)
        # A sample that was selected from both must be the same one.
        sampled = {"sample", *recorded.get("sample_dims", ())} - {*video.dims, *scores.dims}
        if both := [d for d in sampled if d in scores.coords and d in video.coords]:
            scores = scores.expand_dims(both)
        selected = [name for name, coord in video.coords.variables.items() if not coord.dims]
        along = [*roles.sample, *roles.explained, *(n for n in selected if n != roles.variable)]
        scores = matched(scores, video, along, "The map").transpose(..., *roles.explained)
        everything = tuple(range(len(roles.labels)))
        if remove == "all" or roles.variable is None:
            return cls(scores, [everything] * scores.sizes.get(roles.variable, 1))
        if roles.variable not in {*scores.coords, *scores.dims}:
            raise ValueError(
                f"remove='own' needs to know which variable the map is about. Label it, as in "
                f".assign_coords({roles.variable}={roles.labels[0]!r})."
            )
        groups = recorded.get("variables", {})
        names = scores[roles.variable].values.ravel().tolist()
        members = {name: groups.get(str(name), [name]) for name in names}
        return cls(scores, [roles.groups(members)[name] for name in names])


def _unpack(result: Any) -> tuple[xr.DataArray, dict[str, Any]]:
    if isinstance(result, xr.DataArray):
        return result, {}
    if not isinstance(result, xr.Dataset) or "saliency" not in result:
        raise TypeError(
            "result must be what explain() returned, or a DataArray on the video's labels. "
            f"This {type(result).__name__} has no saliency."
        )
    return result["saliency"], settings.read(result) if settings.ATTRIBUTE in result.attrs else {}


def _check_selections(
    scores: xr.DataArray, video: xr.DataArray, roles: Roles, outputs: dict[Hashable, int]
) -> None:
    """One instance's map must not be scored on another instance by accident."""
    for dim in roles.sample:
        if dim in scores.coords and dim not in scores.dims:
            raise ValueError(
                f"The map is of one {dim!r}, but the video has {roles.sizes[dim]}. Select the "
                "same one from the video or, to score this map on all, drop that coordinate."
            )
    for dim, size in outputs.items():
        if scores.sizes.get(dim, size) != size:
            raise ValueError(
                f"The map has {scores.sizes[dim]} entries along {dim!r}, but the model has {size} "
                "outputs there. Choose the same ones with xrise.Model(target=...)."
            )

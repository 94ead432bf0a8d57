"""Saliency maps: where and when a video mattered to a model."""

import math
from collections.abc import Hashable, Mapping, Sequence
from functools import partial
from typing import Any

import dask.array
import numpy as np
import xarray as xr

from xrise import cf, labels
from xrise.arguments.designs import Sampling, plan
from xrise.arguments.inputs import Inputs
from xrise.arguments.perturbations import Channels, Perturbation
from xrise.arguments.problem import Problem, check_size
from xrise.arguments.roles import Dims, Roles, Variables, is_one_label
from xrise.graph.sources import Source, each
from xrise.graph.tables import Tables
from xrise.graph.tiling import Positions, Tiling, indices_of
from xrise.masking.design import Design, product
from xrise.masking.methods import Gaussian, Method
from xrise.probe import Probe

_MAPS = ("saliency", "effect", "saliency_error")


def explain(
    da: xr.DataArray,
    model: Any,
    dims: Dims = None,
    *,
    variables: Variables = None,
    method: Method | None = None,
    inputs: Inputs = None,
    n_masks: int | None = None,
    sampling: Sampling = "even",
    seed: int = 0,
    sample_dims: Dims = "sample",
    variable_dim: str | None = "variable",
) -> xr.Dataset:
    r"""Map where and when a video mattered to a model's prediction, lazily.

    Each mask :math:`G_j` perturbs the video, and the response :math:`r_j` is the change in the
    prediction. The saliency is :math:`\sum_j |r_j| G_j / \sum_j G_j`.

    Parameters
    ----------
    da
        The video. The model receives ``(batch, *its other dimensions, in its order)``.
    model
        A function of a NumPy batch, a model of a known framework, a path to one, a list of these
        (an ensemble) or an `xrise.Model`.
    dims
        The dimensions that masks vary along, and that the saliency keeps: ``("lat", "lon")`` is
        S-RISE, ``"time"`` is T-RISE and all three are ST-RISE. Default: all with no other role.
    variables
        A label, a list of labels, or a mapping from a name to labels that are perturbed together.
        Default: each variable in turn.
    method
        `Gaussian` (the default), `Fade`, `Bernoulli` or `Occlusion`.
    inputs
        Further inputs of the model, never perturbed: a sequence, passed after the video, or a
        mapping, passed by name. They are matched to the video along its sample dimensions.
    n_masks
        The most masks for each instance and variable. Default: the fewest that are accurate to
        about 2%.
    sampling
        ``"even"`` spreads the masks evenly, and runs every one where they are few. ``"random"``
        is the paper's independent draws.
    seed
        For random masks.
    sample_dims
        The dimensions over separate instances.
    variable_dim
        The dimension over variables.

    Returns
    -------
    A lazy Dataset with ``saliency``, ``effect``, ``saliency_error``, ``prediction``, ``noise``,
    ``response``, and the ``amplitude`` or ``baseline``.

    Examples
    --------
    >>> rain = xr.DataArray(np.arange(30.0), {"time": range(1, 31)})
    >>> result = explain(rain, lambda batch: batch[:, 9])
    >>> int(result.saliency.idxmax("time"))
    10
    """
    method = Gaussian() if method is None else method
    roles = Roles.of(da, dims, sample_dims, variable_dim)
    groups = roles.groups(variables)
    check_size("The saliency", cells := math.prod(roles.shape(roles.explained).values()))
    video = labels.with_plain_coords(da)
    planned = plan(video, roles.explained, method, n_masks, sampling, seed)
    design = planned.design
    problem = Problem.of(da, video, roles, model, inputs)
    check_size("The saliency", cells, problem.n_values)
    check_size("The table of responses", design.count, problem.n_values)
    if problem.model.members and "member" in {*video.dims, *video.coords, *problem.outputs.sizes}:
        raise ValueError("members=True needs the name 'member' for itself. Rename the input's.")

    channels = Channels(roles.variable, list(groups.values()))
    perturbation = Perturbation.of(video, roles, method, design, channels)
    coords = _coords(video, roles, groups, variables) | planned.coords() | perturbation.coords

    members = {name: [roles.labels[c] for c in group] for name, group in groups.items()}
    stage = problem.stage(
        {"kind": "explain", "variables": members, **planned.settings}
        | {"method": planned.settings["method"] | perturbation.settings}
    )
    one_label = roles.variable is None or is_one_label(variables)
    entries: dict[Hashable, int] = {} if one_label else {roles.variable: len(groups)}
    summarise = partial(_summarise, design, channels, problem.model.members)
    edits = design.count, perturbation.make_edits, perturbation.operands
    probe = Probe(stage, entries, *edits, summarise, 4 * cells * problem.n_values)

    outputs = list(problem.outputs.sizes)
    sizes = roles.sizes | problem.outputs.sizes
    sizes |= {"mask": design.count}
    kept = [d for d in da.dims if d in roles.sample or d in roles.explained or d in entries]
    shapes = dict.fromkeys(_MAPS, (*kept, *outputs))
    if problem.model.members:
        sizes["member"] = problem.caller.model.n_members
        shapes["member_saliency"] = (*kept, *outputs, "member")
        coords["member"] = xr.Variable("member", np.arange(sizes["member"]))
    fields = {name: probe.variable(name, on, sizes, np.float32) for name, on in shapes.items()}
    for variable in fields.values():
        variable.attrs = labels.grid_mapping(video)
    table = [*roles.sample, *entries, "mask", *outputs]
    fields["response"] = probe.variable("response", table, sizes, np.float32)
    predictions = problem.predictions(probe, problem.model.members)
    return problem.result("Saliency", stage, fields | predictions | perturbation.recorded, coords)


def masks(
    da: xr.DataArray,
    dims: Dims = None,
    *,
    method: Method | None = None,
    n_masks: int | None = None,
    sampling: Sampling = "even",
    seed: int = 0,
    sample_dims: Dims = "sample",
    variable_dim: str | None = "variable",
) -> xr.DataArray:
    """The masks that `explain` uses with the same arguments, lazily, over ``(mask, *dims)``.

    Values run from 0 (untouched) to 1 (the full amplitude, or wholly removed). Each mask's centre,
    sign and weight are coordinates along ``mask``.
    """
    roles = Roles.of(da, dims, sample_dims, variable_dim)
    video = labels.with_plain_coords(da)
    planned = plan(video, roles.explained, method or Gaussian(), n_masks, sampling, seed)
    design = planned.design
    step = max(1, 2**21 // math.prod(design.shape))
    chunks = dask.array.core.normalize_chunks((step, *design.shape), (design.count, *design.shape))
    blocks = dict(zip(("mask", *roles.explained), map(len, chunks), strict=True))
    source = Source.constant("design", design)
    made = each("masks", partial(_unsigned_masks, step), Tiling.of(blocks), source)
    lazy = dask.array.Array(made.graph, made.keys.name, chunks, dtype=np.float32)
    coords = labels.coords_along(video, roles.explained) | planned.coords()
    return xr.DataArray(lazy, coords, list(blocks), "masks", {"long_name": "mask", "units": "1"})


def _summarise(
    design: Design,
    channels: Channels,
    members: bool,
    tile: Positions,
    tables: Tables,
    videos: Sequence[np.ndarray],
) -> dict[str, np.ndarray]:
    """The instances' tables are reduced together, as further columns of one."""
    response = tables.changes.mean(axis=2)
    maps = dict(zip(_MAPS, design.maps(_columns(response)), strict=True))
    if tables.noise.any():
        # Noise does not average out of a mean of sizes, so all of it counts as error.
        maps["saliency_error"] = np.hypot(maps["saliency_error"], tables.noise.ravel())
    if members:
        by_member = _columns(tables.changes.transpose(0, 1, 3, 2))
        maps["member_saliency"] = design.saliency_of(by_member, np.ones(design.count, bool))
    for name, field in maps.items():
        by_instance = np.moveaxis(field.reshape(*design.shape, len(videos), -1), -2, 0)
        maps[name] = by_instance.astype(np.float32, order="C")
    for i, (index, video) in enumerate(zip(indices_of(tile), videos, strict=True)):
        if np.isnan(video.min()):
            uniform = (0, *range(1 + len(design.shape), video.ndim))
            missing = np.isnan(video[list(channels.at(index))]).all(axis=uniform)
            for field in maps.values():
                field[i][missing] = np.nan
    return maps | {"response": response} | tables.unchanged()


def _columns(tables: np.ndarray) -> np.ndarray:
    return np.moveaxis(tables, 1, 0).reshape(tables.shape[1], -1)


def _unsigned_masks(step: int, tile: Positions, design: Design) -> np.ndarray:
    start = tile["mask"][0] * step
    return np.abs(product(design.factors(start, min(start + step, design.count), np.float32(1))))


def _coords(
    video: xr.DataArray,
    roles: Roles,
    groups: Mapping[Hashable, tuple[int, ...]],
    variables: Variables,
) -> dict[Hashable, xr.Variable]:
    coords = labels.coords_along(video, [*roles.sample, *roles.explained])
    # A series through time still belongs to a place, whose hemisphere names its seasons.
    for name in (cf.latitude(video), cf.longitude(video)):
        if name and roles.variable not in video[name].dims:
            coords[name] = video[name].variable
    if roles.variable is None:
        return coords
    if isinstance(variables, Mapping):
        return coords | {roles.variable: labels.plain(xr.Variable(roles.variable, list(groups)))}
    picked = [channel for (channel,) in groups.values()]
    along = {roles.variable: picked[0] if is_one_label(variables) else picked}
    own = {name: v for name, v in video.coords.variables.items() if v.dims == (roles.variable,)}
    own.setdefault(roles.variable, video[roles.variable].variable)
    return coords | {name: variable.isel(along) for name, variable in own.items()}

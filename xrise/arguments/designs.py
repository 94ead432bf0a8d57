"""Choose the masks for a method on a labelled grid."""

import dataclasses
import math
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
import xarray as xr

from xrise import cf
from xrise.arguments.grid import axis_of
from xrise.arguments.widths import gaussian_factors, sigma_by_dim
from xrise.masking import methods
from xrise.masking.axes import Axis
from xrise.masking.bernoulli import CoarseCells
from xrise.masking.design import Design, check_count
from xrise.masking.factors import Box, Factor
from xrise.masking.lattice import Lattice, Nodes, choose_lattice, every_cell
from xrise.masking.methods import Bernoulli, Cells, Fade, Gaussian, Method, Occlusion
from xrise.masking.separable import Separable

Sampling: TypeAlias = Literal["even", "random"]


class Plan(NamedTuple):
    """A design, and the settings that give it again."""

    design: Design
    axes: list[Axis]
    settings: dict[str, Any]

    def coords(self) -> dict[Hashable, xr.Variable]:
        """Labels along ``mask``. A centre is a position in the array, and may lie between cells."""
        labels = self.design.labels()
        for axis in self.axes:
            if axis.name in labels:
                whole, part = np.divmod(labels[axis.name], 1)
                labels[axis.name] = np.argsort(axis.rank)[whole.astype(int)] + part
        return {f"mask_{name}": xr.Variable("mask", values) for name, values in labels.items()}


def plan(
    obj: cf.Labelled,
    dims: Sequence[Hashable],
    method: Method,
    n_masks: int | None,
    sampling: Sampling,
    seed: int,
) -> Plan:
    _check_arguments(method, n_masks, sampling, seed)
    axes = [axis_of(obj, dim) for dim in dims]
    design: Design
    if isinstance(method, Bernoulli):
        cells = _by_axis(obj, "cells", method.cells, axes, lambda a: 7 if a.ordered else a.size)
        shape: dict[str, Any] = {"cells": cells, "p": method.p}
        check_count(count := n_masks or 4000)
        design = CoarseCells(axes, list(cells.values()), method.p, count, seed)
    else:
        factors, lattice, shape = (
            _boxes(obj, axes, method, n_masks if sampling == "even" else None)
            if isinstance(method, Occlusion)
            else _bumps(obj, axes, method, n_masks, sampling)
        )
        signed = isinstance(method, Gaussian)
        if sampling == "even":
            design = Separable.on_lattice(axes, factors, lattice, signed)
        else:
            count = n_masks or (5000 if len(axes) > 2 else 1000)
            candidates = [nodes.at for nodes in lattice.nodes]
            design = Separable.at_random(axes, factors, candidates, signed, count, seed)
        if (n_masks or sampling == "random") and not design.reaches_every_cell():
            raise ValueError(
                f"These {design.count} masks leave some cells untouched, which would then have no "
                "saliency. Raise n_masks, or use wider masks."
            )
    settings = {
        "method": {"name": type(method).__name__, **shape},
        "sampling": sampling,
        "design": design.sampling,
        "n_masks": design.count,
        "budget": n_masks and int(n_masks),
        "seed": int(seed),
        "shape": list(design.shape),
    }
    return Plan(design, axes, settings)


def recorded_plan(result: xr.Dataset, settings: Mapping[str, Any]) -> Plan:
    """The plan that made a result, from its own coordinates and settings."""
    found = [result.sizes.get(dim) for dim in (*settings["dims"], "mask")]
    if found != [*settings["shape"], settings["n_masks"]]:
        raise ValueError(
            f"This needs the whole of {(*settings['dims'], 'mask')}, but part of the result was "
            "selected. Select only samples, variables or outputs."
        )
    kind = getattr(methods, settings["method"]["name"])
    shaping = {field.name for field in dataclasses.fields(kind)} - {
        "amplitude",
        "bounds",
        "baseline",
    }
    method = kind(**{name: settings["method"][name] for name in shaping})
    options = (settings[name] for name in ("budget", "sampling", "seed"))
    return plan(result, settings["dims"], method, *options)


_Shapes: TypeAlias = tuple[Sequence[Factor], Lattice, dict[str, Any]]


def _bumps(
    obj: cf.Labelled, axes: list[Axis], method: Gaussian | Fade, budget: int | None, sampling: str
) -> _Shapes:
    sigma = sigma_by_dim(obj, axes, method.sigma)
    factors = gaussian_factors(obj, axes, sigma)
    if sampling == "even":
        lattice = choose_lattice(factors, isinstance(method, Gaussian), budget)
    else:
        lattice = Lattice([every_cell(axis) for factor in factors for axis in factor.axes], False)
    return factors, lattice, {"sigma": sigma}


def _boxes(obj: cf.Labelled, axes: list[Axis], method: Occlusion, budget: int | None) -> _Shapes:
    def default_window(axis: Axis) -> int:
        return math.ceil(2 * axis.size / 13) if axis.ordered else 1

    window = _by_axis(obj, "window", method.window, axes, default_window)
    stride = _by_axis(obj, "stride", method.stride, axes, lambda a: math.ceil(window[a.name] / 2))
    nodes = []
    for axis in axes:
        width, step = window[axis.name], stride[axis.name]
        if step > width and width < axis.size:
            raise ValueError(
                f"Along {axis.name!r} the stride ({step}) is wider than the window ({width}), so "
                "some cells would never be covered. Lower the stride."
            )
        # The last box may be cut short by the edge, or go on across the seam.
        end = axis.period if axis.period and width < axis.period else axis.size - width + step
        starts = np.arange(0.0, end, step)
        nodes.append(Nodes(starts, np.ones(len(starts))))
    lattice = Lattice(nodes, False)
    if budget and lattice.n_centres > budget:
        raise ValueError(
            f"These boxes need {lattice.n_centres} masks, but n_masks is {budget}. Raise n_masks, "
            "the window or the stride."
        )
    boxes = [Box(axis, window[axis.name]) for axis in axes]
    return boxes, lattice, {"window": window, "stride": stride}


def _by_axis(
    obj: cf.Labelled, name: str, cells: Cells, axes: Sequence[Axis], default: Any
) -> dict[str, int]:
    """A count of cells for each axis. One number for all leaves lists, such as stations, alone."""
    if not isinstance(cells, Mapping):
        cells = {axis.name: cells for axis in axes if axis.ordered and cells}
    if unknown := [key for key in cells if key not in obj.dims]:
        raise ValueError(
            f"{name} names {unknown[0]!r}, which is not a dimension. Choose from {tuple(obj.dims)}."
        )
    return {a.name: int(min(a.size, cells.get(a.name) or default(a))) for a in axes}


def _check_arguments(method: Any, n_masks: Any, sampling: Any, seed: Any) -> None:
    if not isinstance(method, Method):
        raise TypeError(
            f"method is {method!r}. Give xrise.Gaussian(), xrise.Fade(), xrise.Bernoulli() or "
            "xrise.Occlusion(), with the brackets."
        )
    if sampling not in ("even", "random"):
        raise ValueError(f"sampling is {sampling!r}. It must be 'even' or 'random'.")
    if n_masks is not None and not methods.is_count(n_masks):
        raise ValueError(f"n_masks is {n_masks!r}. It must be a whole number of at least 1.")
    methods.check_seed(seed)

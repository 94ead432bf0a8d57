"""What `explain` and `evaluate` share: a model, matched to its inputs and tried on them."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from xrise import labels, settings
from xrise.arguments import scales
from xrise.arguments.inputs import Inputs, further_inputs
from xrise.arguments.outputs import Outputs
from xrise.arguments.roles import Roles
from xrise.graph.calls import Caller, Layout
from xrise.graph.sources import Source
from xrise.graph.streaming import in_memory
from xrise.models import Batch, Model, prepare
from xrise.probe import Probe, Stage

MOST_VALUES = 2**27


@dataclass(frozen=True)
class Problem:
    video: xr.DataArray
    roles: Roles
    model: Model
    others: Sequence[xr.Variable]
    outputs: Outputs
    caller: Caller

    @classmethod
    def of(
        cls, da: xr.DataArray, video: xr.DataArray, roles: Roles, model: Any, inputs: Inputs
    ) -> Problem:
        """`video` is `da` with plain coordinates. Inputs are matched to the original ones."""
        model = model if isinstance(model, Model) else Model(model)
        layout = Layout(roles.instance, _model_order(model, roles), roles.working)
        names, others = further_inputs(inputs, da, roles)
        n_positional = len(others) - len(names)
        shape = [roles.sizes[dim] for dim in layout.model]
        rows = [_two_rows(other, roles) for other in others]
        by_name = dict(zip(names, rows[n_positional:], strict=True))
        made_up = _made_up(shape, np.result_type(da.dtype, np.float32))
        prepared = prepare(model, Batch(made_up, tuple(rows[:n_positional]), by_name))
        outputs = Outputs.of(model, prepared, video)
        samples = {dim: video[dim].values for dim in roles.sample}
        caller = Caller(
            prepared, layout, n_positional, names, outputs.weights, model.members, samples
        )
        return cls(video, roles, model, others, outputs, caller)

    @property
    def n_values(self) -> int:
        """The numbers that one call gives for each row."""
        return self.outputs.count * (self.caller.model.n_members if self.model.members else 1)

    def stage(self, own: dict[str, Any], other_data: Sequence[Source] = ()) -> Stage:
        roles, prepared = self.roles, self.caller.model
        recorded = own | {
            "dims": roles.explained,
            "sample_dims": roles.sample,
            "variable_dim": roles.variable,
            "output_dims": list(self.outputs.sizes),
            "model": {
                "description": prepared.description,
                "fingerprint": prepared.fingerprint,
                "dims": self.caller.layout.model,
                "inputs": self.caller.names or self.caller.n_positional,
                "target": self.outputs.fingerprint,
                "members": self.model.members,
                "units": self.model.units,
                "random": prepared.random,
            },
        }
        return Stage(
            self.caller,
            [Source.split(part, roles.sample) for part in (self.video.variable, *self.others)],
            roles.shape(roles.sample),
            math.prod(roles.shape(roles.instance).values()) * prepared.dtype.itemsize,
            self.n_values,
            settings.as_json(recorded),
            other_data,
        )

    def predictions(self, probe: Probe, members: bool = False) -> dict[str, xr.Variable]:
        """The unchanged instance's prediction and noise, which every table starts with."""
        unchanged = probe.unchanged()
        dims = [*self.roles.sample, *self.outputs.sizes]
        sizes = self.outputs.sizes | {"member": self.caller.model.n_members}
        wanted = {"prediction": dims, "noise": dims}
        if members:
            wanted["member_prediction"] = [*dims, "member"]
        return {name: unchanged.variable(name, on, sizes, float) for name, on in wanted.items()}

    def result(
        self,
        title: str,
        stage: Stage,
        variables: Mapping[str, xr.Variable],
        coords: Mapping[Hashable, xr.Variable],
    ) -> xr.Dataset:
        labels.describe(variables, self.model.units)
        names = ["" if label is None else label for label in self.roles.labels]
        coords = {**coords, **self.outputs.coords}
        coords[scales.DIM] = labels.plain(xr.Variable(scales.DIM, names))
        return xr.Dataset(variables, coords, settings.attributes(title, stage.settings))


def check_size(what: str, values: int, outputs: int = 1) -> None:
    """Refuse a result that is too large for the one task that makes it."""
    if values * outputs <= MOST_VALUES:
        return
    each, fix = f" for each of {outputs:,} outputs", "Choose outputs with xrise.Model(target=...)"
    if outputs == 1:
        each, fix = "", "Coarsen the grid"
    raise ValueError(
        f"{what} would hold {values:,} values{each}, and the limit is {MOST_VALUES:,} in all for "
        f"one instance and variable. {fix}, or explain fewer dims."
    )


def _model_order(model: Model, roles: Roles) -> tuple[Hashable, ...]:
    order = roles.instance if model.dims is None else tuple(model.dims)
    if sorted(map(str, order)) != sorted(map(str, roles.instance)):
        raise ValueError(
            f"Model(dims={model.dims!r}) must name each dimension of an instance once, in the "
            f"order that the model wants. They are {roles.instance}."
        )
    return order


def _made_up(shape: Sequence[int], dtype: np.dtype) -> np.ndarray:
    """Two different rows of positive numbers near 1, which logarithms and roots accept."""
    return np.random.default_rng(0).random((2, *shape), np.float32).astype(dtype, copy=False) + 0.5


def _two_rows(other: xr.Variable, roles: Roles) -> np.ndarray:
    """A further input's first row if that costs nothing, since it may hold codes or indices."""
    if in_memory(other):
        first = other.isel({dim: 0 for dim in roles.sample if dim in other.dims}).values
    else:
        first = np.ones(
            [n for dim, n in other.sizes.items() if dim not in roles.sample], other.dtype
        )
    return np.stack([first, first])

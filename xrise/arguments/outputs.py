"""Label a model's outputs, and pick or average the ones to explain."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from xrise.arguments.alignment import matched
from xrise.labels import coords_along, plain
from xrise.models import Model, Prepared

if TYPE_CHECKING:
    from scipy.sparse import csr_array


@dataclass(frozen=True)
class Outputs:
    """The explained outputs. `weights`, if any, takes the model's flat outputs to these."""

    sizes: dict[Hashable, int]
    coords: dict[Hashable, xr.Variable]
    weights: csr_array | None = None

    @classmethod
    def of(cls, model: Model, prepared: Prepared, video: xr.DataArray) -> Outputs:
        shape = prepared.output_shape
        if model.outputs is None and model.target is None and not shape:
            return cls({}, {})
        numbered, weights = _numbered(model.outputs, prepared, video), None
        if model.target is not None:
            numbered, weights = _targeted(numbered, model.target)
        # A forecast field is on the input's grid, whose names the saliency needs for itself.
        names = {*numbered.dims, *numbered.coords} & {*video.dims, *video.coords, "mask"}
        numbered = numbered.rename({name: f"output_{name}" for name in names})
        coords = {name: plain(variable) for name, variable in numbered.coords.variables.items()}
        return cls(dict(numbered.sizes), coords, weights)

    @property
    def count(self) -> int:
        return math.prod(self.sizes.values())

    @property
    def fingerprint(self) -> str | None:
        if self.weights is None:
            return None
        parts = (self.weights.indptr, self.weights.indices, self.weights.data)
        return hashlib.sha256(np.concatenate(parts).astype("float32").tobytes()).hexdigest()[:16]


def _numbered(outputs: Any, prepared: Prepared, video: xr.DataArray) -> xr.DataArray:
    """Each output's place in a flat row, on labelled dimensions."""
    shape = prepared.output_shape
    if outputs is None:
        outputs = "output" if len(shape) == 1 else [f"output_{i}" for i in range(len(shape))]
    if not isinstance(outputs, Mapping):
        outputs = dict.fromkeys([outputs] if isinstance(outputs, str) else outputs)
    if len(shape) != len(outputs):
        shape = tuple(size for size in shape if size > 1) or (1,) * len(outputs)
    if len(shape) != len(outputs):
        raise ValueError(
            f"outputs names {len(outputs)} dimension(s), {tuple(outputs)}, but each row of the "
            f"model's output has shape {prepared.output_shape}. Name one for each axis; to label "
            "one, give a mapping such as {'gauge': ['north', 'south']}."
        )
    sizes = dict(zip(outputs, shape, strict=True))
    shared = [dim for dim in outputs if outputs[dim] is None and video.sizes.get(dim) == sizes[dim]]
    coords: dict[Hashable, Any] = {n: v for n, v in coords_along(video, shared).items() if v.dims}
    if prepared.output_names and shape[0] == len(prepared.output_names):
        coords[next(iter(outputs))] = list(prepared.output_names)
    for dim, labels in outputs.items():
        if labels is None:
            continue
        if np.shape(labels) != (sizes[dim],):
            raise ValueError(
                f"outputs gives {np.size(labels)} labels for {dim!r}, but the model returns "
                f"{sizes[dim]} values along it. Give one label for each."
            )
        coords[dim] = np.asarray(labels)
    return xr.DataArray(np.arange(math.prod(shape)).reshape(shape), coords, tuple(outputs))


def _targeted(numbered: xr.DataArray, target: Any) -> tuple[xr.DataArray, csr_array]:
    from scipy.sparse import csr_array

    if not isinstance(target, Mapping | xr.DataArray):
        raise TypeError(
            "target must be a mapping of output labels, such as {'gauge': 'north'}, or a DataArray "
            f"that marks or weights a region of the output. It is a {type(target).__name__}."
        )
    named = list(target.dims if isinstance(target, xr.DataArray) else target)
    over = [dim for dim in named if dim in numbered.dims]
    if not over or (isinstance(target, Mapping) and over != named):
        raise ValueError(
            f"target is over {tuple(named)}, but the model's outputs are over {numbered.dims}. "
            "Name the output's dimensions with Model(outputs=...)."
        )
    if isinstance(target, Mapping):
        try:
            places = numbered.sel(target)
        except (KeyError, IndexError) as error:
            raise ValueError(
                f"target {dict(target)} is not among the model's outputs. Choose from "
                f"{ {dim: numbered[dim].values.tolist()[:20] for dim in over} }."
            ) from error
        weights, over = xr.ones_like(places, float), []
    else:
        target = matched(target, numbered, over, "target").fillna(0).astype(float).compute()
        total = target.sum(over)
        if (total == 0).any():
            raise ValueError("target marks no output. It must be true or non-zero somewhere.")
        places = numbered
        weights = (target / total).drop_vars([n for n in target.coords if n in numbered.coords])
    places, weights = (part.transpose(..., *over) for part in xr.broadcast(places, weights))
    kept = places.isel(dict.fromkeys(over, 0), drop=True)
    rows = np.arange(kept.size).repeat(places.size // kept.size)
    used = weights.values.ravel() != 0  # so that NaN outside the region does not count
    entries = weights.values.ravel()[used], (rows[used], places.values.ravel()[used])
    return kept, csr_array(entries, shape=(kept.size, numbered.size))

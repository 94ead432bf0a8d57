"""What a method does to the data under a mask: add an amplitude, or move towards a baseline."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from xrise.arguments import scales
from xrise.arguments.baselines import Baseline, Lookup, check_complete
from xrise.arguments.roles import Roles
from xrise.graph.sources import Source
from xrise.graph.tiling import Index
from xrise.masking.design import Design
from xrise.masking.edits import Blend, Change, Factors
from xrise.masking.kept import factors_for
from xrise.masking.methods import Gaussian, Method


@dataclass(frozen=True)
class Channels:
    """The channels that each entry of the result's variable dimension stands for."""

    dim: Hashable | None
    groups: Sequence[tuple[int, ...]]

    def at(self, index: Index) -> tuple[int, ...]:
        return self.groups[index.get(self.dim, 0)]


class Perturbation(NamedTuple):
    """How a task makes its edits from `operands`, and what the result records of that."""

    make_edits: Callable[..., Blend]
    operands: list[Source]
    recorded: dict[str, xr.Variable]
    coords: dict[Hashable, xr.Variable]
    settings: dict[str, Any]

    @classmethod
    def of(
        cls, video: xr.DataArray, roles: Roles, method: Method, design: Design, channels: Channels
    ) -> Perturbation:
        perturbed = {channel for group in channels.groups for channel in group}
        instances = math.prod(roles.shape(roles.sample).values())
        masks = factors_for(design, instances, len(channels.groups))
        if not isinstance(method, Gaussian):
            baseline = Baseline.of(video, roles, method.baseline, perturbed)
            return cls(
                partial(_remove, masks, channels, baseline.lookup),
                baseline.sources,
                {"baseline": baseline.recorded},
                baseline.coords,
                {"baseline": baseline.setting},
            )
        bounds = scales.by_channel(roles, "bounds", method.bounds)
        given = method.amplitude
        amplitude = scales.for_each_variable(video.variable, roles, "amplitude", given, perturbed)
        return cls(
            partial(_add_bumps, masks, channels, bounds),
            [Source.split(amplitude, ())],
            {"amplitude": amplitude},
            {},
            {"amplitude": given, "bounds": method.bounds},
        )


def _add_bumps(
    masks: Factors,
    channels: Channels,
    bounds: Mapping[int, tuple[float | None, float | None]],
    index: Index,
    video: np.ndarray,
    amplitude: np.ndarray,
) -> Blend:
    changes = []
    for channel in channels.at(index):
        values, (low, high) = video[channel].copy("K"), bounds.get(channel, (None, None))
        _check_within_reach(values, amplitude[channel], low, high)
        # A value already past a bound, as packing leaves some, is not pulled back by every mask.
        floor = None if low is None else np.minimum(values, float(low))
        ceiling = None if high is None else np.maximum(values, float(high))
        changes.append(
            Change(channel, values, amplitude[channel].astype(video.dtype), floor, ceiling)
        )
    return Blend(masks, changes)


def _check_within_reach(
    values: np.ndarray, amplitude: float, low: float | None, high: float | None
) -> None:
    """Bounds that all the data lies far outside would silently cancel one sign of every bump."""
    if low is None and high is None:
        return
    least, greatest = np.fmin.reduce(values, None), np.fmax.reduce(values, None)
    if (low is not None and greatest + amplitude < low) or (
        high is not None and least - amplitude > high
    ):
        raise ValueError(
            f"A variable runs from {least:g} to {greatest:g}, wholly outside its bounds "
            f"{low, high}. Give bounds by variable, in each one's own units."
        )


def _remove(
    masks: Factors,
    channels: Channels,
    lookup: Lookup,
    index: Index,
    video: np.ndarray,
    *table: Any,
) -> Blend:
    baseline, changes = lookup(*table), []
    for channel in channels.at(index):
        values = video[channel].copy("K")
        present = np.isfinite(values)
        check_complete(baseline[channel], present, lookup.roles.labels[channel])
        amount = np.zeros_like(values)
        np.subtract(baseline[channel], values, out=amount, where=present)
        changes.append(Change(channel, values, amount))
    return Blend(masks, changes)

"""Lazy evidence of what a stage works on: sums of its data, and a few of its model's outputs."""

from collections.abc import Hashable
from functools import partial
from typing import Any

import dask.array
import numpy as np

from xrise.graph.calls import Caller
from xrise.graph.sources import Source, each, most_together
from xrise.graph.tiling import Positions, Tiling
from xrise.models.digest import digest_of
from xrise.probe import Stage

_SPOT_ROWS = 4


def checksums(stage: Stage) -> dask.array.Array:
    """One for each instance, of all the data that the stage reads."""
    sources = *stage.inputs, *stage.other_data
    tiling = Tiling.of(stage.samples, most_together(sources))
    sums = each("fingerprint", _checksums, tiling, *sources)
    return sums.field("fingerprint", list(stage.samples), {}, np.int64)


def spot_check(stage: Stage) -> dask.array.Array:
    """The model's outputs around the first, middle and last instance: (draw, row, value)."""
    draws = 16 if stage.caller.model.random else 1
    shape = draws, _SPOT_ROWS, stage.n_values
    sizes: dict[Hashable, int] = {("xrise", axis): size for axis, size in enumerate(shape)}
    model = Source.constant("model", stage.caller)
    places = {tuple((n - 1) * half // 2 for n in stage.samples.values()) for half in range(3)}
    spots = []
    for place in sorted(places):
        one = {dim: range(i, i + 1) for dim, i in zip(stage.samples, place, strict=True)}
        inputs = [source.at(one) for source in stage.inputs]
        spot = each("spot", partial(_spot_check, draws), Tiling.over(one), model, *inputs)
        spots.append(spot.field("spot", list(sizes), sizes, float))
    return dask.array.concatenate(spots, axis=1)


def _checksums(tile: Positions, *values: Any) -> dict[str, list[int]]:
    return {"fingerprint": [int(digest_of(own)[:15], 16) for own in zip(*values, strict=True)]}


def _spot_check(draws: int, tile: Positions, caller: Caller, *values: Any) -> dict[str, np.ndarray]:
    """The instance, then random values over its own range, at the bottom of that and at the top."""
    instance = caller.instance(*(own for [own] in values))
    video = caller.layout.for_edits(instance.video)[0]
    cells = tuple(range(1, video.ndim))
    low, high = (end.reduce(video, cells, keepdims=True) for end in (np.fmin, np.fmax))
    noise = np.random.default_rng(0).random(video.shape, np.float32)
    rows = []
    with caller.calls() as calls:
        for height in (None, noise, 0.1 * noise, 1 - 0.1 * noise):
            row = instance._replace(video=instance.video.copy())
            if height is not None:
                target = caller.layout.for_edits(row.video)[0]
                np.copyto(target, low + (high - low) * height, where=~np.isnan(video))
            rows.append(np.concatenate(list(calls.predict(row, None, range(draws)))))
    return {"spot": np.stack(rows, axis=1)}

"""The one expensive stage, and the only Dask graph that calls a model.

Its table has a row for each edit of an instance, under a few rows for the instance unchanged.
Saliency and the insertion and deletion curves are cheap reductions of that table.
"""

from __future__ import annotations

import itertools
import json
import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import dask.array
import numpy as np
import xarray as xr
from dask.highlevelgraph import HighLevelGraph

from xrise.graph.calls import Caller
from xrise.graph.jobs import BLOCK, Job, Journal, digest
from xrise.graph.resources import Cost, count_blocks, count_together
from xrise.graph.selection import selectable
from xrise.graph.sources import Computed, Source, each
from xrise.graph.steps import Chunks, Steps, notes, unique_name
from xrise.graph.tiling import TILE_BYTES, Positions, Tiling
from xrise.masking.edits import Edits

__all__ = ["Journal", "Probe", "Stage", "Tables", "journaled", "stages"]

_SPOT_ROWS = 4

_built = itertools.count()


@dataclass(frozen=True, eq=False)
class Stage:
    """A model on its data: what a store must know to tell one job from another."""

    caller: Caller
    inputs: Sequence[Source]  # the video, then the model's further inputs
    samples: Mapping[Hashable, int]
    instance_bytes: int
    n_values: int
    settings: dict[str, Any]
    other_data: Sequence[Source] = ()
    order: int = field(default_factory=_built.__next__)

    @property
    def checksums(self) -> dask.array.Array:
        """One for each instance, of all the data that the stage reads."""
        tiling = Tiling.of(self.samples, TILE_BYTES // self.instance_bytes)
        sums = each("fingerprint", _checksums, tiling, *self.inputs, *self.other_data)
        return sums.field("fingerprint", list(self.samples), {}, np.int64)

    @property
    def spot_check(self) -> dask.array.Array:
        """The model's outputs around the first, middle and last instance: (draw, row, value)."""
        draws = 16 if self.caller.model.random else 1
        sizes = {"draw": draws, "row": _SPOT_ROWS, "value": self.n_values}
        sources = Source.constant("model", self.caller), *self.inputs
        places = {tuple((n - 1) * half // 2 for n in self.samples.values()) for half in range(3)}
        spots = []
        for place in sorted(places):
            tiling = Tiling.over({dim: [i] for dim, i in zip(self.samples, place, strict=True)})
            spot = each("spot", partial(_spot_check, draws), tiling, *sources)
            spots.append(spot.field("spot", list(sizes), sizes, float))
        return dask.array.concatenate(spots, axis=1)


class Tables(NamedTuple):
    """The tables of a tile, split into their parts. Each part is over instances first."""

    members: np.ndarray  # then over (member, output)
    noise: np.ndarray  # then over output
    changes: np.ndarray  # from the prediction; then over (edit, member, output)

    @classmethod
    def of(cls, job: Job, blocks: Sequence[Sequence[np.ndarray]]) -> Tables:
        rows = np.concatenate([*itertools.chain(*blocks)])
        rows = rows.reshape(-1, job.n_rows, *rows.shape[1:])
        unchanged, edited = np.split(rows, [job.caller.n_unchanged], axis=1)
        members = unchanged.mean(axis=1)
        noise = unchanged.mean(axis=2).std(axis=1, ddof=1)
        if not job.caller.model.random:  # equal rows of one batch may be rounded differently
            noise[noise < 1e-5 * np.abs(rows).max(axis=(1, 2))] = 0
        return cls(members, noise, edited - members[:, None])

    def unchanged(self) -> dict[str, np.ndarray]:
        """The variables of a result that do not depend on any edit."""
        return {
            "prediction": self.members.mean(axis=1),
            "member_prediction": self.members.transpose(0, 2, 1),
            "noise": self.noise,
        }


@dataclass(frozen=True)
class Probe:
    """A table for each sample and each of `entries`, and what is made of it.

    Its edited rows come from ``make_edits(index, video, *operands)``, and its results from
    ``summarise(tile, tables, videos)``. Both functions see videos in working order.
    """

    stage: Stage
    entries: Mapping[Hashable, int]
    n_edits: int
    make_edits: Callable[..., Edits] | None
    operands: Sequence[Source]
    summarise: Callable[..., dict[str, np.ndarray]]
    summary_bytes: int
    _together: int | None = None
    _made: dict[Hashable, Computed] = field(default_factory=dict)

    def variable(
        self, name: str, dims: Sequence[Hashable], sizes: Mapping[Any, int], dtype: Any
    ) -> xr.Variable:
        """The lazy variable made of the summaries' item `name`."""

        def make(samples: Positions) -> xr.Variable:
            # A store tells a whole result from a selection by this label.
            label = name if samples == self._samples else "selection"
            return xr.Variable(
                dims, self._summaries(samples).field(name, dims, sizes, dtype, label)
            )

        return selectable(make, self._samples)

    def unchanged(self) -> Probe:
        """A probe that gives the prediction and its noise, in the same chunks as this one."""
        if math.prod(self.entries.values()) == 1:
            return self
        # Reading them from one variable's table would run its masks when another is selected.
        return Probe(self.stage, {}, 0, None, (), _unchanged, 0, self._most_together)

    @property
    def _samples(self) -> Positions:
        return {dim: range(size) for dim, size in self.stage.samples.items()}

    @property
    def _cost(self) -> Cost:
        stage = self.stage
        rows = stage.caller.n_unchanged + self.n_edits
        kept = max(self.summary_bytes, 8 * rows * stage.n_values)
        return Cost(rows, stage.instance_bytes, stage.caller.model.row_seconds, kept)

    @cached_property
    def _job(self) -> Source:
        job = Job(self.stage.caller, self.make_edits, self._cost.rows)
        return Source.constant("job", (job, self.summarise))

    @property
    def _most_together(self) -> int:
        instances, entries = (math.prod(n.values()) for n in (self.stage.samples, self.entries))
        return self._together or count_together(self._cost, instances, entries)

    def _summaries(self, samples: Positions) -> Computed:
        """Variables that are selected alike share their tasks."""
        key = tuple(samples.items())
        if key not in self._made:
            self._made[key] = self._layers(samples)
        return self._made[key]

    def _layers(self, samples: Positions) -> Computed:
        stage, video = self.stage, self.stage.inputs[0]
        instances = Tiling.over(samples, self._most_together)
        tables = instances.times(Tiling.of(self.entries))
        # A selection of samples often takes one of the entries too.
        n_tiles = (tables if samples == self._samples else instances).n_tiles
        n_blocks = count_blocks(self._cost, tables.tile_size, n_tiles)
        # Slabs spread the work already, and a worker's waiting blocks hold back its next read.
        queued = self.n_edits > 0 and not (isinstance(video.keys, Chunks) and video.keys.in_slabs)
        blocks = each(
            "probe",
            partial(_run, n_blocks),
            tables.times(Tiling.of({BLOCK: n_blocks})),
            *(self._job, *stage.inputs, *self.operands),
            note=stage,
            queued=queued,
        )
        return each("summary", _summarise, tables, self._job, blocks, video)


def stages(result: xr.Dataset | xr.DataArray) -> list[Stage]:
    """The stages that computing `result` would run, oldest first."""
    return sorted(notes(result.__dask_graph__()), key=lambda stage: stage.order)


def journaled(result: xr.Dataset, journal: Journal) -> xr.Dataset:
    """The same result, whose tasks reuse the rows in `journal` and add the others to it."""
    # Two plain functions on the same data differ only by their place among the stages.
    salts = {
        stage: digest([i, json.dumps(stage.settings)]) for i, stage in enumerate(stages(result))
    }
    if not salts:
        return result
    graph = result.__dask_graph__()
    steps = {name: layer for name, layer in graph.layers.items() if isinstance(layer, Steps)}
    # A scheduler that still knows a task by its old name would run the old task.
    names = {name: unique_name("probe") for name, layer in steps.items() if layer.note}
    layers = {name: layer for name, layer in graph.layers.items() if name not in steps}
    for layer in steps.values():
        recipe = layer.recipe.renamed(names)
        if layer.note:
            saving = partial(recipe.function, journal=journal, salt=salts[layer.note])
            recipe = replace(recipe, function=saving)
        layers[recipe.keys.name] = Steps(recipe, layer.note)
    dependencies = {
        names.get(name, name): {names.get(other, other) for other in needs}
        for name, needs in graph.dependencies.items()
    }
    rebuild, arguments = result.__dask_postpersist__()
    return rebuild(HighLevelGraph(layers, dependencies), *arguments)


def _run(
    n_blocks: int,
    tile: Positions,
    shared: Any,
    *values: Any,
    journal: Journal | None = None,
    salt: str = "",
) -> list[np.ndarray]:
    job, _ = shared
    return job.run(n_blocks, tile, values, journal, salt)


def _summarise(
    tile: Positions, shared: Any, blocks: Any, videos: Sequence[np.ndarray]
) -> dict[str, np.ndarray]:
    job, summarise = shared
    layout = job.caller.layout
    working = [layout.for_edits(layout.for_model(video)[None])[0] for video in videos]
    return summarise(tile, Tables.of(job, blocks), working)


def _unchanged(tile: Positions, tables: Tables, videos: Any) -> dict[str, np.ndarray]:
    return tables.unchanged()


def _checksums(tile: Positions, *values: Any) -> dict[str, list[int]]:
    return {"fingerprint": [int(digest(own)[:15], 16) for own in zip(*values, strict=True)]}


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

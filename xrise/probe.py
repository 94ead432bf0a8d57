"""The one expensive stage, and the only Dask graph that calls a model.

Its table has a row for each edit of an instance, under a few rows for the instance unchanged.
Saliency and the insertion and deletion curves are cheap reductions of that table.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np
import xarray as xr

from xrise.graph.calls import Caller
from xrise.graph.jobs import BLOCK, Job
from xrise.graph.journal import Journal
from xrise.graph.selection import selectable
from xrise.graph.sizing import Cost, count_blocks, count_together
from xrise.graph.sources import Computed, Source, each, most_together
from xrise.graph.steps import notes
from xrise.graph.tables import Tables
from xrise.graph.tiling import TILE_BYTES, Positions, Tiling
from xrise.masking.edits import Edits

_built = itertools.count()


@dataclass(frozen=True, eq=False)
class Stage:
    """A model on its data: what a store must know to tell one job from another."""

    caller: Caller
    inputs: Sequence[Source]  # the video, then the model's further inputs
    samples: Mapping[Hashable, int]
    row_bytes: int
    n_values: int
    settings: dict[str, Any]
    other_data: Sequence[Source] = ()
    order: int = field(default_factory=_built.__next__)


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
        result_bytes = max(self.summary_bytes, 8 * rows * stage.n_values)
        most = min(TILE_BYTES // result_bytes, most_together([*stage.inputs, *self.operands]))
        model = stage.caller.model
        return Cost(rows, stage.row_bytes, model.row_seconds, model.batch_bytes, most)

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
        is_whole, sources = samples == self._samples, [*self.stage.inputs, *self.operands]
        video, *others = sources if is_whole else (source.at(samples) for source in sources)
        instances = Tiling.over(samples, self._most_together)
        tables = instances.times(Tiling.of(self.entries))
        # A selection of samples often takes one of the entries too.
        n_tiles = (tables if is_whole else instances).n_tiles
        n_blocks = count_blocks(self._cost, tables.tile_size, n_tiles)
        # Slabs spread the work already, and a worker's waiting blocks hold back its next read.
        queued = self.n_edits > 0 and not video.in_slabs
        blocks = each(
            "probe",
            partial(_run, n_blocks),
            tables.times(Tiling.of({BLOCK: n_blocks})),
            *(self._job, video, *others),
            note=self.stage,
            queued=queued,
        )
        return each("summary", _summarise, tables, self._job, blocks, video)


def stages(result: xr.Dataset | xr.DataArray) -> list[Stage]:
    """The stages that computing `result` would run, oldest first."""
    return sorted(notes(result.__dask_graph__()), key=lambda stage: stage.order)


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

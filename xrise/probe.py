"""The one expensive stage, and the only Dask graph that calls a model.

Its table has a row for each edit of an instance, under a few rows for the instance unchanged.
Saliency and the insertion and deletion curves are cheap reductions of that table.
"""

from __future__ import annotations

import itertools
import json
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import dask.array
import numpy as np
import xarray as xr
from dask.highlevelgraph import HighLevelGraph

from xrise.graph.calls import BLOCK, Caller, Job, Journal, digest
from xrise.graph.resources import count_blocks
from xrise.graph.steps import Index, Source, Steps, each, unique_name
from xrise.masking.edits import Edits

__all__ = ["Journal", "Stage", "Table", "journaled", "probe", "stages"]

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
    def random(self) -> bool:
        return self.caller.model.random

    @property
    def checksums(self) -> dask.array.Array:
        """One for each instance, of all the data that the stage reads."""
        sums = each("fingerprint", _checksum, self.samples, *self.inputs, *self.other_data)
        return sums.field("fingerprint", list(self.samples), {}, np.int64).data

    @property
    def spot_check(self) -> dask.array.Array:
        """The model's outputs around the first, middle and last instance: (draw, row, value)."""
        draws = 16 if self.random else 1
        sizes = {"draw": draws, "row": _SPOT_ROWS, "value": self.n_values}
        caller = Source.constant("model", self.caller)
        spots = each("spot", partial(_spot_check, draws), self.samples, caller, *self.inputs)
        every = spots.field("spot", [*self.samples, *sizes], sizes, float).data
        places = {tuple((n - 1) * half // 2 for n in self.samples.values()) for half in range(3)}
        return dask.array.concatenate([every[place] for place in sorted(places)], axis=1)


class Table(NamedTuple):
    """A table split into its parts. `members` is over (member, output), `noise` over output."""

    members: np.ndarray
    noise: np.ndarray
    changes: np.ndarray  # from the prediction, over (edit, member, output)

    @classmethod
    def of(cls, caller: Caller, blocks: Sequence[np.ndarray]) -> Table:
        rows = np.concatenate(blocks)
        unchanged, edited = rows[: caller.n_unchanged], rows[caller.n_unchanged :]
        members = unchanged.mean(axis=0)
        noise = unchanged.mean(axis=1).std(axis=0, ddof=1)
        if not caller.model.random:  # equal rows of one batch may be rounded differently
            noise[noise < 1e-5 * np.abs(rows).max(axis=(0, 1))] = 0
        return cls(members, noise, edited - members)

    def unchanged(self) -> dict[str, np.ndarray]:
        """The variables of a result that do not depend on any edit."""
        return {
            "prediction": self.members.mean(axis=0),
            "member_prediction": self.members.T,
            "noise": self.noise,
        }


def probe(
    stage: Stage,
    entries: Mapping[Hashable, int],
    n_edits: int,
    make_edits: Callable[..., Edits] | None,
    operands: Sequence[Source],
    summarise: Callable[..., dict[str, np.ndarray]],
) -> Source:
    """``summarise(index, table, video)`` for each sample and each of `entries`.

    The table's rows come from ``make_edits(index, video, *operands)``. Both functions see the
    video in working order.
    """
    tables = {**stage.samples, **entries}
    n_rows = stage.caller.n_unchanged + n_edits
    n_blocks = count_blocks(n_rows, stage.instance_bytes, int(np.prod([*tables.values()])))
    job = Source.constant("job", (Job(stage.caller, make_edits, n_rows, n_blocks), summarise))
    sources = (job, *stage.inputs, *operands)
    # Slabs spread the work already, and a worker's waiting blocks hold back its next read.
    queued = n_edits > 0 and not stage.inputs[0].keys.in_slabs
    blocks = each(
        "probe",
        partial(_run, None, ""),
        tables | {BLOCK: n_blocks},
        *sources,
        note=stage,
        queued=queued,
    )
    return each("summary", _summarise, tables, job, blocks, stage.inputs[0])


def stages(result: xr.Dataset | xr.DataArray) -> list[Stage]:
    """The stages that computing `result` would run, oldest first."""
    layers = getattr(result.__dask_graph__(), "layers", {}).values()
    found = {layer.note for layer in layers if isinstance(layer, Steps) and layer.note}
    return sorted(found, key=lambda stage: stage.order)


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
            recipe = replace(recipe, function=partial(_run, journal, salts[layer.note]))
        layers[recipe.keys.name] = Steps(recipe, layer.note)
    dependencies = {
        names.get(name, name): {names.get(other, other) for other in needs}
        for name, needs in graph.dependencies.items()
    }
    rebuild, arguments = result.__dask_postpersist__()
    return rebuild(HighLevelGraph(layers, dependencies), *arguments)


def _run(journal: Journal | None, salt: str, index: Index, shared: Any, *values: Any) -> np.ndarray:
    job, _ = shared
    return job.run(index, values, journal, salt)


def _summarise(index: Index, shared: Any, blocks: Any, video: np.ndarray) -> dict[str, np.ndarray]:
    job, summarise = shared
    layout = job.caller.layout
    working = layout.for_edits(layout.for_model(video)[None])[0]
    return summarise(index, Table.of(job.caller, blocks), working)


def _checksum(index: Index, *values: Any) -> dict[str, int]:
    return {"fingerprint": int(digest(values)[:15], 16)}


def _spot_check(draws: int, index: Index, caller: Caller, *values: Any) -> dict[str, np.ndarray]:
    """The instance, then random values over its own range, at the bottom of that and at the top."""
    instance = caller.instance(*values)
    video = caller.layout.for_edits(instance.video)[0]
    cells = tuple(range(1, video.ndim))
    low, high = (end.reduce(video, cells, keepdims=True) for end in (np.fmin, np.fmax))
    noise = np.random.default_rng(0).random(video.shape, np.float32)
    rows = []
    for height in (None, noise, 0.1 * noise, 1 - 0.1 * noise):
        row = instance._replace(video=instance.video.copy())
        if height is not None:
            target = caller.layout.for_edits(row.video)[0]
            np.copyto(target, low + (high - low) * height, where=~np.isnan(video))
        rows.append(np.concatenate(list(caller.predict(row, None, 0, draws))))
    return {"spot": np.stack(rows, axis=1)}

"""Rewire a lazy result's tasks, so that they repeat no work."""

import json
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import xarray as xr
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph

from xrise.graph.journal import Journal
from xrise.graph.steps import Recipe, Steps, label_of, steps_of, unique_name
from xrise.graph.tiling import Positions
from xrise.models.digest import digest_of
from xrise.probe import stages


def journaled(result: xr.Dataset, journal: Journal) -> xr.Dataset:
    """The same result, whose tasks reuse the rows in `journal` and add the others to it."""
    # Two plain functions on the same data differ only by their place among the stages.
    salts = {
        stage: digest_of([i, json.dumps(stage.settings)]) for i, stage in enumerate(stages(result))
    }
    if not salts:
        return result
    recipes = {}
    for name, layer in steps_of(result.__dask_graph__()).items():
        if layer.note:
            saving = partial(layer.recipe.function, journal=journal, salt=salts[layer.note])
            recipes[name] = replace(layer.recipe, function=saving)
    return _rewired(result, recipes)


def with_known_scales(result: xr.Dataset, scheduler: Callable[..., Any]) -> xr.Dataset:
    """The same result with its default amplitude or baseline computed, which reads all the data."""
    graph, recipes = result.__dask_graph__(), {}
    for name, layer in steps_of(graph).items():
        if label_of(name) == "scale":
            value = Delayed((name,), graph, layer=name).compute(scheduler=scheduler)
            recipes[name] = replace(layer.recipe, function=partial(_known, value), reads=())
    return _rewired(result, recipes) if recipes else result


def _known(value: Any, tile: Positions) -> Any:
    return value


def _rewired(result: xr.Dataset, recipes: Mapping[str, Recipe]) -> xr.Dataset:
    graph = result.__dask_graph__()
    steps = steps_of(graph)
    # A scheduler that still knows a task by its old name would run the old task.
    names = {name: unique_name(label_of(name)) for name in recipes}
    layers = {name: layer for name, layer in graph.layers.items() if name not in steps}
    dependencies = {name: graph.dependencies[name] for name in layers}
    for name, layer in steps.items():
        recipe = recipes.get(name, layer.recipe).renamed(names)
        layers[recipe.keys.name] = Steps(recipe, layer.note)
        dependencies[recipe.keys.name] = {read.name for read in recipe.reads}
    rebuild, arguments = result.__dask_postpersist__()
    return rebuild(HighLevelGraph(layers, dependencies), *arguments)

"""Rewire a lazy result's tasks to use a journal."""

import json
from dataclasses import replace
from functools import partial

import xarray as xr
from dask.highlevelgraph import HighLevelGraph

from xrise.graph.journal import Journal
from xrise.graph.steps import Steps, unique_name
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

"""A faster twin of a Keras model, which shares its weights and leaves it untouched."""

import copy
from collections.abc import Callable
from functools import partial
from typing import Any

from xrise.models.frameworks.keras_common.graph import all_layers, builtin_name, steps

Shortcuts = Callable[[Any], dict[int, Callable]]
"""For a functional model, what to call in place of some of its nodes, by their ids."""

Fold = Callable[..., Any]
"""Stands in for the `call` of a `TimeDistributed`, given that layer first."""


def has_time_distributed(layer: Any) -> bool:
    return any(builtin_name(each) == "TimeDistributed" for each in all_layers(layer))


class Twins:
    """Makes shallow copies of those layers that hold a `TimeDistributed`, at any depth."""

    def __init__(self, fold: Fold | None, shortcuts: Shortcuts | None) -> None:
        self._fold = fold
        self._shortcuts = shortcuts
        self._made: dict[int, Any] = {}

    def of(self, value: Any) -> Any:
        """The twin of a layer, or of the layers in a container. Anything else is kept."""
        if hasattr(type(value), "_flatten_layers"):
            return self._layer(value) if has_time_distributed(value) else value
        if isinstance(value, list | tuple):
            twins = [self.of(item) for item in value]
            return value if all(a is b for a, b in zip(twins, value, strict=True)) else twins
        if isinstance(value, dict):
            items = list(value.values())
            twins = self.of(items)
            return value if twins is items else dict(zip(value, twins, strict=True))
        return value

    def _layer(self, layer: Any) -> Any:
        if id(layer) in self._made:
            return self._made[id(layer)]
        twin = self._made[id(layer)] = object.__new__(type(layer))
        attributes = vars(twin)  # past __setattr__, which would track layers on the original
        attributes.update({name: self.of(value) for name, value in vars(layer).items()})
        if self._fold and builtin_name(layer) == "TimeDistributed":
            attributes["call"] = partial(self._fold, twin)
        if steps(layer):
            attributes["_nodes_by_depth"] = self._rewired(layer)
        return twin

    def _rewired(self, model: Any) -> dict[int, list[Any]]:
        shortcuts = self._shortcuts(model) if self._shortcuts else {}
        nodes = {}
        for step in steps(model):
            node = nodes[id(step.node)] = copy.copy(step.node)
            operation = shortcuts.get(id(step.node)) or self.of(step.operation)
            setattr(node, "operation" if hasattr(node, "operation") else "layer", operation)
        return {
            depth: [nodes[id(node)] for node in level]
            for depth, level in model._nodes_by_depth.items()
        }
